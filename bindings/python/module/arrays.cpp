#include <kinet/bindings/python/module/module.h>
#include <kinet/inference/pixels/layout.h>

#include <algorithm>

// From arrays to views. An array's shape, strides, type and device are all checked here, since a view has only a
// pointer.
namespace kinet::python {
namespace {

using Array = nb::ndarray<nb::ro>;
using Code = nb::dlpack::dtype_code;

const std::map<std::string, PixelOrder> orders{{"grey", PixelOrder::grey},     {"grey_alpha", PixelOrder::grey_alpha},
                                               {"rgb", PixelOrder::rgb},       {"bgr", PixelOrder::bgr},
                                               {"rgba", PixelOrder::rgba},     {"bgra", PixelOrder::bgra},
                                               {"nv12", PixelOrder::nv12},     {"p010", PixelOrder::p010},
                                               {"yuv420", PixelOrder::yuv420}, {"yuv422", PixelOrder::yuv422},
                                               {"yuv444", PixelOrder::yuv444}};
const std::map<std::string, ColourMatrix> matrices{{"by_size", ColourMatrix::by_size},
                                                   {"bt601", ColourMatrix::bt601},
                                                   {"bt709", ColourMatrix::bt709},
                                                   {"bt2020", ColourMatrix::bt2020},
                                                   {"smpte240m", ColourMatrix::smpte240m}};
const std::map<std::string, DType> types{
    {"uint8", DType::uint8}, {"uint16", DType::uint16}, {"float16", DType::float16}, {"float32", DType::float32}};

template <class Value>
Value named(const char* what, const std::string& name, const std::map<std::string, Value>& table) {
  if (table.contains(name)) return table.at(name);
  std::vector<std::string> known;
  known.reserve(table.size());
  for (const auto& entry : table) known.push_back(entry.first);
  fail<UsageError>("the ", what, " cannot be '", name, "'. Give one of ", join(known), ".");
}

DType type_of(const std::string& role, const Array& array) {
  const auto code = static_cast<Code>(array.dtype().code);
  const char* kind = code == Code::UInt     ? "uint"
                     : code == Code::Int    ? "int"
                     : code == Code::Float  ? "float"
                     : code == Code::Bfloat ? "bfloat"
                                            : "";
  const std::string name = *kind != 0 ? text(kind, int{array.dtype().bits}) : "of an unknown type";
  if (!types.contains(name) || array.dtype().lanes != 1)
    fail<UsageError>(role, " is ", name, ". Give uint8 or uint16, or float16 or float32 from 0 to 1.");
  return types.at(name);
}

Device device_of(const std::string& role, const Array& array) {
  const int kind = array.device_type();
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return Device::cpu();
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value)
    return Device::cuda(array.device_id());
  fail<UsageError>(role, " is on a device that is neither the CPU nor a CUDA GPU. Move it to one of those.");
}

std::vector<int64_t> shape_of(const Array& array) { return {array.shape_ptr(), array.shape_ptr() + array.ndim()}; }

/// An array as rows, columns and channels. Strides are in bytes, and 0 for an axis of one element.
struct Axes {
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
  };

  Axes(std::string name, const Array& array, bool channels_first) : role(std::move(name)), type(type_of(role, array)) {
    const std::array places =
        channels_first ? std::array{&channels, &rows, &columns} : std::array{&rows, &columns, &channels};
    for (size_t i = 0; i < array.ndim(); ++i) {
      const auto size = static_cast<int64_t>(array.shape(i));
      if (size < 1 || size > INT32_MAX)
        fail<UsageError>(role, " has the shape (", join(shape_of(array)), "). Give it at least one pixel.");
      *places.at(i) = {size, size == 1 ? 0 : array.stride(i) * size_of(type)};
      if (size > 1 && places.at(i)->stride == 0) refuse_strides();
    }
    // Rows that run upwards are described from the first in memory.
    data = static_cast<uint8_t*>(const_cast<void*>(array.data())) + std::min<int64_t>(rows.stride, 0) * (rows.size - 1);
  }

