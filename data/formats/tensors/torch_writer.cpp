#include <kinet/data/files/checksum.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/data/formats/tensors/torch_checkpoint.h>

#include <array>

namespace kinet::torch {
namespace {

// In the order of `DType`. PyTorch has no storage class for uint16.
constexpr std::array storage_names{"Float", "Half", "BFloat16", "Double", "Byte", "",
                                   "Int",   "Long", "Char",     "Short",  "Bool"};

std::string little_endian(uint64_t value, int bytes) {
  return {reinterpret_cast<const char*>(&value), static_cast<size_t>(bytes)};
}

// The opcodes of pickle's protocol 2.
std::string pickled(const std::string& word) { return "X" + little_endian(word.size(), 4) + word; }
std::string pickled(int64_t number) { return "J" + little_endian(number, 4); }
std::string pickled(const Shape& sizes) {
  std::string tuple = "(";
  for (const int64_t size : sizes) tuple += pickled(size);
  return tuple + "t";
}

std::string pickled(const Tensor& tensor, const std::string& key) {
  const std::string storage =
      text("(", pickled("storage"), "ctorch\n", storage_names.at(static_cast<size_t>(tensor.dtype())), "Storage\n",
           pickled(key), pickled("cpu"), pickled(tensor.numel()), "tQ");
  return text("ctorch._utils\n_rebuild_tensor_v2\n(", storage, pickled(int64_t{0}), pickled(tensor.shape()),
              pickled(tensor.layout().strides), "\x89", "ccollections\nOrderedDict\n)RtR");
}

/// A zip archive without compression.
class Archive {
 public:
  void add(const std::string& name, std::string_view bytes) {
    const std::string path = "archive/" + name;
    const std::string size = little_endian(bytes.size(), 4);
    // The version, no flags, method or time, and the first day of 1980.
    const std::string fields = text(little_endian(20, 8), little_endian(33, 2), little_endian(checksum(bytes), 4), size,
                                    size, little_endian(path.size(), 2));
    directory_ += text("PK\x01\x02", little_endian(20, 2), fields, std::string(12, '\0'),
                       little_endian(members_.size(), 4), path);
    // As in PyTorch, an extra field aligns the bytes, so that they can be mapped as tensors.
    const size_t padding = (64 - (members_.size() + 34 + path.size()) % 64) % 64;
    members_.append(text("PK\x03\x04", fields, little_endian(4 + padding, 2), path, "FB", little_endian(padding, 2)))
        .append(padding, 'Z')
        .append(bytes);
    ++count_;
  }

  void write(const Path& path) const {
    if (count_ >= UINT16_MAX || members_.size() >= INT32_MAX)
      fail("cannot write ", path.string(), ": it would be over 2 GB or 65,000 tensors. End the name in .safetensors.");
    const std::string count = little_endian(count_, 2);
    write_file(path, {members_, directory_,
                      text("PK\x05\x06", little_endian(0, 4), count, count, little_endian(directory_.size(), 4),
                           little_endian(members_.size(), 6))});
  }

 private:
  std::string members_, directory_;
  int count_ = 0;
};

}  // namespace

void write_checkpoint(const Path& path, const TensorFile& file, Wrapping wrapping) {
  Archive archive;
  std::string state = "}";
  int key = 0;
  for (const auto& [name, given] : file.tensors) {
    if (given.dtype() == DType::uint16)
      fail("cannot write ", path.string(), ": ", name, " is of type uint16. End the name in .safetensors.");
    const Tensor tensor = given.copy_to(Device::cpu());
    archive.add(text("data/", key), {static_cast<const char*>(tensor.read_bytes()),
                                     static_cast<size_t>(tensor.numel() * size_of(tensor.dtype()))});
    state += pickled(name) + pickled(tensor, text(key++)) + "s";
  }
  if (wrapping == Wrapping::checkpoint) {
    // The pickle's memo lets "model" be the same dictionary. Lightning does not migrate a file of this version.
    state = text("}", pickled("state_dict"), state, "q\x01s", pickled("model"), "h\x01s", pickled("epoch"),
                 pickled(int64_t{0}), "s", pickled("pytorch-lightning_version"), pickled("2.0.0"), "s");
    for (const auto& [name, value] : file.metadata) {
      if (name.starts_with("kinet.") && name != weights_checksum_key) state += pickled(name) + pickled(value) + "s";
    }
  }
  archive.add("data.pkl", text("\x80\x02", state, "."));
  archive.add("version", "3\n");
  archive.write(path);
}

}  // namespace kinet::torch
