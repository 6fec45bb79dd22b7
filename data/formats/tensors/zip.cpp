#include <kinet/data/files/checksum.h>
#include <kinet/data/formats/tensors/zip.h>

#include <algorithm>
#include <climits>

#define ZLIB_CONST
#include <zlib.h>

namespace kinet::torch {
namespace {

// The central directory.
Bytes find_directory(const Bytes& whole) {
  const size_t tail = whole.rest.size() - std::min<size_t>(whole.rest.size(), 65557);
  const size_t found = whole.rest.substr(tail).rfind("PK\x05\x06");
  if (found == std::string_view::npos) truncated();
  const size_t end = tail + found;
  const bool wide = end >= 20 && whole.rest.substr(end - 20, 4) == "PK\x06\x07";
  Bytes record = wide ? whole.from(whole.from(end - 12).number(8)).from(40) : whole.from(end + 12);
  const uint64_t size = record.number(wide ? 8 : 4);
  const uint64_t offset = record.number(wide ? 8 : 4);
  if (!wide) record.take(2);
  return {whole.from(offset).take(size)};
}

void widen(Zip::Member& member, Bytes extras) {
  while (extras.rest.size() >= 4) {
    const uint64_t kind = extras.number(2);
    Bytes field{extras.take(extras.number(2))};
    for (uint64_t* value : {&member.size, &member.stored_size, &member.offset}) {
      if (kind == 1 && *value == UINT32_MAX) *value = field.number(8);
    }
  }
}

std::string unpack(std::string_view stored, uint64_t size) {
  std::string out(size, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(stored.data()),
                  .next_out = reinterpret_cast<Bytef*>(out.data())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {  // zlib counts in 32 bits.
    stream.avail_in = static_cast<uInt>(std::min<uint64_t>(stored.size() - stream.total_in, INT_MAX));
    stream.avail_out = static_cast<uInt>(std::min<uint64_t>(size - stream.total_out, INT_MAX));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END || stream.total_out != size) damaged("a compressed member does not unpack");
  return out;
}

}  // namespace

Zip::Zip(std::string_view bytes, uint64_t room) : whole_{bytes}, room_(room) {
  for (Bytes directory = find_directory(whole_); !directory.rest.empty();) {
    const Bytes entry{directory.take(46)};
    if (!entry.rest.starts_with("PK\x01\x02")) damaged("its zip directory is not where it should be");
    const auto field = [&](int offset, int width) { return entry.from(offset).number(width); };
    Member member{field(10, 2), field(16, 4), field(20, 4), field(24, 4), field(42, 4)};
    const std::string_view name = directory.take(field(28, 2));
    widen(member, {directory.take(field(30, 2))});
    directory.take(field(32, 2));
    members_[name] = member;
  }
}

std::string_view Zip::read(const std::string& name) {
  if (const auto done = checked_.find(name); done != checked_.end()) return done->second;
  const auto found = members_.find(name);
  if (found == members_.end()) damaged("it lacks its member ", name.substr(0, 100));
  const Member& member = found->second;
  Bytes local = whole_.from(member.offset);
  if (!local.take(26).starts_with("PK\x03\x04"))
    damaged("the header of ", name.substr(0, 100), " is not where it should be");
  const uint64_t name_length = local.number(2);
  local.take(name_length + local.number(2));
  std::string_view content = local.take(member.stored_size);

  if (member.method != 0 && member.method != Z_DEFLATED)
    fail("it was zipped again by an unusual method. Zip it with deflate, or without compression.");
  const uint64_t cost = std::max(member.size, member.stored_size);
  if (cost > room_) fail("it unpacks to over the limit of 100 times its size, or 64 GB. Zip it without compression.");
  room_ -= cost;
  if (member.method != 0) content = unpacked_[name] = unpack(content, member.size);
  if (member.checksum != 0 && member.checksum != checksum(content)) {
    damaged("the checksum of ", name.substr(0, 100), " is wrong");
  }
  return checked_[name] = content;
}

}  // namespace kinet::torch
