// With a layer norm, a block is three passes. A group norm needs the moments of the whole map, so there the pass that
// makes the map also adds it up, and another pass begins with the norm.

#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/profiler.h>
#include <kinet/kernels/fused/stage.h>
#include <kinet/layers/slk_backward.h>
#include <kinet/layers/slk_fused.h>

#include <kinet/autograd/ops/image/weight.h>
#include <algorithm>

namespace kinet {
namespace {

using kernels::StagePass;

/// What one stage has between two passes.
struct StageMaps {
  Tensor x;
  Tensor moments;   ///< Of x, for a group norm.
  Tensor entering;  ///< The result of the last pass.
  Tensor spread;
};

std::vector<Tensor> with_parameters(std::vector<Tensor> tensors, const SlkStage& stage) {
  for (const SlkBlock& block : stage.blocks) {
    tensors.insert(tensors.end(), {block.attention_scale, block.mlp_scale});
    const auto add = [&](const auto&... layers) {
      (tensors.insert(tensors.end(), {layers.weight(), layers.bias()}), ...);
    };
    add(block.project_in, block.vertical, block.horizontal, block.mix, block.project_out, block.widen, block.local,
        block.narrow);
  }
  return tensors;
}

class FusedBlocks {
 public:
  FusedBlocks(const std::vector<StageCall>& calls, const std::vector<Tensor>& projected, SlkNorm norm)
      : op_("slk_stage", with_parameters(projected, calls[0].stage)),
        calls_(calls),
        norm_(norm),
        shape_(projected[0].shape()),
        type_(projected[0].dtype()) {
    for (const Tensor& x : projected) maps_.push_back({x});
  }

  std::vector<Tensor> run() {
    advance(StagePass::keep, 0, &SlkBlock::project_in, 0);
    for (size_t block = 0; block < 2; ++block) {
      launch(StagePass::spread, block, [](StagePass::Branch& /*branch*/, size_t /*i*/) {});
      advance(StagePass::attend, block, &SlkBlock::widen, block);
      advance(StagePass::feed, block, block == 0 ? &SlkBlock::project_in : nullptr, 1);
    }
    std::vector<Tensor> results;
    results.reserve(maps_.size());
    for (const StageMaps& maps : maps_) results.push_back(maps.entering);
    if (op_.recording()) record_stage(op_, calls_[0].stage, passes_, results[0]);
    return results;
  }

 private:
  using Layer = Conv2d SlkBlock::*;
  using Ending = std::function<void(StagePass::Branch& branch, size_t i)>;

  kernels::Pointwise pointwise(const Conv2d& layer, int64_t in, int64_t out) const {
    const Tensor weight = layer.weight().slice(0, 0, out).channels(0, in);
    Profiler::count_products(shape_.numel() / shape_[3] * in * out);
    if (!is_half(type_)) return {read(weight), read(layer.bias()), packing_of(weight, false)};
    return {read(working_copy(weight, type_, false)), read(layer.bias())};
  }

  kernels::ChannelTaps taps(const DepthwiseConv2d& layer, int64_t channels) const {
    return {read(working_copy(layer.weight().slice(0, 0, channels), type_, true)), read(layer.bias())};
  }

  // Fills in what the pass does to x, and gives the new x.
  Tensor begin(StagePass::Start start, const SlkBlock& block, StageMaps& maps, StagePass::Branch& branch) const {
    const int64_t width = shape_[3];
    branch.x = read(start == StagePass::spread ? maps.entering : maps.x);
    branch.moments = read(start == StagePass::keep || start == StagePass::attend ? maps.moments : Tensor());
    if (start == StagePass::keep) return maps.x;
    Tensor next = op_.result(shape_, type_);
    branch.next_x = write(next);
    if (start == StagePass::spread) {
      branch.taps = taps(block.vertical, width);
      maps.spread = next;
      return maps.x;
    }
    const bool attends = start == StagePass::attend;
    branch.maps = read(attends ? maps.spread : maps.entering);
    branch.entering = read(attends ? maps.entering : Tensor());
    branch.taps = attends ? taps(block.horizontal, width) : taps(block.local, 4 * width);
    if (attends) branch.first = pointwise(block.mix, width, width);
    branch.second = attends ? pointwise(block.project_out, width, width) : pointwise(block.narrow, 4 * width, width);
    branch.scale = read(attends ? block.attention_scale : block.mlp_scale);
    return next;
  }

