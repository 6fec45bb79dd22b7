#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/conv_forms.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/kernels/depthwise.h>
#include <kinet/kernels/fused/stage.h>
#include <kinet/layers/slk_backward.h>

namespace kinet {
namespace {

using kernels::StageBackwardPass;

/// The part of a 1x1 or a depthwise convolution that the stage has used, and its input.
struct SavedLayer {
  Saved input, weight;
  Target bias;

  SavedLayer(const Conv2d& layer, const Tensor& x, int64_t out)
      : SavedLayer(x, layer.weight().slice(0, 0, out).channels(0, x.size(3)), layer.bias()) {}
  SavedLayer(const DepthwiseConv2d& layer, const Tensor& x)
      : SavedLayer(x, layer.weight().slice(0, 0, x.size(3)), layer.bias()) {}
  SavedLayer(const Tensor& x, const Tensor& used, const Tensor& biases)
      : input(Op::save_if(needs_grad(used), "input", x)),
        weight(Op::save("weight", used)),
        bias(Op::target(biases.slice(0, 0, used.size(0)))) {}

  kernels::Activations<const float> transposed(const Backward& b, DType type) const {
    return read(working_copy(b.value(weight), type, true));
  }

  /// Adds to the gradients of the weight and the bias.
  void learn(Backward& b, const Tensor& d_out) const {
    const auto height = static_cast<int>(weight.shape()[1]);
    const auto width = static_cast<int>(weight.shape()[2]);
    const Tensor d_weight = b.accumulate_into(weight);
    const Tensor d_bias = b.accumulate_into(bias);
    if (!d_weight.defined()) {
      if (d_bias.defined()) b.run(kernels::EpilogueBackward{.d_out = read(d_out), .d_bias = write(d_bias)});
    } else if (height * width == 1) {
      run_weight_gradient(b, {1, 1, 1, 0, 0}, b.value(input), d_out, d_weight, d_bias);
    } else {
      b.run(kernels::DepthwiseWeightGradient{b.read(input), read(d_out), 1, height / 2, width / 2,
                                             write(d_weight.permute({3, 1, 2, 0})), write(d_bias)});
    }
  }
};

/// x + scale change, as a half of a block ends. `x` is that sum.
struct SavedSum {
  Saved x, scale, change;

  SavedSum(const KeptPass& pass, const Tensor& scales)
      : x(Op::save("block's state", pass.x)),
        scale(Op::save("scale", scales.slice(0, 0, pass.x.size(3)))),
        change(Op::save("change", pass.change)) {}
};

struct SavedBlock {
  SavedLayer project_in, vertical, horizontal, mix, project_out, widen, local, narrow;
  SavedSum attended, fed;
  Saved before_gelu, wide_before_gelu;
};

/// `passes` starts at the one that ends in the block's first layer.
SavedBlock save_block(const SlkBlock& block, const KeptPass* passes) {
  const auto& [before, spread, attend, feed] = std::tie(passes[0], passes[1], passes[2], passes[3]);
  const int64_t width = before.x.size(3);
  return {{block.project_in, before.normalised, width},
          {block.vertical, before.out},
          {block.horizontal, spread.x},
          {block.mix, attend.operand, width},
          {block.project_out, attend.mixed, width},
          {block.widen, attend.normalised, 4 * width},
          {block.local, attend.out},
          {block.narrow, feed.operand, width},
          {attend, block.attention_scale},
          {feed, block.mlp_scale},
          Op::save("activation's input", before.before_gelu),
          Op::save("activation's input", feed.mixed)};
}

class StageGradient {
 public:
  StageGradient(Backward& b, const Tensor& like)
      : b_(b), shape_(like.shape()), type_(like.dtype()), d_x_(operand(b.d_out(), type_)) {}

  /// Returns the gradient of the projection.
  Tensor run(const Saved& projection, const std::vector<SavedBlock>& blocks) {
    finish_into(pass_from(StageBackwardPass::leave, blocks.back().fed.x), &blocks.back());
    for (size_t i = blocks.size(); i-- > 0;)
      pass_block(blocks[i], i > 0 ? blocks[i - 1].fed.x : projection, i > 0 ? &blocks[i - 1] : nullptr);
    return d_x_;
  }

 private:
  Tensor map(int times = 1) const { return b_.result(shape_.with_channels(times * shape_[3]), type_); }

