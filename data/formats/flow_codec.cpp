#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/flow_codec.h>
#include <kinet/data/formats/image_codec.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kinet {
namespace {

constexpr const char* truncated = "the file is truncated. Copy or write it again.";
constexpr float largest_known = 1e9F;
constexpr std::string_view npy_mark = "\x93NUMPY";

template <class T>
T read_value(std::string_view bytes, size_t offset) {
  if (bytes.size() < offset + sizeof(T)) fail(truncated);
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <class T>
std::string_view bytes_of(const T* values, size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

// Looks at the length before anything is allocated.
FlowField field_for(int64_t width, int64_t height, std::string_view samples, int64_t bytes_per_pixel) {
  if (width < 1 || height < 1) fail("its size is damaged. Write it again.");
  limits::require_image(width, height);
  if (std::ssize(samples) / bytes_per_pixel / width < height) fail(truncated);
  return FlowField({static_cast<int>(width), static_cast<int>(height)});
}

FlowField decode_flo(std::string_view bytes) {
  const auto size = read_value<Size>(bytes, 4);
  FlowField flow = field_for(size.width, size.height, bytes.substr(12), 8);
  std::memcpy(flow.vectors.data(), bytes.data() + 12, flow.vectors.size() * sizeof(float));
  return flow;
}

FlowField decode_pfm(std::string_view bytes) {
  const auto take_word = [&] {
    const size_t begin = bytes.find_first_not_of(" \t\r\n");
    const size_t end = bytes.find_first_of(" \t\n", begin);
    if (end == std::string_view::npos) fail(truncated);
    const std::string_view word = trim(bytes.substr(begin, end - begin));
    bytes.remove_prefix(end + 1);  // One byte only: the first sample may look like white space.
    return word;
  };
  if (take_word() != "PF") fail("it has one channel, so it is disparity or depth. Give a flow.");
  const int width = parse_number<int>(take_word()).value_or(0);
  const int height = parse_number<int>(take_word()).value_or(0);
  const double scale = parse_number<double>(take_word()).value_or(0);
  if (scale == 0) fail("its header is damaged. Write it again.");
  FlowField flow = field_for(width, height, bytes, 12);
  std::vector<std::array<float, 3>> row(width);
  for (int64_t y = 0; y < height; ++y) {
    auto* stored = reinterpret_cast<char*>(row.data());
    bytes.copy(stored, row.size() * 12, (height - 1 - y) * row.size() * 12);  // The bottom row comes first.
    for (size_t i = 0; scale > 0 && i < row.size() * 12; i += 4) std::reverse(stored + i, stored + i + 4);
    for (int64_t i = y * width; const auto& [right, down, unknown] : row) {
      flow.vectors[2 * i] = right;
      flow.vectors[2 * i + 1] = down;
      if (unknown > 0.5F) flow.forget(i);
      ++i;
    }
  }
  return flow;
}

// What follows 'key': in the header, up to one of `ends`.
std::string npy_entry(std::string_view header, const char* key, const char* ends) {
  const size_t begin = header.find_first_not_of(" ('", header.find(':', header.find(key)) + 1);
  if (header.find(key) == std::string_view::npos || begin == std::string_view::npos)
    fail("its header is damaged. Write it again.");
  return std::string(header.substr(begin, header.find_first_of(ends, begin) - begin));
}

FlowField decode_npy(std::string_view bytes) {
  const bool first_version = read_value<uint8_t>(bytes, 6) == 1;
  const size_t start = first_version ? 10 : 12;
  const size_t length = first_version ? read_value<uint16_t>(bytes, 8) : read_value<uint32_t>(bytes, 8);
  if (bytes.size() < start + length) fail(truncated);
  const std::string_view header = bytes.substr(start, length);
  const std::string_view samples = bytes.substr(start + length);
  const std::map<std::string, DType> types{{"<f2", DType::float16}, {"<f4", DType::float32}, {"<f8", DType::float64}};
  const std::string type = npy_entry(header, "descr", "'");
  if (!types.contains(type)) fail("it holds values of type '", type, "'. Save it as float32.");
  std::vector<int64_t> axes;
  for (const std::string& word : split(npy_entry(header, "shape", ")"), ',')) {
    if (!trim(word).empty()) axes.push_back(parse_number<int64_t>(trim(word)).value_or(0));
  }
  if (axes.size() == 4 && axes[0] == 1) axes.erase(axes.begin());
  if (axes.size() != 3 || (axes[2] != 2 && axes[0] != 2))
    fail("its shape is (", join(axes), "). Save it as (H, W, 2).");
  const bool planar = axes[2] != 2;
  FlowField flow =
      field_for(axes[planar ? 2 : 1], axes[planar ? 1 : 0], samples, 2 * static_cast<int64_t>(size_of(types.at(type))));
  const bool fortran = npy_entry(header, "fortran_order", ",}") == "True";
  Tensor values =
      Tensor::from_bytes(samples.data(), {axes[fortran ? 2 : 0], axes[1], axes[fortran ? 0 : 2]}, types.at(type));
  if (fortran) values = values.permute({2, 1, 0});
  (planar ? values.permute({1, 2, 0}) : values).copy_to_host(flow.vectors.data(), DType::float32);
  return flow;
}

FlowField decode_kitti(const Image& image) {
  if (image.bits() != 16 || image.channels() != 3) {
    fail("it is not a 16-bit RGB PNG, so it may be a picture of a flow. Give the flow itself.");
  }
  FlowField flow(image.size());
  for (int64_t i = 0; i < std::ssize(flow.valid); ++i) {
    for (const int c : {0, 1}) flow.vectors[2 * i + c] = static_cast<float>(image.level(3 * i + c) - 32768) / 64;
    if (image.level(3 * i + 2) == 0) flow.forget(i);
  }
  return flow;
}

FlowField decode(std::string_view bytes) {
  if (bytes.starts_with("PIEH")) return decode_flo(bytes);
  if (bytes.starts_with("PF") || bytes.starts_with("Pf")) return decode_pfm(bytes);
  if (bytes.starts_with(npy_mark)) return decode_npy(bytes);
  if (bytes.starts_with("\x89PNG")) return decode_kitti(decode_image(bytes));
  if (bytes.starts_with("\x89HDF")) fail("it is HDF5 (.flo5), which kinet does not read. Convert it to .flo.");
  fail(bytes.empty() ? truncated : "it is not a flow. Give a .flo, .pfm, .npy or KITTI .png file.");
}

std::vector<float> with_unknown_as(const FlowField& flow, float mark) {
  std::vector<float> vectors = flow.vectors;
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (flow.valid[i / 2] == 0) vectors[i] = mark;
  }
  return vectors;
}

void write_pfm(const Path& path, const FlowField& flow) {
  const auto [width, height] = flow.size;
  const std::vector<float> vectors = with_unknown_as(flow, NAN);
  std::vector<float> samples;
  for (int64_t y = height - 1; y >= 0; --y) {
    for (int64_t i = y * width; i < (y + 1) * width; ++i) {
      samples.insert(samples.end(), {vectors[2 * i], vectors[2 * i + 1], flow.valid[i] == 0 ? 1.0F : 0.0F});
    }
  }
  write_file(path, {"PF\n", std::to_string(width), " ", std::to_string(height), "\n-1\n",
                    bytes_of(samples.data(), samples.size())});
}

void write_npy(const Path& path, const FlowField& flow) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + std::to_string(flow.size.height) + ", " +
                       std::to_string(flow.size.width) + ", 2), }";
  header.resize(117, ' ');  // The samples then start at byte 128.
  const std::vector<float> vectors = with_unknown_as(flow, NAN);
  write_file(path,
             {npy_mark, std::string_view("\1\0\x76\0", 4), header, "\n", bytes_of(vectors.data(), vectors.size())});
}

int64_t write_kitti(const Path& path, const FlowField& flow) {
  Image image(flow.size, 3, 16);
  int64_t clamped = 0;
  for (int64_t i = 0; i < std::ssize(flow.valid); ++i) {
    if (flow.valid[i] == 0 || std::isnan(flow.vectors[2 * i]) || std::isnan(flow.vectors[2 * i + 1])) continue;
    for (const int c : {0, 1}) {
      const double level = std::nearbyint(flow.vectors[2 * i + c] * 64.0) + 32768;
      clamped += level < 0 || level > 65535 ? 1 : 0;
      image.set_level(3 * i + c, static_cast<int>(std::clamp(level, 0.0, 65535.0)));
    }
    image.set_level(3 * i + 2, 1);
  }
  write_image(path, image);
  return clamped;
}

}  // namespace

