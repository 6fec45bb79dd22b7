#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/models/dla/dla.h>

#include <algorithm>

namespace kinet {
namespace {

float bilinear_tap(const Shape& shape, int64_t index) {
  const int64_t side = shape[-1];
  const auto tent = [&](int64_t i) {
    return 1 - static_cast<float>(std::abs(2 * i + 1 - side)) / static_cast<float>(side);
  };
  return tent(index % side) * tent(index / side % side);
}

}  // namespace

Dla::Merge::Merge(const Scope& scope, int step, int in, int out, int factor)
    : factor_(factor),
      project_(scope / text("proj_", step, ".conv"), scope / text("proj_", step, ".actf.0"), in, out),
      enlargement_(
          scope.parameter(text("up_", step, ".weight"), {out, 2 * factor, 2 * factor, 1}, {.pattern = bilinear_tap})),
      node_(scope / text("node_", step, ".conv"), scope / text("node_", step, ".actf.0"), out, out) {}

Tensor Dla::Merge::operator()(const Tensor& coarse, const Tensor& fine, Phase phase) const {
  return node_(depthwise_conv_transpose2d(project_(coarse, phase), enlargement_, factor_, factor_ / 2, fine), phase);
}

Dla::Dla(const DlaConfig& config, const Stream& stream, std::optional<uint64_t> seed)
    : TrackingModel(stream, seed),
      trunk_(root() / "base", config.reads_previous_frame, config.reads_previous_heatmap),
      a_(root() / "dla_up.ida_0", 1, 512, 256),
      b1_(root() / "dla_up.ida_1", 1, 256, 128),
      b2_(root() / "dla_up.ida_1", 2, 256, 128),
      c1_(root() / "dla_up.ida_2", 1, 128, 64),
      c2_(root() / "dla_up.ida_2", 2, 128, 64),
      c3_(root() / "dla_up.ida_2", 3, 128, 64),
      d_(root() / "ida_up", 1, 128, 64),
      f_(root() / "ida_up", 2, 256, 64, 4) {
  const int width = config.head_width;
  for (const auto& [name, channels] : tracking_heads) {
    if (std::count(config.heads.begin(), config.heads.end(), name) == 0) continue;
    // The heatmap starts at 1% everywhere, and the other heads without a bias.
    const bool heatmap = channels == 0;
    ConvOptions hidden = padded(3, 0);
    if (!heatmap) hidden.first_bias = Init();
    heads_.push_back({name,
                      {root() / name / "0", 64, width, hidden},
                      {root() / name / "2",
                       width,
                       heatmap ? config.classes : channels,
                       {.kernel = 1, .first_bias = Init{heatmap ? -4.6 : 0}}}});
  }
}

std::array<Tensor, 4> Dla::features(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                                    Phase phase) const {
  if (frame.rank() != 4 || frame.size(1) % stride != 0 || frame.size(2) % stride != 0) {
    fail("dla needs [N, H, W, 3] frames whose sides are multiples of ", stride, ", got ", frame.shape());
  }
  return trunk_(frame, previous, previous_heatmap, phase);
}

NamedTensors Dla::predict(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                          Phase phase) const {
  const auto [l2, l3, l4, l5] = features(frame, previous, previous_heatmap, phase);
  const Tensor a = a_(l5, l4, phase);
  const Tensor b1 = b1_(l4, l3, phase);
  const Tensor b2 = b2_(a, b1, phase);
  const Tensor c3 = c3_(b2, c2_(b1, c1_(l3, l2, phase), phase), phase);
  const Tensor merged = f_(a, d_(b2, c3, phase), phase);
  NamedTensors heads;
  for (const Head& head : heads_) heads[head.name] = head.out(head.hidden(merged), {.type = DType::float32});
  return heads;
}

Tensor Dla::counts(const NamedTensors& batch) const {
  return concat({sum(batch.at("found")).reshape({1}), sum(batch.at("tracked")).reshape({1})});
}

Losses Dla::loss(const NamedTensors& batch) const {
  return loss_of(predict(batch.at("frame"), batch.at("previous"), batch.at("previous_heatmap"), Phase::training),
                 batch);
}

Losses Dla::loss_of(const NamedTensors& heads, const NamedTensors& batch) const {
  const Tensor totals = batch.contains("counts") ? batch.at("counts") : counts(batch);
  const Tensor found = sum(batch.at("found"), {3});
  Losses losses;
  for (const auto& [name, result] : heads) {
    const Tensor picked = pick_pixels(result, batch.at("cell"));
    Tensor& term = losses.terms[name];
    if (name == "hm") {
      term = (background_focal_loss(result, batch.at("hm")) + centre_focal_loss(picked, batch.at("found"))) /
             clamp(totals.select(0, 0), 1, INFINITY);
    } else {
      const bool tracking = name == "tracking";
      const Tensor weights = concat(std::vector(picked.size(3), tracking ? batch.at("tracked") : found));
      term = weighted_l1_loss(picked, batch.at(name), weights) /
             affine(totals.select(0, tracking ? 1 : 0), static_cast<float>(picked.size(3)), 1e-4F);
    }
    const Tensor weighted = name == "wh" || name.starts_with("ltrb") ? 0.1F * term : term;
    losses.total = losses.total.defined() ? losses.total + weighted : weighted;
  }
  return losses;
}

}  // namespace kinet
