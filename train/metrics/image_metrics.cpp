#include <kinet/autograd/operand.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/train/metrics/image_metrics.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kinet {
namespace {

/// A picture on the host, a row at a time. It is not copied if it is there already.
class PictureRows {
 public:
  PictureRows(const Tensor& picture, const Tensor& other) {
    if (picture.rank() != 4 || picture.size(0) != 1 || picture.numel() == 0 || picture.shape() != other.shape())
      fail("a score needs two [1, H, W, C] pictures of one size, got ", picture.shape(), " and ", other.shape());
    dense_ = dense_float32(picture.device().is_cuda() ? picture.copy_to(Device::cpu()) : picture);
  }

  const float* operator[](int64_t y) const {
    return static_cast<const float*>(dense_.read_bytes()) + y * dense_.size(2) * dense_.size(3);
  }

 private:
  Tensor dense_;
};

template <class Term>
double mean_of(const Tensor& a, const Tensor& b, const Term& term) {
  const PictureRows x(a, b);
  const PictureRows y(b, a);
  return std::transform_reduce(x[0], x[a.size(1)], y[0], 0.0, std::plus(), term) / static_cast<double>(a.numel());
}

/// The local means that SSIM needs, for the rows of a picture in turn. It keeps one window of rows.
class LocalMeans {
 public:
  enum Kind : uint8_t { of_x, of_y, of_squares, of_product, kinds };

  LocalMeans(const Tensor& a, const Tensor& b)
      : x_(a, b), y_(b, a), height_(a.size(1)), channels_(a.size(3)), length_(a.size(2) * channels_ * kinds) {
    for (int i = 0; i < window; ++i) weights_.at(i) = std::exp(-(i - radius) * (i - radius) / (2 * 1.5 * 1.5));
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    for (double& weight : weights_) weight /= total;
    for (int64_t c = 0; c < channels_; ++c) {
      for (int i = 0; i < window; ++i)
        colour_weights_[c * channels_ + std::clamp<int64_t>(c + i - radius, 0, channels_ - 1)] += weights_.at(i);
    }
  }

  /// [column][channel][kind]. The rows must be asked for in order.
  const std::vector<double>& row(int64_t y) {
    while (read_ <= std::min(y + radius, height_ - 1)) read_row(read_++);
    blur([&](int i) { return kept(std::clamp<int64_t>(y + i - radius, 0, height_ - 1)); }, means_.data());
    return means_;
  }

 private:
  static constexpr int radius = 5;
  static constexpr int window = 2 * radius + 1;

  double* kept(int64_t y) { return &rows_[y % window * length_]; }

  template <class Tap>
  void blur(const Tap& tap, double* to) const {
    std::array<const double*, window> from{};
    for (int i = 0; i < window; ++i) from.at(i) = tap(i);
    const std::array<double, window> weights = weights_;
    KINET_SIMD()
    for (int64_t j = 0; j < length_; ++j) {
      double sum = weights[radius] * from[radius][j];
      for (int i = 0; i < radius; ++i) sum += weights[i] * (from[i][j] + from[window - 1 - i][j]);
      to[j] = sum;
    }
  }

  // Blurs a row along the colours, and then along itself. The ends are repeated.
  void read_row(int64_t y) {
    const int64_t step = channels_ * kinds;
    const int64_t width = length_ / step;
    const float* first = x_[y];
    const float* second = y_[y];
    double* to = line_.data();
    for (int64_t x = -radius; x < width + radius; ++x) {
      const int64_t pixel = std::clamp<int64_t>(x, 0, width - 1) * channels_;
      for (int64_t c = 0; c < channels_; ++c, to += kinds) {
        std::array<double, kinds> sums{};
        for (int64_t other = 0; other < channels_; ++other) {
          const double a = first[pixel + other];
          const double b = second[pixel + other];
          const std::array<double, kinds> terms{a, b, a * a + b * b, a * b};
          for (int kind = 0; kind < kinds; ++kind) sums[kind] += colour_weights_[c * channels_ + other] * terms[kind];
        }
        std::copy(sums.begin(), sums.end(), to);
      }
    }
    blur([&](int i) { return &line_[i * step]; }, kept(y));
  }

  PictureRows x_, y_;
  int64_t height_, channels_, length_;
  int64_t read_ = 0;
  std::array<double, window> weights_{};
  std::vector<double> colour_weights_ = std::vector<double>(channels_ * channels_);
  std::vector<double> line_ = std::vector<double>(length_ + channels_ * kinds * 2 * radius);
  std::vector<double> rows_ = std::vector<double>(window * length_);
  std::vector<double> means_ = std::vector<double>(length_);
};

}  // namespace

double psnr(const Tensor& a, const Tensor& b) {
  const double squared = mean_of(a, b, [](double x, double y) { return (x - y) * (x - y); });
  return -10 * std::log10(std::max(squared, 1e-10));
}

double interpolation_error(const Tensor& a, const Tensor& b) {
  return mean_of(a, b, [](float x, float y) -> double { return std::abs(std::rint(255 * x) - std::rint(255 * y)); });
}

double ssim_3d(const Tensor& a, const Tensor& b) {
  LocalMeans local(a, b);
  double sum = 0;
  for (int64_t y = 0; y < a.size(1); ++y) {
    const std::vector<double>& row = local.row(y);
    for (size_t i = 0; i < row.size(); i += LocalMeans::kinds) {
      const double* mean = &row[i];
      const double both = mean[LocalMeans::of_x] * mean[LocalMeans::of_y];
      const double each =
          mean[LocalMeans::of_x] * mean[LocalMeans::of_x] + mean[LocalMeans::of_y] * mean[LocalMeans::of_y];
      sum += (2 * both + 1e-4) * (2 * (mean[LocalMeans::of_product] - both) + 9e-4) /
             ((each + 1e-4) * (mean[LocalMeans::of_squares] - each + 9e-4));
    }
  }
  return sum / static_cast<double>(a.numel());
}

}  // namespace kinet
