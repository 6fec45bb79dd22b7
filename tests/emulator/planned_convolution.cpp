#include <kinet/core/base/error.h>
#include <kinet/tests/emulator/libraries.h>
#include <kinet/tests/emulator/planned_convolution.h>

#include <Eigen/Core>
#include <nlohmann/json.hpp>

namespace kinet::emulator {
namespace {

using nlohmann::json;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Operand = PlannedConvolution::Operand;

Operand parse_operand(const json& graph, const json& name) {
  for (const json& tensor : graph.at("tensors")) {
    if (tensor.at("name") != name) continue;
    static const std::map<std::string, DType> types{{"CUDNN_DATA_FLOAT", DType::float32},
                                                    {"CUDNN_DATA_HALF", DType::float16},
                                                    {"CUDNN_DATA_BFLOAT16", DType::bfloat16}};
    if (!types.contains(tensor.at("dataType"))) fail("there is no stand-in for ", tensor.at("dataType"));
    return {name.is_string() ? std::stoll(name.get<std::string>()) : name.get<int64_t>(), tensor.at("dim"),
            tensor.at("stride"), tensor.at("ptrAlignment"), types.at(tensor.at("dataType"))};
  }
  fail("the plan has no tensor ", name);
}

// Calls `visit(an element's offset, its place in a dense NHWC copy)`.
template <class Visit>
void for_elements(const Operand& operand, const Visit& visit) {
  const auto [batch, channels, height, width] = operand.sizes;
  int64_t place = 0;
  for (int64_t n = 0; n < batch; ++n) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        const int64_t pixel = n * operand.strides[0] + y * operand.strides[2] + x * operand.strides[3];
        for (int64_t c = 0; c < channels; ++c) visit(pixel + c * operand.strides[1], place++);
      }
    }
  }
}

// Calls `visit(the channels of a pixel of x, their place in the matrix of windows)` for each tap of each window.
template <class Visit>
void for_taps(const PlannedConvolution& plan, Matrix& x, Matrix& windows, const Visit& visit) {
  const auto [batch, channels, height, width] = plan.x.sizes;
  const int64_t positions = plan.y.sizes[2] * plan.y.sizes[3];
  for (int64_t row = 0; row < batch * positions; ++row) {
    const int64_t top = row % positions / plan.y.sizes[3] * plan.stride[0] - plan.padding[0];
    const int64_t left = row % plan.y.sizes[3] * plan.stride[1] - plan.padding[1];
    for (int64_t tap = 0; tap < plan.w.sizes[2] * plan.w.sizes[3]; ++tap) {
      const int64_t i = top + tap / plan.w.sizes[3] * plan.dilation[0];
      const int64_t j = left + tap % plan.w.sizes[3] * plan.dilation[1];
      if (i < 0 || i >= height || j < 0 || j >= width) continue;
      visit(x.row((row / positions * height + i) * width + j), windows.row(row).segment(tap * channels, channels));
    }
  }
}

}  // namespace

size_t Operand::byte_span() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes.at(axis) - 1) * strides.at(axis);
  return (last + 1) * size_of(type);
}

PlannedConvolution PlannedConvolution::parse(const std::string& description) {
  const json graph = json::parse(description).at("operationGraph");
  const json& node = graph.at("nodes").at(0);
  const auto operand = [&](const std::string& role) {
    return parse_operand(graph, node.at(node.contains(role) ? role : "d" + role));
  };
  const Result result = node.contains("dX") ? Result::x : node.contains("dW") ? Result::w : Result::y;
  const PlannedConvolution plan{result,         operand("X"),      operand("W"),        operand("Y"),
                                node.at("pad"), node.at("stride"), node.at("dilation"), node.at("alpha"),
                                node.at("beta")};
  if (graph.at("nodes").size() != 1 || node.at("mode") != "CUDNN_CROSS_CORRELATION" ||
      plan.x.sizes[1] % plan.w.sizes[1] != 0) {
    fail("only a single cross-correlation is stood in for, not ", node);
  }
  if (plan.x.id == plan.w.id || plan.x.id == plan.y.id || plan.w.id == plan.y.id) fail("two tensors share an id");
  return plan;
}

void PlannedConvolution::execute(const std::map<int64_t, void*>& pointers) const {
  const auto load = [&](const Operand& operand, Result role, int64_t columns) {
    const auto [n, c, h, width] = operand.sizes;
    Matrix matrix = Matrix::Zero(n * c * h * width / columns, columns);
    if (role == result) return matrix;
    for_elements(operand, [&, data = pointers.at(operand.id)](int64_t offset, int64_t place) {
      const auto value = static_cast<float>(load_element(data, operand.type, offset));
      matrix.data()[place] = tensor_cores ? round_to_tf32(value) : value;
    });
    return matrix;
  };
  const auto store = [&](const Operand& operand, const Matrix& matrix) {
    for_elements(operand, [&, data = pointers.at(operand.id)](int64_t offset, int64_t place) {
      store_element(data, operand.type, offset,
                    alpha * matrix.data()[place] + (beta != 0 ? beta * load_element(data, operand.type, offset) : 0));
    });
  };
  Matrix image = load(x, Result::x, x.sizes[1]);
  // Groups are a filter over all channels that is zero outside its diagonal blocks.
  const int64_t taps = w.sizes[2] * w.sizes[3];
  const int64_t groups = x.sizes[1] / w.sizes[1];
  Matrix blocks = load(w, Result::w, taps * w.sizes[1]);
  Matrix filter = Matrix::Zero(blocks.rows(), taps * x.sizes[1]);
  const auto for_blocks = [&](const auto& visit) {
    for (int64_t i = 0; i < blocks.rows() * taps; ++i) {
      const int64_t group = i / taps * groups / blocks.rows();
      visit(blocks.row(i / taps).segment(i % taps * w.sizes[1], w.sizes[1]),
            filter.row(i / taps).segment(i % taps * x.sizes[1] + group * w.sizes[1], w.sizes[1]));
    }
  };
  for_blocks([](auto block, auto place) { place = block; });
  const Matrix output = load(y, Result::y, y.sizes[1]);

  if (result == Result::x) {
    Matrix windows = output * filter;
    for_taps(*this, image, windows, [](auto pixel, auto tap) { pixel += tap; });
    return store(x, image);
  }
  Matrix windows = Matrix::Zero(output.rows(), filter.cols());
  for_taps(*this, image, windows, [](auto pixel, auto tap) { tap = pixel; });
  // Plain copies of the transposes keep this to one kind of product, which is what takes long to compile.
  if (result == Result::y) return store(y, windows * Matrix(filter.transpose()));
  filter = Matrix(output.transpose()) * windows;
  for_blocks([](auto block, auto place) { block = place; });
  store(w, blocks);
}

}  // namespace kinet::emulator