  Size size() const { return {static_cast<int>(columns.size), static_cast<int>(rows.size)}; }
  /// Whether each row is one run of memory.
  bool has_whole_rows() const {
    return (channels.size == 1 || channels.stride == size_of(type)) &&
           (columns.size == 1 || columns.stride == channels.size * size_of(type));
  }
  [[noreturn]] void refuse_strides() const {
    fail<UsageError>(role, " has strides that kinet cannot follow, as after a transposition or a mirroring. Give a ",
                     "copy that is contiguous in the order height, width, channels.");
  }

  std::string role;
  DType type;
  uint8_t* data = nullptr;
  Axis rows, columns, channels;
};

MutableImageView view_of(const Axes& axes, const Array& array, PixelOrder order) {
  return {.data = axes.data,
          .size = axes.size(),
          .stride = std::abs(axes.rows.stride),
          .order = order,
          .type = axes.type,
          .device = device_of(axes.role, array),
          .coding = {.bottom_up = axes.rows.stride < 0}};
}

PixelOrder order_of(const Axes& axes, const std::optional<std::string>& name) {
  constexpr std::array usual{PixelOrder::grey, PixelOrder::grey_alpha, PixelOrder::rgb, PixelOrder::rgba};
  const PixelOrder order = name ? named("order", *name, orders) : usual.at(axes.channels.size - 1);
  if (channels_of(order) != axes.channels.size)
    fail<UsageError>(axes.role, " has ", axes.channels.size, " channels, but ", name.value_or(""), " needs ",
                     channels_of(order), ".");
  return order;
}

ArrayImage rgb_image(const std::string& role, const Array& array, const std::optional<std::string>& name) {
  const bool channels_first = array.ndim() == 3 && array.shape(2) > 4;
  if (array.ndim() < 2 || array.ndim() > 3 || (channels_first && array.shape(0) != 1 && array.shape(0) != 3)) {
    fail<UsageError>(role, " has the shape (", join(shape_of(array)),
                     "). Give (height, width), (height, width, 1 to 4 channels) or (3, height, width).");
  }
  const Axes axes(role, array, channels_first);
  MutableImageView view = view_of(axes, array, order_of(axes, name));
  const int64_t sample = size_of(axes.type);
  const int64_t step = axes.channels.stride;
  const int64_t pixel = axes.channels.size * sample;
  const bool colour = axes.channels.size == 3;
  const bool side_by_side = (step == 0 || step == sample || (colour && step == -sample)) &&
                            (axes.columns.size == 1 || (axes.columns.stride >= pixel && axes.columns.stride <= 1024));
  if (side_by_side) {
    view.coding.pixel_stride = static_cast<int>(axes.columns.stride);
    if (step < 0) {  // As in image[..., ::-1].
      view.data = axes.data + 2 * step;
      view.order = view.order == PixelOrder::rgb ? PixelOrder::bgr : PixelOrder::rgb;
    }
  } else if (colour && (axes.columns.size == 1 || axes.columns.stride == sample)) {
    const bool reversed = view.order == PixelOrder::bgr;
    view.order = PixelOrder::planar_rgb;
    view.data = axes.data + (reversed ? 2 * step : 0);
    view.planes = {{{axes.data + step, view.stride}, {axes.data + (reversed ? 0 : 2 * step), view.stride}}};
  } else {
    axes.refuse_strides();
  }
  if (view.stride != 0 && view.stride < PixelLayout(view).planes()[0].bytes) axes.refuse_strides();
  return {view, {array}, channels_first};
}

Axes plane_axes(const std::string& role, const Array& array) {
  if (array.ndim() != 2 && (array.ndim() != 3 || array.shape(2) > 2))
    fail<UsageError>(role, " has the shape (", join(shape_of(array)), "). Give a plane as (height, width).");
  Axes axes(role, array, false);
  if (!axes.has_whole_rows()) axes.refuse_strides();
  return axes;
}

