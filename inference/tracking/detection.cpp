#include <kinet/core/base/error.h>
#include <kinet/inference/tracking/detection.h>

#include <algorithm>
#include <cmath>

namespace kinet::tracking {
namespace {

/// A head's result on the host.
struct Map {
  int width = 0;
  int height = 0;
  int channels = 0;
  std::vector<float> values;

  Map(const NamedTensors& heads, const std::string& name) {
    if (!heads.contains(name)) return;
    const Tensor& head = heads.at(name);
    width = static_cast<int>(head.size(2));
    height = static_cast<int>(head.size(1));
    channels = static_cast<int>(head.size(3));
    values = head.to_vector();
    if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
      fail<NonFinite>("the head ", name, " gives NaN or infinity. Check the weights.");
    }
  }

  size_t index(int x, int y, int c) const { return (static_cast<size_t>(y) * width + x) * channels + c; }
  float operator()(int x, int y, int c) const { return values.empty() ? 0 : values[index(x, y, c)]; }

  void average_with_mirror_image() {
    if (values.size() == index(0, height, 0)) return;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        for (int c = 0; c < channels; ++c)
          values[index(x, y, c)] = ((*this)(x, y, c) + (*this)(width - 1 - x, height + y, c)) / 2;
      }
    }
  }

  bool is_peak(int x, int y, int c) const {
    for (int j = std::max(y - 1, 0); j <= std::min(y + 1, height - 1); ++j) {
      for (int i = std::max(x - 1, 0); i <= std::min(x + 1, width - 1); ++i) {
        if ((*this)(i, j, c) > (*this)(x, y, c)) return false;
      }
    }
    return true;
  }
};

std::vector<Detection> find_peaks(const NamedTensors& heads, float threshold) {
  Map scores(heads, "hm");
  for (float& value : scores.values) value = 1 / (1 + std::exp(-value));
  scores.average_with_mirror_image();
  std::vector<Detection> peaks;
  for (int y = 0; y < scores.height; ++y) {
    for (int x = 0; x < scores.width; ++x) {
      for (int c = 0; c < scores.channels; ++c) {
        if (scores(x, y, c) > threshold && scores.is_peak(x, y, c)) {
          peaks.push_back({scores(x, y, c), c + 1, {static_cast<float>(x), static_cast<float>(y)}});
        }
      }
    }
  }
  std::stable_sort(peaks.begin(), peaks.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  return peaks;
}

}  // namespace

std::vector<Detection> decode(const NamedTensors& heads, float threshold) {
  std::vector<Detection> detections = find_peaks(heads, threshold);
  Map sizes(heads, "wh");
  sizes.average_with_mirror_image();
  const Map offsets(heads, "reg");
  const Map motions(heads, "tracking");
  const Map edges(heads, heads.contains("ltrb_amodal") ? "ltrb_amodal" : "ltrb");
  for (Detection& detection : detections) {
    const Point cell = detection.centre;
    const auto at = [&](const Map& map, int c) { return map(static_cast<int>(cell.x), static_cast<int>(cell.y), c); };
    const Point centre{cell.x + at(offsets, 0), cell.y + at(offsets, 1)};
    const Point half{std::max(at(sizes, 0), 0.0F) / 2, std::max(at(sizes, 1), 0.0F) / 2};
    detection.back = {at(motions, 0), at(motions, 1)};
    detection.box =
        edges.values.empty()
            ? Box{centre.x - half.x, centre.y - half.y, centre.x + half.x, centre.y + half.y}
            : Box{cell.x + at(edges, 0), cell.y + at(edges, 1), cell.x + at(edges, 2), cell.y + at(edges, 3)};
  }
  return detections;
}

Detection in_frame(Detection detection, const Crop& crop) {
  const Crop cells = crop.in_cells();
  const auto [x, y] = detection.centre;
  const Box step = cells.to_frame({x, y, x + detection.back.x, y + detection.back.y});
  detection.centre = {step.left, step.top};
  detection.back = {step.width(), step.height()};
  detection.box = cells.to_frame(detection.box);
  return detection;
}

}  // namespace kinet::tracking
