#include <hwy/targets.h>
#include <kinet/core/base/host_device.h>
#include <kinet/core/base/random.h>
#include <kinet/tests/autograd/op_harness.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kinet::testing {
namespace {

constexpr double value_tolerance = 1e-5;  // Both are relative to the largest magnitude in the tensor.
constexpr double gradient_tolerance = 1e-4;
// Under a sanitizer the naive loops are slow, and the plain build has tried all directions.
constexpr int directions_per_input = KINET_SANITIZED ? 1 : 8;
constexpr double most_roundings = 4;  // Of the largest magnitude, between an input and a result or a gradient.

enum class Placement : uint8_t { dense, channel_slice, crop };

Array random_array(Random& random, const Shape& shape, double low, double high) {
  return Array::of(shape, [&](auto...) { return random.uniform(low, high); });
}

Tensor upload(const Array& array) {
  return Tensor::from(std::vector<float>(array.values.begin(), array.values.end()), array.shape, tested());
}

double dot(const std::vector<double>& a, const auto& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double largest(const auto& values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double most, double value) { return std::max(most, std::abs(value)); });
}

struct Placed {
  Tensor whole;
  Tensor view;
};

Placed place(const Array& array, Placement placement) {
  const int axis = placement == Placement::crop ? -2 : -1;
  if (placement == Placement::dense || array.shape.rank() < -axis) {
    const Tensor tensor = upload(array);
    return {tensor, tensor};
  }
  const int64_t length = array.shape[axis];
  const Tensor whole = full(array.shape.with(axis, length + 3), NAN, tested());
  assign(whole.slice(axis, 1, 1 + length), upload(array));
  return {whole, whole.slice(axis, 1, 1 + length)};
}

/// How the sum of probe * output changes as one input moves along `direction`.
struct Derivative {
  size_t input;
  Array direction;
  double slope;
};

// Along the first element, the last, some others, and all at once.
std::vector<Derivative> finite_differences(const std::vector<Input>& inputs, const Arrays& values, const Array& probe,
                                           const std::function<Array(const Arrays&)>& naive, Random& random) {
  std::vector<Derivative> result;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const int64_t count = inputs[input].shape.numel();
    for (int trial = 0; trial < directions_per_input && !inputs[input].constant; ++trial) {
      Array direction = trial < 2 ? random_array(random, inputs[input].shape, -1, 1) : Array(inputs[input].shape);
      if (trial >= 2) direction.values[trial == 2 ? 0 : trial == 3 ? count - 1 : random.below(count)] = 1;
      const auto at = [&](double distance) {
        Arrays moved = values;
        for (int64_t i = 0; i < count; ++i) moved[input].values[i] += distance * direction.values[i];
        return dot(probe.values, naive(moved).values);
      };
      const double step = 1e-7;
      result.push_back({input, direction, (at(step) - at(-step)) / (2 * step)});
    }
  }
  return result;
}

void expect_values(const Tensor& actual, const Array& expected) {
  ASSERT_EQ(actual.shape(), expected.shape);
  const std::vector<float> values = actual.to_vector();
  const double limit = value_tolerance * largest(expected.values);
  for (size_t i = 0; i < values.size(); ++i) ASSERT_NEAR(values[i], expected.values[i], limit) << "element " << i;
}

/// An op's result, then the gradient of each input that has one, with the inputs in `type`.
Tensors outcome_in(DType type, const std::vector<Input>& inputs, const Tensors& values, const Tensor& probe,
                   int64_t margin, const std::function<Tensor(const Tensors&)>& op) {
  Tensors leaves;
  for (size_t i = 0; i < inputs.size(); ++i)
    leaves.push_back(inputs[i].constant ? values[i] : require_grad(clone(values[i])));
  Tensors typed;
  for (const Tensor& leaf : leaves) {
    if (leaf.rank() < 2) {
      typed.push_back(leaf);
      continue;
    }
    const int64_t channels = leaf.size(-1);
    const Tensor whole =
        Tensor::empty(leaf.shape().with_channels(round_up<int64_t>(channels + 2 * margin, 8)), tested(), type);
    fill(whole, NAN);
    assign(typed.emplace_back(whole.channels(margin, margin + channels)), leaf);
  }
  // The op runs twice, so that one pass is each gradient's first writer, and the other adds to it.
  const Tensor out = op(typed);
  Tensors outcome{cast(out.detach(), DType::float32)};
  {
    const NoGrad unrecorded;
    outcome.push_back(cast(op(typed), DType::float32));
  }
  const Tensor twice = to_float32(out) + to_float32(op(typed));
  if (needs_grad(twice)) backward(twice, probe);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].constant) outcome.push_back(grad(leaves[i]));
  }
  return outcome;
}

