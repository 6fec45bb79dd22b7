#include <kinet/data/formats/video/ffmpeg/journal.h>

#include <fstream>

namespace kinet::libav {
namespace {

// A packet is a head and its bytes. Each piece of its side data follows in the same way, with its type as `flags`.
struct PacketHead {
  int64_t pts, dts, duration, flags, bytes, sides;
};

void read_packets(const Path& path, uint64_t bytes, const std::function<void(AVPacket&)>& take) {
  std::ifstream in(path, std::ios::binary);
  const auto require = [&](bool sound) {
    if (!sound) fail(path.string(), " is damaged. Delete its folder, and start the job again.");
  };
  const auto read = [&](void* to, int64_t count) {
    require(to != nullptr && in.read(static_cast<char*>(to), count).good());
  };
  const auto read_head = [&] {
    PacketHead head{};
    read(&head, sizeof(head));
    require(head.bytes >= 0 && head.bytes <= std::min<int64_t>(static_cast<int64_t>(bytes), INT32_MAX));
    return head;
  };
  while (bytes > 0 && static_cast<uint64_t>(in.tellg()) != bytes) {
    const PacketHead head = read_head();
    const Owned<AVPacket> packet = own(av_packet_alloc());
    require(av_new_packet(packet.get(), static_cast<int>(head.bytes)) >= 0);
    read(packet->data, head.bytes);
    packet->pts = head.pts;
    packet->dts = head.dts;
    packet->duration = head.duration;
    packet->flags = static_cast<int>(head.flags);
    for (int64_t i = 0; i < head.sides; ++i) {
      const PacketHead side = read_head();
      read(av_packet_new_side_data(packet.get(), static_cast<AVPacketSideDataType>(side.flags), side.bytes),
           side.bytes);
    }
    take(*packet);
  }
}

}  // namespace

Journal::Journal(const Path& folder, const std::function<void(AVPacket&)>& replay)
    : path_(folder / "packets"), progress_(folder), committed_(progress_.recover_all(path_)), bytes_(committed_.end) {
  read_packets(path_, bytes_, replay);
  file_.emplace(path_, bytes_);
}

void Journal::add(const AVPacket& packet) {
  const auto write = [&](const PacketHead& head, const uint8_t* data) {
    file_->write({reinterpret_cast<const char*>(&head), sizeof(head)});
    file_->write({reinterpret_cast<const char*>(data), static_cast<size_t>(head.bytes)});
    bytes_ += sizeof(head) + head.bytes;
  };
  write({packet.pts, packet.dts, packet.duration, packet.flags, packet.size, packet.side_data_elems}, packet.data);
  for (const AVPacketSideData& side : std::span(packet.side_data, packet.side_data_elems))
    write({.flags = side.type, .bytes = static_cast<int64_t>(side.size)}, side.data);
}

void Journal::commit(int64_t frames) {
  file_->sync();
  progress_.commit(path_, committed_ = {frames, committed_.end, bytes_});
}

}  // namespace kinet::libav