// As OpenCV and PyAV give 4:2:0: all planes in one array of 1.5 times the height.
MutableImageView stacked_planes(MutableImageView view, const Axes& axes) {
  const bool halved = view.order != PixelOrder::yuv422 && view.order != PixelOrder::yuv444;
  if (!halved || axes.channels.size != 1 || view.size.height % 3 != 0 || view.size.width % 2 != 0) {
    fail<UsageError>(axes.role, " is one array of ", axes.size(),
                     ", which does not hold all planes of its order. Give ",
                     "each plane as an array, or for 4:2:0 of an even size, one array of (1.5 * height, width).");
  }
  const bool gaps = view.stride != view.size.width * int64_t{size_of(view.type)};
  if (view.coding.bottom_up || (gaps && view.order == PixelOrder::yuv420)) axes.refuse_strides();
  view.size.height = view.size.height / 3 * 2;
  return view;
}

ArrayImage yuv_image(const std::string& role, const std::vector<Array>& arrays, PixelOrder order) {
  const Axes luma = plane_axes(role, arrays[0]);
  MutableImageView view = view_of(luma, arrays[0], order);
  if (arrays.size() == 1) return {stacked_planes(view, luma), arrays};
  if (std::ssize(arrays) != plane_count(order))
    fail<UsageError>(role, " has ", arrays.size(), " planes, but its order needs ", plane_count(order), ".");
  for (int i = 0; i < plane_count(order); ++i) {
    const Axes plane = plane_axes(text("plane ", i + 1, " of ", role), arrays[i]);
    const Size size = plane_size(order, view.size, i);
    const int64_t samples = int64_t{size.width} * (i > 0 && arrays.size() == 2 ? 2 : 1);
    if (plane.rows.size != size.height || plane.columns.size * plane.channels.size != samples ||
        (i == 0 && plane.channels.size != 1)) {
      fail<UsageError>(plane.role, " has the shape (", join(shape_of(arrays[i])), "), but a frame of ", view.size,
                       " needs (", size.height, ", ", samples, ") there.");
    }
    if (plane.type != view.type || device_of(plane.role, arrays[i]) != view.device)
      fail<UsageError>(plane.role, " differs from the first in its type or its device. Give them all alike.");
    if (plane.rows.size > 1 && (plane.rows.stride < 0) != view.coding.bottom_up) plane.refuse_strides();
    if (i > 0) view.planes.at(i - 1) = {plane.data, std::abs(plane.rows.stride)};
  }
  return {view, arrays};
}

// DLPack has made CUDA's default stream wait for the work that fills the array. A model's call then needs no stream of
// the caller's, so it can wait for its result, and report NaN.
void await_producers(Device device) {
  if (!device.is_cuda()) return;
  const nb::gil_scoped_release unlocked;
  const Stream stream(device);
  order_streams(device, nullptr, cuda_handle(stream));
  stream.synchronize();
}

ArrayImage image_in(const std::string& role, const std::vector<Array>& arrays, const std::optional<std::string>& order,
                    const std::string& matrix, bool full_range, int bits) {
  const bool yuv = order && is_yuv(named("order", *order, orders));
  if (arrays.empty() || (!yuv && arrays.size() > 1))
    fail<UsageError>(role, " has ", arrays.size(), " planes. Give one array, or one for each plane of YUV.");
  ArrayImage image = yuv ? yuv_image(role, arrays, orders.at(*order)) : rgb_image(role, arrays[0], order);
  image.view.coding.matrix = named("matrix", matrix, matrices);
  image.view.coding.full_range = full_range;
  image.view.coding.bits = bits;
  await_producers(image.view.device);
  return image;
}

ArrayFlow flow_in(const std::string& role, const Array& array) {
  if (array.ndim() != 3 || (array.shape(2) != 2 && array.shape(0) != 2) || array.dtype() != nb::dtype<float>())
    fail<UsageError>(role, " has the shape (", join(shape_of(array)), "). Give float32 of (height, width, 2).");
  const Axes axes(role, array, array.shape(2) != 2);
  if (!axes.has_whole_rows() || axes.rows.stride < 0) axes.refuse_strides();
  const Device device = device_of(role, array);
  await_producers(device);
  return {{reinterpret_cast<float*>(axes.data), axes.size(), axes.rows.stride, device}, array};
}

