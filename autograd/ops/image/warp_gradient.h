#pragma once

#include <kinet/autograd/op.h>
#include <kinet/kernels/warp.h>

namespace kinet {

/// The backward half of the ops that warp an image.
struct WarpGradient {
  Target target;
  Saved image, flow;

  WarpGradient(const Tensor& source, const Tensor& shifts)
      : target(Op::target(source)),
        image(Op::save_if(needs_grad(shifts), "image", source)),
        flow(Op::save("flow", shifts)) {}

  void operator()(Backward& b) const {
    b.run(kernels::WarpBackward{.image = b.read(image),
                                .flow = b.read(flow),
                                .d_out = read(b.d_out()),
                                .d_image = write(b.accumulate_into(target)),
                                .d_flow = write(b.write_or_accumulate(flow))});
  }
};

}  // namespace kinet
