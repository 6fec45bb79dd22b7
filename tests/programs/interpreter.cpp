// Runs the programs that compare.py sends, one on each line, and answers each with what its `read` steps saw.
#include <kinet/runtime.h>

#include <iostream>
#include <nlohmann/json.hpp>

namespace kinet::testing {
namespace {

using nlohmann::json;
using Tensors = std::vector<Tensor>;

/// The arguments of a step.
struct Call {
  Tensors x;
  std::vector<double> numbers;

  int i(size_t place) const { return static_cast<int>(numbers.at(place)); }
  float f(size_t place) const { return static_cast<float>(numbers.at(place)); }
  bool is(size_t place) const { return numbers.at(place) != 0; }
  YX pair(size_t place) const { return {i(place), i(place + 1)}; }
  Tensor optional(size_t place) const { return place < x.size() ? x[place] : Tensor(); }
  Reduction reduction() const { return static_cast<Reduction>(i(0)); }
  PoolOptions pooling() const { return {pair(2), pair(4), is(6), is(7)}; }
  std::vector<int> axes() const { return {numbers.begin(), numbers.end()}; }
  Shape shape() const {
    Shape sizes;
    for (const int size : axes()) sizes.push_back(size);
    return sizes;
  }
};

// Each gives a view where torch_ops.py does, and otherwise a tensor with a storage of its own.
#define OP(name, expression)                                                                       \
  {                                                                                                \
#name, [](const Call& c) -> Tensor { [[maybe_unused]] const Tensors& x = c.x; return expression; } \
  }
#define UNARY(name) OP(name, name(x[0]))
#define BINARY(name) OP(name, name(x[0], x[1]))

const std::map<std::string, Tensor (*)(const Call&)>& ops() {
  static const std::map<std::string, Tensor (*)(const Call&)> table{
      OP(slice, x[0].slice(c.i(0), c.i(1), c.i(2))),
      OP(select, x[0].select(c.i(0), c.i(1))),
      OP(transpose, x[0].transpose(c.i(0), c.i(1))),
      OP(unsqueeze, x[0].unsqueeze(c.i(0))),
      OP(detach, x[0].detach()),
      UNARY(clone),
      UNARY(exp),
      UNARY(log),
      UNARY(sqrt),
      UNARY(abs),
      UNARY(sin),
      UNARY(cos),
      UNARY(silu),
      UNARY(softplus),
      UNARY(floor),
      UNARY(sigmoid),
      UNARY(tanh),
      UNARY(gelu),
      UNARY(relu),
      UNARY(inverse_root),
      UNARY(softmax),
      BINARY(pow),
      BINARY(maximum),
      BINARY(minimum),
      BINARY(eq),
      BINARY(ne),
      BINARY(matmul),
      BINARY(embedding),
      BINARY(prelu),
      BINARY(warp),
      OP(add, x[0] + x[1]),
      OP(subtract, x[0] - x[1]),
      OP(multiply, x[0] * x[1]),
      OP(divide, x[0] / x[1]),
      OP(lt, x[0] < x[1]),
      OP(le, x[0] <= x[1]),
      OP(gt, x[0] > x[1]),
      OP(ge, x[0] >= x[1]),
      OP(numbers, (c.f(0) * x[0] - c.f(1)) / c.f(2)),
      OP(power, pow(x[0], c.f(0))),
      OP(leaky_relu, leaky_relu(x[0], c.f(0))),
      OP(clamp, clamp(x[0], c.f(0), c.f(1))),
      OP(multiply_add, multiply_add(x[0], x[1], x[2])),
      OP(where, where(x[0] > 0, x[1], x[2])),
      OP(sum, sum(x[0], c.axes())),
      OP(mean, mean(x[0], c.axes())),
      OP(var, var(x[0], c.axes(), 0)),
      OP(normalize, normalize(x[0], c.i(0), 0.25F)),
      OP(max, max(x[0], c.i(0), c.is(1)).values),
      OP(min, min(x[0], c.i(0), c.is(1)).values),
      OP(argmax, cast(argmax(x[0], c.i(0), c.is(1)), DType::float32)),
      OP(argmin, cast(argmin(x[0], c.i(0), c.is(1)), DType::float32)),
      OP(topk, topk(x[0], c.i(0), c.i(1), c.is(2)).values),
      OP(log_softmax, log_softmax(x[0], c.i(0))),
      OP(cross_entropy, cross_entropy(x[0], x[1], {c.reduction(), c.i(1), c.f(2)})),
      OP(mse_loss, mse_loss(x[0], x[1], c.reduction())),
      OP(l1_loss, l1_loss(x[0], x[1], c.reduction())),
      OP(binary_cross_entropy, binary_cross_entropy(x[0], x[1], c.reduction())),
      OP(binary_cross_entropy_with_logits, binary_cross_entropy_with_logits(x[0], x[1], c.reduction())),
      OP(gather, gather(x[0], c.i(0), x[1])),
      OP(index_select, index_select(x[0], c.i(0), x[1])),
      OP(reshape, clone(reshape(x[0], c.shape()))),
      OP(flatten, clone(flatten(x[0], c.i(0), c.i(1)))),
      OP(expand, expand(x[0], c.shape())),
      OP(stack, stack(x, c.i(0))),
      OP(concat, concat(x, c.i(0))),
      OP(flip, flip(x[0], c.axes())),
      OP(roll, roll(x[0], c.i(0), c.i(1))),
      OP(add_arange, x[0] + arange(c.f(0), c.f(1), c.f(2), x[0].stream())),
      OP(linear, linear(x[0], x[1], c.optional(2))),
      OP(attention, scaled_dot_product_attention(x[0], x[1], x[2], {.mask = c.optional(3), .is_causal = c.is(0)})),
      OP(multi_head_attention,
         multi_head_attention(x[0], x[1], x[2], c.i(0), {.mask = cast(x[3] > 0, DType::boolean)})),
      OP(layer_norm, layer_norm(x[0], c.f(0), c.optional(1), c.optional(2))),
      OP(group_norm, group_norm(x[0], c.i(1), c.f(0), c.optional(1), c.optional(2)).out),
      OP(instance_norm, instance_norm(x[0], c.f(0), c.optional(1), c.optional(2))),
      OP(batch_norm, batch_norm(x[0], c.f(0), c.optional(1), c.optional(2)).out),
      OP(convolution, conv2d(x[0], x[1], c.optional(2), {c.pair(0), c.i(2), c.i(3), c.pair(4), c.i(6)})),
      OP(fused_conv2d,
         conv2d(x[0], x[1], x[2], {1, 1, 1}, {.residual = x[3], .activation = Activation::leaky_relu(c.f(0))})),
      OP(conv_transpose2d, conv_transpose2d(x[0], x[1], c.optional(2), {c.i(0), c.i(1), c.i(1)})),
      OP(max_pool2d, max_pool2d(x[0], c.pair(0), c.pooling())),
      OP(avg_pool2d, avg_pool2d(x[0], c.pair(0), c.pooling())),
      OP(adaptive_max_pool2d, adaptive_max_pool2d(x[0], c.pair(0))),
      OP(adaptive_avg_pool2d, adaptive_avg_pool2d(x[0], c.pair(0))),
      OP(pixel_shuffle, pixel_shuffle(x[0], c.i(0))),
      OP(pixel_unshuffle, pixel_unshuffle(x[0], c.i(0))),
      OP(grid_sample, grid_sample(x[0], x[1], {static_cast<Border>(c.i(0)), c.is(1), c.is(2)})),
      OP(pad, clone(pad(x[0], {c.i(0), c.i(1), c.i(2), c.i(3), static_cast<Border>(c.i(4))}))),
      OP(resize, clone(resize(x[0], {.size = {c.i(1), c.i(0)},
                                     .align_corners = c.is(2),
                                     .mode = static_cast<ResizeMode>(c.i(3)),
                                     .antialias = c.is(4)}))),
      OP(unfold, clone(unfold(x[0], c.pair(0), {c.pair(2), c.pair(4), c.pair(6)}))),
  };
  return table;
}

class Interpreter {
 public:
  explicit Interpreter(const Stream& stream) : parameters_(stream, 0) {}