  // The ending adds the rest.
  void keep(StagePass::Start start, StagePass::Branch& branch) {
    KeptPass& kept = passes_.emplace_back(KeptPass{.x = start == StagePass::spread ? maps_[0].spread : maps_[0].x});
    if (start < StagePass::attend) return;
    const Shape shape = shape_.with_channels((start == StagePass::feed ? 4 : 1) * shape_[3]);
    branch.kept.operand = write(kept.operand = op_.result(shape, type_));
    branch.kept.mixed = write(kept.mixed = op_.result(shape, type_));
    branch.kept.change = write(kept.change = op_.result(shape_, type_));
  }

  void launch(StagePass::Start start, size_t block, const Ending& end) {
    const std::vector<StageMaps> inputs = maps_;  // No result may get the memory of one.
    StagePass pass{start, is_projection_, SlkNorm::epsilon};
    for (size_t i = 0; i < calls_.size(); ++i) {
      maps_[i].x = begin(start, calls_[i].stage.blocks.at(block), maps_[i], pass.branches[i]);
      if (op_.recording()) keep(start, pass.branches[i]);
      end(pass.branches[i], i);
    }
    op_.run(pass);
    is_projection_ = is_projection_ && start != StagePass::attend;
  }

  // A pass of `block`, and then the norm and `layer` of block `next`. Without a layer, the stage ends.
  void advance(StagePass::Start start, size_t block, Layer layer, size_t next) {
    const Ending normalise = [&](StagePass::Branch& branch, size_t i) {
      const int64_t channels = layer == &SlkBlock::widen ? 4 * shape_[3] : shape_[3];
      branch.out = write(maps_[i].entering = op_.result(shape_.with_channels(channels), type_));
      if (layer != nullptr) {
        branch.last = pointwise(calls_[i].stage.blocks.at(next).*layer, shape_[3], channels);
        branch.activation.kind = layer == &SlkBlock::project_in ? ActivationKind::gelu : ActivationKind::none;
        if (!op_.recording()) return;
        passes_.back().out = maps_[i].entering;
        branch.kept.normalised = write(passes_.back().normalised = op_.result(shape_, type_));
        if (branch.activation) branch.kept.before_gelu = write(passes_.back().before_gelu = op_.result(shape_, type_));
        return;
      }
      if (!op_.recording()) branch.next_x = {};
      branch.activation.kind = calls_[i].activation;
      branch.gate = read(calls_[i].gate);
      branch.previous = read(calls_[i].previous);
    };
    if (norm_.groups == 0) return launch(start, block, normalise);

    const int64_t pixels = shape_[1] * shape_[2];
    std::vector<Tensor> sums;
    launch(start, block, [&](StagePass::Branch& branch, size_t /*i*/) {
      branch.sums =
          write(sums.emplace_back(op_.empty({shape_[0], StagePass::tiles(shape_[1], shape_[2], is_half(type_)), 1,
                                             StagePass::moment_channels(shape_[3], is_half(type_))})));
    });
    for (size_t i = 0; i < sums.size(); ++i) {
      maps_[i].moments = op_.empty(sums[i].shape().with(1, 1));
      op_.run(kernels::StageMoments{read(sums[i]), norm_.groups, pixels, SlkNorm::epsilon, write(maps_[i].moments)});
    }
    launch(StagePass::keep, next, normalise);
  }

  const Op op_;
  const std::vector<StageCall>& calls_;
  SlkNorm norm_;
  Shape shape_;
  DType type_;
  std::vector<StageMaps> maps_;
  std::vector<KeptPass> passes_;  // In training, which takes one stage at a time.
  bool is_projection_ = true;     // Until the first block has attended, x is the projection, not yet normalised.
};

}  // namespace

bool is_trained(const SlkStage& stage, const Cat& x) {
  return any_needs_grad(with_parameters(x.parts, stage)) ||
         any_needs_grad({stage.projection.weight(), stage.projection.bias()});
}

bool supports_fused_stage(const SlkStage& stage, const Cat& x, int64_t width, SlkNorm norm) {
  const Tensor& first = x.parts[0];
  if (is_trained(stage, x) && (!is_half(first.dtype()) || norm.groups > 0)) return false;
  return (is_half(first.dtype()) ? fuses(first) : fuses_on_cpu(first)) && StagePass::takes(width) &&
         first.size(0) <= 65535 && (norm.groups == 0 || width % (int64_t{4} * norm.groups) == 0);
}

std::vector<Tensor> run_fused_stages(const std::vector<StageCall>& calls, const Cat& x, int64_t width, SlkNorm norm) {
  std::vector<Tensor> projected;
  projected.reserve(calls.size());
  for (const StageCall& call : calls) projected.push_back(call.stage.projection.partial(x, width));
  return FusedBlocks(calls, projected, norm).run();
}

}  // namespace kinet
