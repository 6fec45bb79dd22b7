// TensorFlow's record framing around its Event message. The few fields in use are not worth a protobuf library.
#include <fmt/format.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/train/run/tensorboard.h>

#include <bit>
#include <chrono>

namespace kinet {
namespace {

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Number>
std::string bytes_of(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string masked_crc32c(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78;
  }
  return bytes_of<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8);
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string integer_field(int number, uint64_t value) { return varint(number << 3) + varint(value); }
std::string double_field(int number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
std::string float_field(int number, float value) { return varint(number << 3 | 5) + bytes_of(value); }
std::string bytes_field(int number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

// Field numbers of event.proto and summary.proto.
enum EventField { wall_time = 1, event_step = 2, file_version = 3, summary = 5, restart_log = 7 };
enum ValueField { value_tag = 1, simple_value = 2, value_image = 4 };

std::string summary_value(const std::string& tag, const std::string& content) {
  return bytes_field(1, bytes_field(value_tag, tag) + content);
}

}  // namespace

// TensorBoard reads a folder's files in the order of their names.
EventFile::EventFile(const Path& folder, int64_t first_step)
    : file_(folder / fmt::format("events.out.tfevents.{:.6f}.kinet", seconds_since_1970())) {
  add_event(0, bytes_field(file_version, "brain.Event:2"));
  add_event(first_step, bytes_field(restart_log, integer_field(1, 1)));
}

void EventFile::add_event(int64_t step, const std::string& content) {
  const std::string event = double_field(wall_time, seconds_since_1970()) + integer_field(event_step, step) + content;
  const std::string length = bytes_of<uint64_t>(event.size());
  file_.write(length + masked_crc32c(length) + event + masked_crc32c(event));
}

void EventFile::add_scalars(int64_t step, const std::vector<std::pair<std::string, double>>& values) {
  std::string all;
  for (const auto& [tag, value] : values)
    all += summary_value(tag, float_field(simple_value, static_cast<float>(value)));
  add_event(step, bytes_field(summary, all));
}

void EventFile::add_image(int64_t step, const std::string& tag, const Image& image) {
  const std::string fields = integer_field(1, image.size().height) + integer_field(2, image.size().width) +
                             integer_field(3, 3) + bytes_field(4, encode_image(image, ImageFormat::jpeg));
  add_event(step, bytes_field(summary, summary_value(tag, bytes_field(value_image, fields))));
}

}  // namespace kinet