// Both types hold the inputs exactly, so a 16-bit run differs from float32's only by rounding what it stores.
void check_half_types(const std::vector<Input>& inputs, const Arrays& values, const Array& probe,
                      const std::function<Tensor(const Tensors&)>& op) {
  const auto exact = [](const Array& array) {
    return cast(cast(cast(upload(array), DType::bfloat16), DType::float16), DType::float32);
  };
  Tensors rounded;
  std::transform(values.begin(), values.end(), std::back_inserter(rounded), exact);
  const Tensors expected = outcome_in(DType::float32, inputs, rounded, exact(probe), 0, op);
  // The two types share all their code but the conversions, so misaligned slices are tried in one.
  for (const auto& [type, margin] : {std::pair{DType::float16, 8}, {DType::float16, 1}, {DType::bfloat16, 8}}) {
    if (type == DType::bfloat16 && gpu_info(tested().device()).architecture < 80) continue;
    const double unit = type == DType::float16 ? 0x1p-11 : 0x1p-8;
    const Tensors actual = outcome_in(type, inputs, rounded, exact(probe), margin, op);
    for (size_t i = 0; i < expected.size(); ++i) {
      SCOPED_TRACE(text("first input ", inputs[0].shape, " in ", type, " from channel ", margin, ", part ", i));
      const std::vector<float> ours = actual[i].to_vector();
      const std::vector<float> theirs = expected[i].to_vector();
      const double limit = most_roundings * unit * largest(theirs);
      for (size_t k = 0; k < ours.size(); ++k) ASSERT_NEAR(ours[k], theirs[k], limit) << "element " << k;
    }
  }
}

}  // namespace

void for_instruction_sets(const std::function<void()>& body) {
  if (tested().device().is_cuda()) return body();
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

size_t Array::index(const std::array<int64_t, 4>& position) const {
  int64_t result = 0;
  for (int axis = 0; axis < 4; ++axis) result = result * size(axis) + (size(axis) == 1 ? 0 : position.at(axis));
  return result;
}

void Array::for_each(const Visit& visit) const {
  for (int64_t i = 0; i < shape.numel(); ++i) {
    visit(i / size(3) / size(2) / size(1), i / size(3) / size(2) % size(1), i / size(3) % size(2), i % size(3));
  }
}

Array Array::of(const Shape& shape, const Element& element) {
  Array result(shape);
  size_t next = 0;
  result.for_each([&](auto... position) { result.values[next++] = element(position...); });
  return result;
}

void check_op(const std::vector<Input>& inputs, const std::function<Tensor(const Tensors&)>& op,
              const std::function<Array(const Arrays&)>& naive) {
  Random random(7);
  Arrays values;
  for (const Input& input : inputs) values.push_back(random_array(random, input.shape, input.low, input.high));
  const Array expected = naive(values);
  const Array probe = random_array(random, expected.shape, -1, 1);
  const std::vector<Derivative> derivatives = finite_differences(inputs, values, probe, naive, random);

  const auto check = [&](Placement placement) {
    SCOPED_TRACE(text("first input ", inputs[0].shape, ", placement ", static_cast<int>(placement)));
    Tensors wholes;
    Tensors views;
    for (const Array& array : values) {
      const Placed placed = place(array, placement);
      wholes.push_back(placed.whole);
      views.push_back(placed.view);
    }
    expect_values(op(views), expected);

    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].constant) require_grad(wholes[i]);
    }
    const int passes = placement == Placement::channel_slice ? 2 : 1;
    for (int pass = 0; pass < passes; ++pass) {
      const Tensor out = op(views);
      expect_values(out, expected);
      backward(out, upload(probe));
    }
    for (const auto& [input, direction, slope] : derivatives) {
      const std::vector<float> gradient = grad(views[input]).to_vector();
      const double limit = gradient_tolerance * largest(gradient) * std::sqrt(dot(direction.values, direction.values));
      EXPECT_NEAR(dot(direction.values, gradient), passes * slope, limit) << "gradient of input " << input;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].constant) continue;
      zero_grad(views[i]);
      const std::vector<float> rest = grad(wholes[i]).to_vector();
      EXPECT_EQ(std::count(rest.begin(), rest.end(), 0.0F), std::ssize(rest)) << "outside the view of input " << i;
    }
  };
  for_instruction_sets([&] {
    for (const Placement placement : {Placement::dense, Placement::channel_slice, Placement::crop}) check(placement);
  });
  if (tested().device().is_cuda()) check_half_types(inputs, values, probe, op);
}

}  // namespace kinet::testing
