#include <kinet/bindings/python/module/module.h>

#include <algorithm>
#include <cmath>

namespace kinet::python {
namespace {

using FlowArray = nb::ndarray<const float, nb::shape<-1, -1, 2>, nb::c_contig, nb::device::cpu>;

template <class Values>
nb::ndarray<nb::numpy> to_numpy(Values values, const std::vector<size_t>& shape, nb::dlpack::dtype type) {
  auto* kept = new Values(std::move(values));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Values*>(held); });
  return {kept->data(), shape.size(), shape.data(), owner, nullptr, type};
}

std::vector<size_t> rows_and_columns(Size size) {
  return {static_cast<size_t>(size.height), static_cast<size_t>(size.width)};
}

// In arrays, NaN marks a pixel whose flow is unknown.
FlowField field_of(const FlowArray& array) {
  FlowField flow({static_cast<int>(array.shape(1)), static_cast<int>(array.shape(0))});
  std::copy_n(array.data(), flow.vectors.size(), flow.vectors.begin());
  for (int64_t i = 0; i < std::ssize(flow.vectors); ++i) {
    if (!std::isfinite(flow.vectors[i])) flow.forget(i / 2);
  }
  return flow;
}

nb::ndarray<nb::numpy> flow_to_numpy(FlowField flow) {
  for (size_t i = 0; i < flow.vectors.size(); ++i) {
    if (flow.valid[i / 2] == 0) flow.vectors[i] = NAN;
  }
  std::vector<size_t> shape = rows_and_columns(flow.size);
  shape.push_back(2);
  return to_numpy(std::move(flow.vectors), shape, nb::dtype<float>());
}

}  // namespace

nb::ndarray<nb::numpy> picture_to_numpy(Image picture) {
  std::vector<size_t> shape = rows_and_columns(picture.size());
  if (picture.channels() > 1) shape.push_back(picture.channels());
  const nb::dlpack::dtype type = picture.bits() == 8 ? nb::dtype<uint8_t>() : nb::dtype<uint16_t>();
  return to_numpy(std::move(picture), shape, type);
}

void add_files(nb::module_& module) {
  using std::filesystem::path;
  module.def("read_image",
             [](const path& file) { return picture_to_numpy(unlocked([&] { return read_image(file); })); });
  module.def(
      "write_image", [](const path& file, const ArrayImage& image) { write_image(file, copy_of(image.view)); },
      Unlocked());
  module.def("read_flow", [](const path& file) { return flow_to_numpy(unlocked([&] { return read_flow(file); })); });
  module.def("write_flow", [](const path& file, const FlowArray& flow) {
    return unlocked([&] { return write_flow(file, field_of(flow)); });
  });
  module.def("colour_flow", [](const FlowArray& flow, std::optional<float> radius) {
    return picture_to_numpy(unlocked([&] { return colour_flow(field_of(flow), radius); }));
  });
}

}  // namespace kinet::python