  StageBackwardPass pass_from(StageBackwardPass::Start start, const Saved& x) const {
    return {.start = start, .epsilon = SlkNorm::epsilon, .x = b_.read(x), .d_x = read(d_x_)};
  }

  // Runs a pass that goes on through a sum, if there is one. Returns the gradient of its change.
  Tensor finish(StageBackwardPass pass, const SavedSum* sum) {
    const Tensor next = map();
    pass.next_d_x = write(next);
    Tensor d_change = sum != nullptr ? map() : Tensor();
    if (sum != nullptr) {
      pass.scale = b_.read(sum->scale);
      pass.change = b_.read(sum->change);
      pass.d_scale = write(b_.accumulate_into(sum->scale));
      pass.d_change = write(d_change);
    }
    b_.run(pass);
    d_x_ = next;
    return d_change;
  }

  // The same through the end of a block's feed-forward network, as far as its depthwise convolution.
  void finish_into(StageBackwardPass pass, const SavedBlock* block) {
    if (block == nullptr) return static_cast<void>(finish(pass, nullptr));
    pass.first = {block->narrow.transposed(b_, type_)};
    pass.wide_before_gelu = b_.read(block->wide_before_gelu);
    pass.d_first = write(d_wide_ = map(4));
    block->narrow.learn(b_, finish(pass, &block->fed));
    block->local.learn(b_, d_wide_);
  }

  void pass_block(const SavedBlock& block, const Saved& input, const SavedBlock* earlier) {
    const Tensor d_widened = map(4);
    const Tensor d_mixed = map();
    const Tensor d_spread_twice = map();
    StageBackwardPass pass = pass_from(StageBackwardPass::feed, block.attended.x);
    pass.maps = read(d_wide_);
    pass.taps = {block.local.transposed(b_, type_)};
    pass.d_maps = write(d_widened);
    pass.to_norm = {block.widen.transposed(b_, type_)};
    pass.first = {block.project_out.transposed(b_, type_)};
    pass.second = {block.mix.transposed(b_, type_)};
    pass.d_first = write(d_mixed);
    pass.d_second = write(d_spread_twice);
    const Tensor d_attended = finish(pass, &block.attended);
    block.widen.learn(b_, d_widened);
    block.project_out.learn(b_, d_attended);
    block.mix.learn(b_, d_mixed);
    block.horizontal.learn(b_, d_spread_twice);

    const Tensor d_spread = map();
    b_.run(StageBackwardPass{.start = StageBackwardPass::spread,
                             .x = read(d_spread_twice),
                             .taps = {block.horizontal.transposed(b_, type_)},
                             .d_maps = write(d_spread)});
    block.vertical.learn(b_, d_spread);

    const Tensor d_projected = map();
    pass = pass_from(StageBackwardPass::attend, input);
    pass.normalises_x = earlier == nullptr;
    pass.maps = read(d_spread);
    pass.d_entering = read(d_mixed);
    pass.before_gelu = b_.read(block.before_gelu);
    pass.d_attended = read(d_attended);
    pass.taps = {block.vertical.transposed(b_, type_)};
    pass.d_maps = write(d_projected);
    pass.to_norm = {block.project_in.transposed(b_, type_)};
    finish_into(pass, earlier);
    block.project_in.learn(b_, d_projected);
  }

  Backward& b_;
  Shape shape_;
  DType type_;
  Tensor d_x_;
  Tensor d_wide_;  // Of the result of the current block's 3x3 convolution.
};

}  // namespace

void record_stage(const Op& op, const SlkStage& stage, const std::vector<KeptPass>& passes, const Tensor& out) {
  std::vector<SavedBlock> blocks;
  blocks.reserve(stage.blocks.size());
  for (const SlkBlock& block : stage.blocks) blocks.push_back(save_block(block, &passes.at(3 * blocks.size())));
  op.record(out, [projection = Op::save("projection", passes[0].x), blocks = std::move(blocks)](Backward& b) {
    const Tensor d_projection = StageGradient(b, b.value(projection)).run(projection, blocks);
    if (!projection.wanted()) return;
    const auto [d_x, fresh] = b.write_or_accumulate(projection);
    b.run(kernels::ApplyEpilogue{read(d_projection), {.residual = read(fresh ? Tensor() : d_x)}, write(d_x)});
  });
}

}  // namespace kinet
