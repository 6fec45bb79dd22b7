#include <kinet/core/base/error.h>
#include <kinet/data/files/checksum.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/tensors/safetensors.h>

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

namespace kinet {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "kinet's files are read and written as they lie in memory");

// In the order of `DType`.
constexpr std::array type_names{"F32", "F16", "BF16", "F64", "U8", "U16", "I32", "I64", "I8", "I16", "BOOL"};

constexpr const char* damaged = "its safetensors header is damaged. Copy or download it again.";
constexpr const char* cut_off = "the file is truncated. Copy or download it again.";

Tensor dense_on_host(const Tensor& tensor) {
  return tensor.device().is_cuda() || !tensor.layout().is_dense() ? tensor.copy_to(Device::cpu()) : tensor;
}

Tensor read_tensor(const std::string& name, const json& entry, std::string_view data, const Stream& stream,
                   uint64_t& room) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* known = std::find(type_names.begin(), type_names.end(), type_name);
  if (known == type_names.end()) fail(name, " is of type ", type_name, ". Save it as one of ", join(type_names), ".");
  const auto dtype = static_cast<DType>(known - type_names.begin());

  Shape shape;
  const auto whole = [&](const json& number) {
    if (!number.is_number_unsigned() || number.get<uint64_t>() > uint64_t{1} << 60) fail(damaged);
    return number.get<int64_t>();
  };
  for (const json& size : entry.at("shape")) shape.push_back(whole(size));
  const uint64_t begin = whole(entry.at("data_offsets").at(0));
  const uint64_t end = whole(entry.at("data_offsets").at(1));
  if (end > data.size()) fail(cut_off);
  const uint64_t element = size_of(dtype);
  if (begin > end || (end - begin) % element != 0 || (end - begin) / element != static_cast<uint64_t>(shape.numel())) {
    fail("the bytes of ", name, " do not match its shape ", shape, ". Save the file again.");
  }
  if (end - begin > room) fail("its tensors overlap, or are over the limit of 64 GB. Save the file again.");
  room -= end - begin;
  return Tensor::from_bytes(data.data() + begin, shape, dtype, stream);
}

}  // namespace

std::string checksum_of(const NamedTensors& tensors, std::string_view start) {
  uint32_t sum = checksum(start);
  for (const auto& [name, tensor] : tensors) {
    const Tensor host = dense_on_host(tensor);
    sum = checksum(
        {static_cast<const char*>(host.read_bytes()), static_cast<size_t>(host.numel() * size_of(host.dtype()))},
        checksum(name, sum));
  }
  return text("crc32:", sum);
}

bool is_safetensors(std::string_view bytes) { return bytes.size() > 8 && bytes[7] == 0 && bytes[8] == '{'; }

TensorFile decode_safetensors(std::string_view bytes) try {
  uint64_t header_size = 0;
  if (!is_safetensors(bytes)) fail("it is cut off, or not a safetensors file. Copy or download it again.");
  std::memcpy(&header_size, bytes.data(), sizeof(header_size));
  bytes.remove_prefix(sizeof(header_size));
  if (header_size > bytes.size()) fail(cut_off);
  if (header_size > limits::header_bytes)
    fail("its header is over the limit of 100 MB. Save fewer tensors in one file.");

  // Each open bracket would cost the parser a hundred times its size.
  const std::string_view description = bytes.substr(0, header_size);
  int depth = 0;
  for (size_t i = 0, quoted = 0; i < description.size(); ++i) {
    const char letter = description[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted ^= 1U;
    if (quoted == 0) depth += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
    if (depth > 8) fail(damaged);
  }
  TensorFile file;
  const Stream stream = Stream::create(Device::cpu(), {.threads = 1});  // Its memory goes with the last tensor.
  uint64_t room = std::min<uint64_t>(bytes.size(), limits::tensor_bytes);
  const json header = json::parse(description);
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") {
      file.tensors[name] = read_tensor(name, entry, bytes.substr(header_size), stream, room);
    } else if (!entry.is_null()) {
      entry.get_to(file.metadata);
    }
  }
  if (file.metadata.contains(weights_checksum_key) &&
      file.metadata[weights_checksum_key] != checksum_of(file.tensors)) {
    fail(
        "it is damaged: its checksum does not match. Copy it again. If you have changed its tensors on purpose, save "
        "them "
        "without the metadata key ",
        weights_checksum_key, ".");
  }
  return file;
} catch (const json::exception&) {
  fail(damaged);
}

TensorFile read_safetensors(const Path& path) {
  const MappedFile file(path);
  return naming_file(path, [&] { return decode_safetensors(file.bytes()); });
}

void write_safetensors(const Path& path, const TensorFile& file) {
  json header = json::object();
  if (!file.metadata.empty()) header["__metadata__"] = file.metadata;
  if (file.metadata.contains(weights_checksum_key))
    header["__metadata__"][weights_checksum_key] = checksum_of(file.tensors);
  std::vector<Tensor> dense;
  std::vector<std::string_view> pieces(2);
  size_t end = 0;
  // Wider types come first, so that every tensor is aligned for readers that map the file.
  for (const int element : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : file.tensors) {
      if (size_of(tensor.dtype()) != element) continue;
      dense.push_back(dense_on_host(tensor));
      const size_t size = tensor.numel() * element;
      pieces.emplace_back(static_cast<const char*>(dense.back().read_bytes()), size);
      header[name] = {{"dtype", type_names.at(static_cast<size_t>(tensor.dtype()))},
                      {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
                      {"data_offsets", {end, end + size}}};
      end += size;
    }
  }
  std::string description = header.dump(-1, ' ', false, json::error_handler_t::replace);
  description.resize(round_up<size_t>(description.size(), 8), ' ');
  const uint64_t header_size = description.size();
  pieces[0] = {reinterpret_cast<const char*>(&header_size), sizeof(header_size)};
  pieces[1] = description;
  write_file(path, pieces);
}

}  // namespace kinet