bool has_flow_extension(const Path& path) {
  const std::string extension = extension_of(path);
  return extension == ".flo" || extension == ".pfm" || extension == ".npy";
}

FlowField read_flow(const Path& path) {
  const std::string bytes = read_file(path);
  FlowField flow = naming_file(path, [&] { return decode(bytes); });
  forget_longer(flow, largest_known);
  return flow;
}

void forget_longer(FlowField& flow, float longest) {
  const auto is_longer = [longest](float value) { return !(std::abs(value) <= longest); };
  if (std::count_if(flow.vectors.begin(), flow.vectors.end(), is_longer) == 0) return;  // This pass is vectorised.
  for (int64_t i = 0; i < std::ssize(flow.vectors); ++i) {
    if (is_longer(flow.vectors[i])) flow.forget(i / 2);
  }
}

int64_t write_flow(const Path& path, const FlowField& flow) {
  const int64_t pixels = int64_t{flow.size.width} * flow.size.height;
  if (pixels < 1 || std::ssize(flow.valid) != pixels || std::ssize(flow.vectors) != 2 * pixels) {
    fail("cannot write ", path.string(), ": the flow's arrays do not fit its size, ", flow.size);
  }
  const std::string extension = extension_of(path);
  if (extension == ".png") return write_kitti(path, flow);
  if (extension == ".flo") {
    const std::vector<float> vectors = with_unknown_as(flow, 10 * largest_known);
    write_file(path, {"PIEH", bytes_of(&flow.size, 1), bytes_of(vectors.data(), vectors.size())});
  } else if (extension == ".pfm") {
    write_pfm(path, flow);
  } else if (extension == ".npy") {
    write_npy(path, flow);
  } else {
    fail<UsageError>("cannot write a flow to ", path.string(), ". End the name in .flo, .pfm, .npy or .png.");
  }
  return 0;
}

}  // namespace kinet
