#include <kinet/autograd/tape.h>
#include <kinet/core/error.h>
#include <kinet/core/parse.h>
#include <kinet/data/objects/heatmap.h>
#include <kinet/models/dla/sequence.h>

#include <algorithm>

namespace kinet::dla {
namespace {

float threshold(const Model& model, const std::string& name) {
  return static_cast<float>(model.number(model.setting(name) == "auto" ? "threshold" : name));
}

Detection as_detection(const Track& track) {
  return {track.score, track.category, {centre_x(track.box), centre_y(track.box)}, {}, track.box};
}

}  // namespace

Crop crop_for(const Model& model, Size frame) {
  const std::string& size = model.setting("input-size");
  return size == "frame" ? Crop::unscaled(frame) : Crop::fitting(frame, parse_size(size).value());
}

Sequence::Sequence(const Model& model, Replay* replay)
    : model_(dynamic_cast<const Dla&>(model)),
      replay_(replay),
      association_(threshold(model, "new-threshold"), static_cast<int>(model.number("max-age"))) {}

NamedTensors Sequence::predict(const Replay::Tensors& inputs) const {
  const auto work = [&](const Replay::Tensors& in) {
    NamedTensors heads = model_.predict(in[0], in[1], in[2]);
    Replay::Tensors all;
    for (const auto& head : dla_heads) all.push_back(heads[head.first]);
    return all;
  };
  const Replay::Tensors all = replay_ != nullptr ? replay_->run(0, inputs, work) : work(inputs);
  NamedTensors heads;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].defined()) heads[dla_heads.at(i).first] = all[i];
  }
  return heads;
}

Tensor Sequence::upload(const std::vector<float>& values, Size size) const {
  const int64_t channels = std::ssize(values) / size.height / size.width;
  const Stream& stream = model_.parameters().stream();
  if (model_.setting("flip-test") != "true")
    return Tensor::from(values, {1, size.height, size.width, channels}, stream);
  std::vector<float> both = values;
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = size.width - 1; x >= 0; --x) {
      std::copy_n(values.begin() + (y * size.width + x) * channels, channels, std::back_inserter(both));
    }
  }
  return Tensor::from(both, {2, size.height, size.width, channels}, stream);
}

std::vector<float> Sequence::previous_heatmap(const Association& association, const Crop& crop) const {
  std::vector<float> values(static_cast<size_t>(crop.size.width) * crop.size.height);
  const Heatmap heatmap{values.data(), crop.size};
  const float least = threshold(model_, "pre-threshold");
  for (const Association::Entry& track : association.tracks()) {
    const Box box = heatmap.clip(crop.to_picture(track.seen.box));
    if (track.active > 0 && track.seen.score >= least && !is_empty(box))
      heatmap.draw_blob(centre_x(box), centre_y(box), box);
  }
  return values;
}

std::vector<Track> Sequence::next(const Image& frame, const std::vector<Track>* supplied) {
  const bool first = !previous_.defined();
  if (!first && frame.size() != size_) {
    fail("the frames differ in size, ", size_, " and ", frame.size(), ". Resize one of them, or begin a new video.");
  }
  const NoGrad unrecorded;
  const Crop crop = crop_for(model_, frame.size());
  std::vector<float> pixels(size_t{3} * crop.size.width * crop.size.height);
  copy_colours(warp_frame(frame, crop), pixels.data());
  normalise_colours(pixels);
  const Tensor input = upload(pixels, crop.size);

  std::vector<Detection> given;
  std::vector<Point> centres;
  for (size_t i = 0; supplied != nullptr && i < supplied->size(); ++i)
    centres.push_back(given.emplace_back(as_detection((*supplied)[i])).centre);
  Association association = association_;  // A call that fails leaves the tracks as they were.
  if (first) association.step(given);

  const NamedTensors heads =
      predict({input, first ? input : previous_, upload(previous_heatmap(association, crop), crop.size)});
  std::vector<Detection> detections = decode(heads, threshold(model_, "threshold"));
  for (Detection& detection : detections) detection = in_frame(detection, crop);
  association.step(detections, supplied != nullptr ? &centres : nullptr);
  association_ = std::move(association);
  previous_ = input;
  size_ = frame.size();

  std::vector<Track> tracks;
  for (const auto& [seen, id, age, active] : association_.tracks())
    tracks.push_back({id, seen.category, seen.score, seen.box, active == 0});
  return tracks;
}

}  // namespace kinet::dla
