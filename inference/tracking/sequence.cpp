#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/tape.h>
#include <kinet/core/base/error.h>
#include <kinet/data/sets/objects/heatmap.h>
#include <kinet/inference/tracking/sequence.h>
#include <kinet/kernels/frames.h>

#include <algorithm>

namespace kinet::tracking {
namespace {

Detection as_detection(const Track& track) {
  return {track.score, track.category, {centre_x(track.box), centre_y(track.box)}, {}, track.box};
}

// The heads come back to the host together, behind one wait.
NamedTensors heads_on_host(const Runner& runner, const Replay::Tensors& inputs) {
  const auto work = [&](const Replay::Tensors& in) {
    NamedTensors heads = runner.model.heads(in[0], in[1], in[2]);
    Replay::Tensors all;
    for (const auto& head : tracking_heads) all.push_back(dense(heads[head.first]));
    return all;
  };
  const Replay::Tensors all = runner.replay != nullptr ? runner.replay->run(0, inputs, work) : work(inputs);
  NamedTensors heads;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].defined()) heads[tracking_heads.at(i).first] = runner.transfers.download(all[i]);
  }
  runner.transfers.wait();
  return heads;
}

// For the flip test, the mirror image follows.
Tensor upload_heatmap(const Runner& runner, const std::vector<float>& values, Size size) {
  const bool flips = runner.model.tracking_config().flip_test;
  const Tensor host = Tensor::empty({flips ? 2 : 1, size.height, size.width, 1}, runner.transfers.host());
  float* next = std::copy(values.begin(), values.end(), static_cast<float*>(host.write_bytes()));
  for (auto row = values.begin(); flips && row != values.end(); row += size.width)
    next = std::reverse_copy(row, row + size.width, next);
  return runner.transfers.upload(host);
}

std::vector<float> previous_heatmap(float least, const Association& association, const Crop& crop) {
  std::vector<float> values(static_cast<size_t>(crop.size.width) * crop.size.height);
  const Heatmap heatmap{values.data(), crop.size};
  for (const Association::Entry& track : association.tracks()) {
    const Box box = heatmap.clip(crop.to_image(track.seen.box));
    if (track.active > 0 && track.seen.score >= least && !is_empty(box))
      heatmap.draw_blob(centre_x(box), centre_y(box), box);
  }
  return values;
}

}  // namespace

Crop crop_for(const TrackingConfig& config, Size frame) {
  if (!config.input_size) return Crop::unscaled(frame);
  Crop crop = Crop::fitting(frame, *config.input_size);
  // A strip that is narrower than a cell of the heatmap holds no object.
  const int rows = static_cast<int>(frame.height * crop.scale()) - 4;
  if (config.fits_whole)
    crop.size.height = std::max(crop.size.height, round_up(std::max(rows, 0), TrackingModel::stride));
  return crop;
}

Sequence::Sequence(const TrackingConfig& config)
    : config_(config), association_(config.new_threshold, config.max_age) {}

Tensor Sequence::fit(const Runner& runner, const Tensor& frame, int bits, const Crop& crop) {
  if (!previous_.defined() || positions_.stream() != frame.stream()) {
    const std::vector<int> positions = sample_positions(crop);
    const Tensor host = Tensor::empty({std::ssize(positions)}, runner.transfers.host());
    std::copy(positions.begin(), positions.end(), static_cast<float*>(host.write_bytes()));
    positions_ = runner.transfers.upload(host);
  }
  const Op op("fit_frame", {frame});
  Tensor input = op.empty({runner.model.tracking_config().flip_test ? 2 : 1, crop.size.height, crop.size.width, 3});
  op.run(kernels::FitFrame{read(frame),
                           static_cast<float>((1 << bits) - 1),
                           read(positions_),
                           {colour_means[0], colour_means[1], colour_means[2]},
                           {colour_deviations[0], colour_deviations[1], colour_deviations[2]},
                           write(input)});
  return input;
}

std::vector<Track> Sequence::next(const Runner& runner, const Tensor& frame, int bits,
                                  const std::vector<Track>* supplied) {
  const bool first = !previous_.defined();
  const Size size = size_of(frame);
  if (!first && size != size_) {
    fail("the frames differ in size, ", size_, " and ", size, ". Resize one of them, or begin a new video.");
  }
  const NoGrad unrecorded;
  const Crop crop = crop_for(config_, size);
  const Tensor input = fit(runner, frame, bits, crop);

  std::vector<Detection> given;
  std::vector<Point> centres;
  for (size_t i = 0; supplied != nullptr && i < supplied->size(); ++i)
    centres.push_back(given.emplace_back(as_detection((*supplied)[i])).centre);
  Association association = association_;  // A call that fails leaves the tracks as they were.
  if (first) association.step(given);

  Tensor previous = first ? input : previous_;
  if (previous.stream() != input.stream()) previous = previous.copy_to(input.stream());
  const NamedTensors heads = heads_on_host(
      runner,
      {input, previous, upload_heatmap(runner, previous_heatmap(config_.pre_threshold, association, crop), crop.size)});
  std::vector<Detection> detections = decode(heads, config_.threshold);
  for (Detection& detection : detections) detection = in_frame(detection, crop);
  association.step(detections, supplied != nullptr ? &centres : nullptr);
  association_ = std::move(association);
  previous_ = input;
  size_ = size;

  std::vector<Track> tracks;
  for (const auto& [seen, id, age, active] : association_.tracks())
    tracks.push_back({id, seen.category, seen.score, seen.box, active == 0});
  return tracks;
}

}  // namespace kinet::tracking