/// Dense memory on a GPU, with its axes then put in the order `axes`.
nb::ndarray<nb::array_api> gpu_array(const std::vector<int64_t>& shape, const std::string& type, int gpu,
                                     const std::vector<size_t>& axes) {
  Shape sizes;
  for (const int64_t size : shape) sizes.push_back(size);
  const DType kind = named("type", type, types);
  auto* tensor = new Tensor(Tensor::empty(sizes, Device::cuda(gpu), kind));
  const nb::capsule owner(tensor, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  std::vector<size_t> seen;
  std::vector<int64_t> strides;
  for (const size_t axis : axes) {
    seen.push_back(shape.at(axis));
    strides.push_back(tensor->layout().strides[static_cast<int>(axis)]);
  }
  const nb::dlpack::dtype element{static_cast<uint8_t>(is_floating(kind) ? Code::Float : Code::UInt),
                                  static_cast<uint8_t>(8 * size_of(kind)), 1};
  return {tensor->write_bytes(),   seen.size(), seen.data(), owner, strides.data(), element,
          nb::device::cuda::value, gpu};
}

/// One of a batch, in the same memory.
Array item_of(const Array& batch, size_t index) {
  if (batch.ndim() == 0 || index >= batch.shape(0)) throw nb::index_error();
  const std::vector<size_t> shape(batch.shape_ptr() + 1, batch.shape_ptr() + batch.ndim());
  const nb::capsule owner(new Array(batch), [](void* held) noexcept { delete static_cast<Array*>(held); });
  const int64_t offset = static_cast<int64_t>(index) * batch.stride(0) * static_cast<int64_t>(batch.itemsize());
  return {static_cast<const uint8_t*>(batch.data()) + offset,
          shape.size(),
          shape.data(),
          owner,
          batch.stride_ptr() + 1,
          batch.dtype(),
          batch.device_type(),
          batch.device_id()};
}

struct Held {
  Array array;
};

}  // namespace

void add_arrays(nb::module_& module) {
  nb::class_<Held>(module, "Array")
      .def_static(
          "readable", [](const Array& array) { return Held{array}; }, nb::arg().noconvert())
      .def_static(
          "writable", [](const nb::ndarray<>& array) { return Held{Array(array)}; }, nb::arg().noconvert())
      .def_prop_ro("shape", [](const Held& held) { return shape_of(held.array); })
      .def("item", [](const Held& held, size_t index) { return Held{item_of(held.array, index)}; });
  nb::class_<ArrayImage>(module, "Image")
      .def("__init__",
           [](ArrayImage* image, const std::string& role, const std::vector<Held>& planes,
              const std::optional<std::string>& order, const std::string& matrix, bool full_range, int bits) {
             std::vector<Array> arrays(planes.size());
             std::transform(planes.begin(), planes.end(), arrays.begin(), [](const Held& held) { return held.array; });
             new (image) ArrayImage(image_in(role, arrays, order, matrix, full_range, bits));
           })
      .def_prop_ro("width", [](const ArrayImage& image) { return image.view.size.width; })
      .def_prop_ro("height", [](const ArrayImage& image) { return image.view.size.height; })
      .def_prop_ro("type", [](const ArrayImage& image) { return text(image.view.type); })
      .def_prop_ro("gpu", [](const ArrayImage& image) { return image.view.device.index(); })
      .def_ro("channels_first", &ArrayImage::channels_first);
  nb::class_<ArrayFlow>(module, "Flow").def("__init__", [](ArrayFlow* flow, const std::string& role, const Held& held) {
    new (flow) ArrayFlow(flow_in(role, held.array));
  });
  module.def("gpu_array", gpu_array);
  module.def(
      "convert", [](const ArrayImage& from, const ArrayImage& to) { convert_pixels(from.view, to.view); }, Unlocked());
}

}  // namespace kinet::python
