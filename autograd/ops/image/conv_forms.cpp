#include <kinet/autograd/ops/image/conv_forms.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/tuner.h>
#include <kinet/core/stream_backend.h>

namespace kinet {
namespace {

using kernels::ConvForm;

std::string describe_layer(const char* name, const kernels::Window& window) {
  return text(name, " with stride ", window.stride, "x", window.stride_x, ", padding ", window.pad_y, "x", window.pad_x,
              " and dilation ", window.dilation_y, "x", window.dilation_x);
}

std::vector<std::string> names_of(const std::vector<ConvForm>& forms, bool weight_gradient) {
  std::vector<std::string> names;
  names.reserve(forms.size());
  for (const ConvForm& form : forms) names.push_back(name_of(form, weight_gradient));
  return names;
}

std::vector<int> channels_of(const std::vector<Tensor>& sources) {
  std::vector<int> channels;
  channels.reserve(sources.size());
  for (const Tensor& source : sources) channels.push_back(static_cast<int>(source.size(3)));
  return channels;
}

Tensor filters_for(const ConvCall& call, const ConvForm& form) {
  const DType type = call.sources[0].dtype();
  if (form.kind != ConvForm::tiles) return is_half(type) ? working_copy(call.weight, type, false) : call.weight;
  const auto packed = kernels::PackedFilters::of(kernels::conv_tiles.at(form.number), call.window, call.transposed,
                                                 static_cast<int>(call.out.size(3)), channels_of(call.sources));
  return packed_copy(call.weight, type, packed.value());
}

void run_form(const OpHalf& op, const ConvCall& call, const ConvForm& form) {
  const bool on_gpu = op.stream().device().is_cuda();
  kernels::ConvOperands operands{.x = read(call.sources[0]),
                                 .weight = read(on_gpu ? Tensor() : call.weight),
                                 .window = call.window,
                                 .epilogue = call.epilogue.arguments(),
                                 .out = write(call.out),
                                 .packing = packing_of(call.weight, call.training),
                                 .filters = read(on_gpu ? filters_for(call, form) : Tensor()),
                                 .form = form};
  for (size_t i = 1; i < call.sources.size(); ++i) operands.more[i - 1] = read(call.sources[i]);
  call.transposed ? op.run(kernels::ConvTransposed{operands}) : op.run(kernels::Conv{operands});
}

}  // namespace

void run_conv(const OpHalf& op, const ConvCall& call) {
  if (!op.stream().device().is_cuda()) return run_form(op, call, {});
  const EpilogueTensors& epilogue = call.epilogue;
  // A result in float32 is a flow or a position, and needs its digits.
  const bool may_sum_in_half = tuning_of(op.stream()).sums_in_half && !call.training &&
                               call.sources[0].dtype() == DType::float16 && call.out.dtype() == DType::float16;
  const std::vector<ConvForm> forms =
      kernels::conv_forms({call.window, call.transposed, call.sources[0].dtype(), call.out.shape(),
                           channels_of(call.sources), may_sum_in_half},
                          op.stream().backend().gpu());
  const auto count = static_cast<int64_t>(call.sources.size());
  std::vector<Tensor> inputs = call.sources;
  inputs.insert(inputs.end(),
                {call.weight, epilogue.bias, epilogue.residual, epilogue.slope, epilogue.before, call.out});
  const auto run = [&](size_t form, const std::vector<Tensor>& in) {
    const Tensor* rest = &in[count];
    run_form(op,
             {call.transposed,
              call.window,
              {in.begin(), in.begin() + count},
              rest[0],
              {rest[1], rest[2], epilogue.kind, epilogue.leak, rest[3], rest[4]},
              rest[5],
              call.training},
             forms[form]);
    return std::vector{rest[4], rest[5]};
  };
  run_tuned(describe_layer(call.transposed ? "transposed convolution" : "convolution", call.window) +
                (call.training ? " in training" : ""),
            inputs, {names_of(forms, false), run, true});
}

void run_weight_gradient(const OpHalf& op, const kernels::Window& window, const Tensor& input, const Tensor& output,
                         const Tensor& d_weight, const Tensor& d_bias) {
  const bool on_gpu = op.stream().device().is_cuda();
  const std::vector<ConvForm> forms =
      on_gpu ? kernels::weight_gradient_forms({window, false, input.dtype(), output.shape(), channels_of({input})},
                                              op.stream().backend().gpu())
             : std::vector<ConvForm>(1);
  const auto run = [&](size_t form, const std::vector<Tensor>& in) {
    op.run(kernels::ConvWeightGradient{read(in[0]), read(in[1]), window, write(in[2]), write(in[3]), forms[form]});
    return std::vector{in[2], in[3]};
  };
  run_tuned(describe_layer("weight gradient", window), {input, output, d_weight, d_bias},
            {names_of(forms, true), run, true});
}

}  // namespace kinet