  /// Errors name step n as the line "step:n".
  json run(const json& steps) {
    try {
      for (const json& step : steps) {
        const CalledFrom line({"step", static_cast<int>(results_.size())});
        Call call{.numbers = step.at("numbers")};
        for (const size_t place : step.at("inputs")) call.x.push_back(results_.at(place));
        std::optional<NoGrad> unrecorded;
        if (step.contains("no_grad")) unrecorded.emplace();
        results_.push_back(perform(step.at("op"), call, step));
      }
    } catch (const Error& error) {
      return {{"seen", seen_}, {"error", error.what()}, {"step", results_.size()}};
    }
    return {{"seen", seen_}};
  }

 private:
  Tensor perform(const std::string& op, const Call& call, const json& step) {
    if (step.contains("values")) return make(op, call.shape(), step.at("values"));
    if (step.contains("checkpoint"))
      return checkpoint([op, numbers = call.numbers](const Tensors& x) { return ops().at(op)({x, numbers}); }, call.x);
    if (ops().contains(op)) return ops().at(op)(call);
    const Tensors& x = call.x;
    if (op == "require_grad") return require_grad(x[0]);
    if (op == "freeze") freeze(x[0], call.is(0));
    if (op == "assign") assign(x[0], x[1]);
    if (op == "accumulate") accumulate(x[0], x[1]);
    if (op == "fill") fill(x[0], call.f(0));
    if (op == "backward") backward(x[0], {.retain_graph = call.is(0), .gradient = x[1]});
    if (op == "zero_grad") zero_grad(x[0]);
    if (op == "read" || op == "read_grad") read(op == "read" ? x[0] : grad(x[0]));
    if (op == "step") {
      if (!optimizer_) optimizer_.emplace(parameters_, OptimizerOptions{.kind = OptimizerKind::sgd, .momentum = 0});
      optimizer_->step(call.f(0));
      if (call.is(1)) optimizer_->zero_grad();
    }
    return {};
  }

  Tensor make(const std::string& kind, const Shape& shape, const std::vector<float>& values) {
    Tensor given = Tensor::from(values, shape, parameters_.stream());
    if (kind != "parameter") return kind == "leaf" ? require_grad(given) : given;
    optimizer_.reset();
    Tensor parameter = parameters_.add(text(results_.size()), shape, {});
    const NoGrad unrecorded;
    assign(parameter, given);
    return parameter;
  }

  void read(const Tensor& x) {
    seen_.push_back({{"shape", std::vector(x.shape().begin(), x.shape().end())}, {"values", x.to_vector()}});
  }

  Parameters parameters_;
  std::optional<Optimizer> optimizer_;
  Tensors results_;
  json seen_ = json::array();
};

}  // namespace
}  // namespace kinet::testing

int main(int argc, char** argv) try {
  const kinet::Stream stream = kinet::Stream::create(kinet::parse_device(argc > 1 ? argv[1] : "cpu"), {.threads = 1});
  for (std::string line; std::getline(std::cin, line);)
    std::cout << kinet::testing::Interpreter(stream).run(nlohmann::json::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
