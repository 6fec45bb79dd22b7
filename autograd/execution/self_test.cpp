#include <kinet/autograd/execution/gradient_check.h>
#include <kinet/autograd/execution/self_test.h>
#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/random.h>
#include <kinet/core/tuning.h>

namespace kinet {
namespace {

using Tensors = std::vector<Tensor>;

struct Sample {
  const char* name;
  std::vector<Shape> shapes;
  Tensor (*op)(const Tensors&);
  bool on_tensor_cores = false;  ///< In 16 bits it has kernels of its own.
};

const std::vector<Sample> samples{
    {"conv2d",
     {{2, 9, 7, 5}, {6, 3, 3, 5}, {6}, {6}},
     [](const Tensors& t) {
       return conv2d(t[0], t[1], t[2], {1, 1, 1}, {.activation = Activation::prelu(t[3])});
     },
     true},
    {"conv_transpose2d",
     {{2, 5, 3, 6}, {6, 4, 4, 3}, {3}},
     [](const Tensors& t) {
       return conv_transpose2d(t[0], t[1], t[2], {2, 1, 1});
     },
     true},
    {"convolution of parts",
     {{2, 9, 7, 5}, {24, 3, 3, 5}, {24}, {2, 9, 7, 16}, {6, 3, 3, 40}, {6}},
     [](const Tensors& t) {
       const Tensor y = conv2d(t[0], t[1], {}, {1, 1, 1}, {.activation = Activation::prelu(t[2])});
       return conv2d(cat({y, t[3]}), t[4], t[5], {1, 1, 1});
     },
     true},
    {"attention",
     {{2, 9, 9, 20}, {2, 7, 7, 20}, {2, 7, 7, 12}},
     [](const Tensors& t) { return attention(t[0], t[1], t[2]); },
     true},
    {"matmul", {{3, 9, 7}, {3, 7, 5}}, [](const Tensors& t) { return matmul(t[0], t[1]); }},
    {"warp", {{2, 9, 7, 3}, {2, 9, 7, 2}}, [](const Tensors& t) { return warp(t[0], t[1]); }},
    {"resize", {{2, 5, 7, 3}}, [](const Tensors& t) { return resize(t[0], {.scale = 2}); }},
    {"arithmetic", {{2, 9, 7, 3}, {3}}, [](const Tensors& t) { return mean(sigmoid(t[0]) * t[1], {1}); }},
    {"depthwise_conv2d",
     {{2, 9, 7, 5}, {5, 3, 3, 1}, {5}},
     [](const Tensors& t) { return depthwise_conv2d_gelu(t[0], t[1], t[2]); },
     true},
    {"deform_conv2d",
     {{2, 5, 7, 8}, {2, 5, 7, 18}, {2, 5, 7, 9}, {3, 3, 3, 8}},
     [](const Tensors& t) {
       return deform_conv2d(t[0], 0.5F + 0.25F * t[1], t[2], t[3], {}, {{1, 1, 1}});
     },
     true},
    {"group_norm", {{2, 9, 7, 6}}, [](const Tensors& t) { return gelu(group_norm(t[0], 2, 1e-5F).out); }},
    {"correlation",
     {{1, 5, 7, 6}, {1, 5, 7, 6}, {1, 5, 7, 2}},
     [](const Tensors& t) { return Correlation(t[0], t[1], 2)(t[2]); },
     true},
    {"splat", {{2, 9, 7, 3}, {2, 9, 7, 2}}, [](const Tensors& t) { return splat(t[0], t[1]); }},
    {"census_loss", {{1, 6, 5, 2}, {1, 6, 5, 2}}, [](const Tensors& t) { return census_loss(t[0], t[1], 1); }}};

// Every type holds these values exactly.
Tensor noise(const Shape& shape, uint64_t seed, const Stream& stream) {
  Random random(seed);
  std::vector<float> values(shape.numel());
  for (float& value : values) value = std::round(128 * random.uniform(-1, 1)) / 128;
  return Tensor::from(values, shape, stream);
}

Tensors inputs_of(const Sample& sample, const Stream& stream) {
  Tensors inputs;
  for (const Shape& shape : sample.shapes) inputs.push_back(require_grad(noise(shape, inputs.size() + 1, stream)));
  return inputs;
}

// The result as inference and as training compute it, then the gradient of each input.
std::vector<std::vector<float>> outcome(const Sample& sample, const Stream& stream) {
  const Tensors inputs = inputs_of(sample, stream);
  Tensors typed = inputs;
  for (Tensor& input : typed) input = input.rank() == 4 ? to_activations(input) : input;
  const Tensor out = sample.op(typed);
  const auto inferred = [&] {
    const NoGrad unrecorded;
    return sample.op(typed);
  };
  std::vector<std::vector<float>> values{inferred().to_vector(), out.to_vector()};
  backward(out, noise(out.shape(), 0, stream));
  for (const Tensor& input : inputs) values.push_back(grad(input).to_vector());
  return values;
}

void compare_with_cpu(const Sample& sample, const Stream& stream, double limit) {
  const auto expected = outcome(sample, Device::cpu());
  const auto actual = outcome(sample, stream);
  for (size_t part = 0; part < expected.size(); ++part) {
    double difference = 0;
    double norm = 0;
    for (size_t i = 0; i < expected[part].size(); ++i) {
      difference = std::hypot(difference, actual[part][i] - expected[part][i]);
      norm = std::hypot(norm, expected[part][i]);
    }
    if (difference <= limit * norm) continue;
    fail(part < 2 ? "the result" : text("gradient ", part - 1), " differs from the CPU's by ", difference / norm);
  }
}

}  // namespace

std::vector<SelfTestResult> self_test(Device device, const StreamOptions& options) {
  std::vector<SelfTestResult> results;
  const auto test = [&](const Sample& sample, const Stream& stream) {
    const Precision precision = stream.precision();
    results.push_back({precision == Precision::fp32 ? sample.name : text(sample.name, " in ", precision)});
    try {
      if (device.is_cuda()) {
        compare_with_cpu(sample, stream,
                         precision == Precision::fp32   ? 1e-4
                         : precision == Precision::bf16 ? 2e-2
                                                        : 3e-3);
      } else {
        const Tensors inputs = inputs_of(sample, stream);
        check_gradients([&] { return sample.op(inputs); }, inputs, {.step = 1e-3F, .tolerance = 5e-2, .samples = 8});
      }
    } catch (const Error& error) {
      clear_tape();
      results.back().failure = error.what();
    }
  };
  const Stream stream = Stream::create(device, options);
  if (device.is_cuda()) tuning_of(stream).start_afresh();
  for (const Sample& sample : samples) test(sample, stream);
  if (device.is_cuda()) results.push_back({"every form", tuning_of(stream).failure()});
  if (!device.is_cuda() || options.precision != Precision::fp32) return results;
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    if (precision == Precision::bf16 && gpu_info(device).architecture < 80) continue;
    const Stream rounding = Stream::create(device, {.precision = precision});
    tuning_of(rounding).start_afresh();
    for (const Sample& sample : samples) {
      if (sample.on_tensor_cores) test(sample, rounding);
    }
    results.push_back({text("every form in ", precision), tuning_of(rounding).failure()});
  }
  return results;
}

}  // namespace kinet
