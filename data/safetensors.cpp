#include <kinet/core/error.h>
#include <kinet/data/safetensors.h>

#include <array>
#include <bit>
#include <nlohmann/json.hpp>

namespace kinet {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "kinet's files are read and written as they lie in memory");

// In the order of `DType`.
constexpr std::array type_names{"F32", "F16", "BF16", "F64", "U8", "U16", "I32", "I64"};

constexpr const char* truncated = "the file is truncated. Copy or download it again.";

[[noreturn]] void refuse_other_format(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty. Copy or download it again.");
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02")) {
    fail("it is a PyTorch checkpoint. Save its state_dict with safetensors.torch.save_file, and give that file.");
  }
  if (bytes.starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer. Run `git lfs pull` to get the file.");
  if (bytes.starts_with('<')) fail("it is an HTML page, so the download failed. Download it again.");
  fail("it is not a safetensors file. Give one, such as the weights.safetensors of a run.");
}

Tensor read_tensor(const std::string& name, const json& entry, std::string_view data) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* known = std::find(type_names.begin(), type_names.end(), type_name);
  if (known == type_names.end()) fail(name, " is of type ", type_name, ". Save it as one of ", join(type_names), ".");
  const auto dtype = static_cast<DType>(known - type_names.begin());

  Shape shape;
  for (const json& size : entry.at("shape")) shape.push_back(size.get<int64_t>());
  const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  if (end > data.size()) fail(truncated);
  const uint64_t element = size_of(dtype);
  if (begin > end || (end - begin) % element != 0 || (end - begin) / element != static_cast<uint64_t>(shape.numel())) {
    fail("the bytes of ", name, " do not match its shape ", shape, ". Save the file again.");
  }
  return Tensor::from_bytes(data.data() + begin, shape, dtype);
}

TensorFile parse(std::string_view bytes) try {
  uint64_t header_size = 0;
  if (bytes.size() <= sizeof(header_size) || bytes[sizeof(header_size)] != '{') refuse_other_format(bytes);
  std::memcpy(&header_size, bytes.data(), sizeof(header_size));
  bytes.remove_prefix(sizeof(header_size));
  if (header_size > bytes.size()) fail(truncated);

  TensorFile file;
  const json header = json::parse(bytes.substr(0, header_size));
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") {
      file.tensors[name] = read_tensor(name, entry, bytes.substr(header_size));
    } else if (!entry.is_null()) {
      entry.get_to(file.metadata);
    }
  }
  return file;
} catch (const json::exception&) {
  fail("its safetensors header is damaged. Copy or download it again.");
}

}  // namespace

TensorFile read_safetensors(const Path& path) {
  const std::string bytes = read_file(path);
  try {
    return parse(bytes);
  } catch (const Error& error) {
    fail("cannot read ", path.string(), ": ", error.what());
  }
}

void write_safetensors(const Path& path, const TensorFile& file) {
  json header = json::object();
  if (!file.metadata.empty()) header["__metadata__"] = file.metadata;
  std::vector<Tensor> dense;
  std::vector<std::string_view> pieces(2);
  size_t end = 0;
  // Wider types come first, so that every tensor is aligned for readers that map the file.
  for (const int element : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : file.tensors) {
      if (size_of(tensor.dtype()) != element) continue;
      const bool ready = !tensor.device().is_cuda() && tensor.layout().is_dense();
      dense.push_back(ready ? tensor : tensor.copy_to(Device::cpu()));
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
