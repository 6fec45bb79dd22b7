#include <kinet/core/base/walk.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/tensors/torch_container.h>

#include <algorithm>

namespace kinet::torch {
namespace {

constexpr std::string_view legacy_mark = "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

// The type of a storage's elements. An untyped one counts bytes.
DType element_type(const Value& global) {
  static const std::map<std::string_view, DType> types{
      {"FloatStorage", DType::float32},  {"HalfStorage", DType::float16}, {"BFloat16Storage", DType::bfloat16},
      {"DoubleStorage", DType::float64}, {"LongStorage", DType::int64},   {"IntStorage", DType::int32},
      {"ShortStorage", DType::int16},    {"CharStorage", DType::int8},    {"ByteStorage", DType::uint8},
      {"BoolStorage", DType::boolean},   {"UntypedStorage", DType::uint8}};
  const auto found = types.find(global.text);
  if (found == types.end())
    fail("it holds a ", global.text.substr(0, 60), ", which kinet does not read. Save the weights as float32.");
  return found->second;
}

// Unsigned integers, as counters and the states of generators have them. uint64 keeps its bits, and uint32 is widened
// later.
DType named_type(std::string_view name) {
  if (name != "uint16" && name != "uint32" && name != "uint64")
    fail("it holds a tensor of ", name.substr(0, 60), ", which kinet does not read. Save the weights as float32.");
  return name == "uint16" ? DType::uint16 : name == "uint32" ? DType::int32 : DType::int64;
}

Shape shape_of(const Value& tuple) {
  if (tuple.kind != Value::sequence) damaged("a tensor's sizes are not a tuple");
  Shape shape;
  for (const Value* size : tuple.items) shape.push_back(size->as_count());
  return shape;
}

// The storage, offset, sizes and strides, inside any parameter or subclass that wraps them.
const Value& tensor_arguments(const Value& value) {
  const Value* function = value.callee;
  const Value* arguments = value.arguments;
  for (int depth = 0; depth < 8; ++depth) {
    const std::string_view name = function->text;
    if (name == "_rebuild_tensor_v3" || name == "_rebuild_tensor_v2" || name == "_rebuild_tensor") return *arguments;
    const Value& first = (*arguments)[0];
    if (name == "_rebuild_from_type_v2" || name == "_rebuild_from_type") {
      function = &first;
      arguments = &(*arguments)[2];
    } else if (name.starts_with("_rebuild_parameter") && first.kind == Value::object) {
      function = first.callee;
      arguments = first.arguments;
    } else {
      break;
    }
  }
  fail("it holds a tensor made by ", function->text.substr(0, 60),
       ", which kinet does not read. Save the weights as dense float32.");
}

}  // namespace

Container::Container(std::string_view bytes)
    : room_(limits::tensor_bytes_in(bytes.size())), stream_(Stream::create(Device::cpu(), {.threads = 1})) {
  if (bytes.starts_with("PK")) {
    open_zip(bytes);
  } else {
    open_legacy({bytes});
  }
}

void Container::open_zip(std::string_view bytes) {
  const auto& members = zip_.emplace(bytes, room_).members();
  const auto pickle = std::find_if(members.begin(), members.end(), [](const auto& member) {
    return member.first == "data.pkl" || member.first.ends_with("/data.pkl");
  });
  if (pickle == members.end())
    fail("it is a zip archive, but not a PyTorch checkpoint. Unpack it, and give the weights inside.");
  folder_ = pickle->first.substr(0, pickle->first.size() - 8);
  if (members.contains(folder_ + "constants.pkl")) {
    fail(
        "it is TorchScript, a program and not a checkpoint. Give the file of "
        "torch.save(torch.jit.load(FILE).state_dict(), NEW).");
  }
  if (members.contains(folder_ + "byteorder") && zip_->read(folder_ + "byteorder") != "little") {
    fail("it is big-endian. Load and save it with PyTorch on this machine.");
  }
  if (pickle->second.size > limits::header_bytes)
    fail("its pickle is over the limit of 100 MB. Save the state_dict alone.");
  Bytes content{zip_->read(folder_ + "data.pkl")};
  pickle_.emplace(content);
}

void Container::open_legacy(Bytes bytes) {
  if (Pickle(bytes).root().text != legacy_mark)
    fail("it is a plain Python pickle, not a PyTorch checkpoint. Save the weights with torch.save.");
  for (int skipped = 0; skipped < 2; ++skipped) Pickle(bytes).root();  // The version, and the sizes of C's types.
  pickle_.emplace(bytes);
  // Only the references tell the size of a storage's elements, so those that nothing will read count too.
  std::map<std::string_view, DType> types;
  for (const Value& value : pickle_->values()) {
    if (value.kind == Value::persistent && (*value.arguments)[0].text == "storage") {
      types[(*value.arguments)[2].as_text()] = element_type((*value.arguments)[1]);
    }
  }
  const Pickle keys(bytes);
  for (const Value* key : keys.root().items) {
    if (!types.contains(key->text)) damaged("it lists a storage that no tensor uses");
    const uint64_t count = bytes.number(8);
    storages_[key->text] = bytes.take(std::min<uint64_t>(count, INT64_MAX / 8) * size_of(types[key->text]));
  }
}

std::string_view Container::storage(std::string_view key) {
  if (key.size() > 1000) damaged("a storage's name is too long");
  if (zip_) return zip_->read(text(folder_, "data/", key));
  if (!storages_.contains(key)) damaged("it lacks the storage ", key);
  return storages_[key];
}

bool Container::is_tensor(const Value& value) { return value.maker().starts_with("_rebuild_"); }

Tensor Container::tensor(const Value& value) {
  const Value& arguments = tensor_arguments(value);
  if (arguments[0].kind != Value::persistent) damaged("a tensor has no storage");
  const Value& reference = *arguments[0].arguments;
  // A type that has no class of storage lies in an untyped one, and is named behind the other arguments.
  const DType unit = element_type(reference[1]);
  const bool names_type = arguments.items.size() > 6 && arguments[6].kind == Value::global;
  const bool widens = names_type && arguments[6].text == "uint32";
  const DType type = names_type ? named_type(arguments[6].text) : unit;
  const int64_t width = size_of(type);
  const std::string_view bytes = storage(reference[2].as_text());
  const int64_t count = std::ssize(bytes) / width;
  if (std::ssize(bytes) / size_of(unit) != reference[4].as_count() || std::ssize(bytes) % width != 0)
    damaged("a storage's bytes do not match its count");

  const Shape shape = shape_of(arguments[2]);
  Shape strides = shape_of(arguments[3]);
  if (strides.rank() != shape.rank()) damaged("a tensor's strides do not match its sizes");
  if (static_cast<uint64_t>(shape.numel()) > room_ / width) {
    fail("its tensors, with one of ", shape,
         ", are over the limit of 100 times its size, or 64 GB. Save the state_dict alone.");
  }
  room_ -= shape.numel() * width;
  Tensor tensor = Tensor::empty(shape, stream_, type);
  if (shape.numel() == 0) return tensor;

  const auto within = [&](int64_t elements) { return std::min(elements, count); };  // So that no sum overflows.
  const bool view = reference.items.size() > 5 && reference[5].kind == Value::sequence;
  const int64_t offset = within(arguments[1].as_count()) + (view ? within(reference[5][1].as_count()) : 0);
  int64_t last = offset;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
    last += strides[axis] > 0 && shape[axis] - 1 > count / strides[axis] ? count : (shape[axis] - 1) * strides[axis];
  }
  if (last >= count) damaged("a ", shape, " tensor reaches outside its storage");

  auto* to = static_cast<char*>(tensor.write_bytes_once());
  const Walk<1> walk(shape, {strides});
  walk.for_runs(0, walk.count, [&](auto first, int64_t length) {
    const int64_t step = walk.stride[0][0];
    const int64_t piece = (step == 1 ? length : 1) * width;
    for (int64_t i = 0; i < (step == 1 ? 1 : length); ++i)
      to += bytes.copy(to, piece, (offset + first.of[0] + i * step) * width);
  });
  if (!widens) return tensor;
  const auto* narrow = static_cast<const uint32_t*>(tensor.read_bytes());
  return Tensor::from_bytes(std::vector<int64_t>(narrow, narrow + shape.numel()).data(), shape, DType::int64, stream_);
}

}  // namespace kinet::torch
