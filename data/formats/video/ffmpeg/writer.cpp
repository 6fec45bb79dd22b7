#include <kinet/core/base/option.h>
#include <kinet/data/files/job_folder.h>
#include <kinet/data/formats/video/containers.h>
#include <kinet/data/formats/video/ffmpeg/encoder.h>
#include <kinet/data/formats/video/ffmpeg/metadata.h>
#include <kinet/data/formats/video/ffmpeg/side_streams.h>

#include <bit>
#include <fstream>

namespace kinet::libav {
namespace {

// The encoder starts anew after these frames, whether or not the job is ever stopped, so that a resumed job gives the
// same bits. Each costs a key frame, which encoders place about every 250 frames anyway.
bool ends_a_part(int64_t frames) {
  return frames >= 32 && (frames % 256 == 0 || std::has_single_bit(static_cast<uint64_t>(frames)));
}

template <class Work>
auto naming_output(const Path& name, const Work& work) try {
  return work();
} catch (const Error& error) {
  fail("cannot write ", name.string(), ": ", error.what(), " Check the disk, or try another ",
       option_or("codec", "codec"), " or container.");
}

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

/// A job's encoded frames, in its folder. A container that was cut off cannot be continued, so a resumed job writes a
/// new one, and starts it from these.
class ResumeLog {
 public:
  /// Gives `replay` each packet that was committed earlier.
  ResumeLog(const Path& folder, const std::function<void(AVPacket&)>& replay)
      : path_(folder / "packets"), progress_(folder), committed_(progress_.recover_all(path_)), bytes_(committed_.end) {
    read_packets(path_, bytes_, replay);
    file_.emplace(path_, bytes_);
  }

  int64_t committed_frames() const { return committed_.results; }

  void add(const AVPacket& packet) {
    write({packet.pts, packet.dts, packet.duration, packet.flags, packet.size, packet.side_data_elems}, packet.data);
    for (const AVPacketSideData& side : std::span(packet.side_data, packet.side_data_elems))
      write({.flags = side.type, .bytes = static_cast<int64_t>(side.size)}, side.data);
  }

  /// The packets so far hold so many frames, and need no later ones.
  void commit(int64_t frames) {
    file_->sync();
    progress_.commit(path_, committed_ = {frames, committed_.end, bytes_});
  }

 private:
  void write(const PacketHead& head, const uint8_t* data) {
    file_->write({reinterpret_cast<const char*>(&head), sizeof(head)});
    file_->write({reinterpret_cast<const char*>(data), static_cast<size_t>(head.bytes)});
    bytes_ += sizeof(head) + head.bytes;
  }

  Path path_;
  ProgressLog progress_;
  ProgressLog::Piece committed_;
  uint64_t bytes_;
  std::optional<OutputFile> file_;
};

class Writer final : public VideoWriter {
 public:
  Writer(const Path& name, const Path& place, const VideoFormat& format, const VideoEncoding& encoding)
      : name_(name),
        output_(name),
        encoder_(name, output_.container(), format, encoding),
        stream_(output_.add_stream()) {
    encoder_.describe_stream(stream_);
    if (output_.is_quicktime() && stream_.codecpar->codec_id == AV_CODEC_ID_HEVC)
      stream_.codecpar->codec_tag = MKTAG('h', 'v', 'c', '1');  // Apple's players know no other.
    if (!encoding.source.empty()) side_streams_.emplace(name, encoding, output_);
    set_plays(output_.file(), format.plays);
    output_.start(place);
    if (!encoding.job.empty() && encoder_.can_restart())
      resume_log_.emplace(encoding.job, [&](AVPacket& packet) { mux(packet); });
  }

  bool skip(Moment /*moment*/) override {
    return resume_log_ && frames_ < resume_log_->committed_frames() && ++frames_ > 0;
  }

  void write(const Tensor& planes, Moment moment) override {
    naming_output(name_, [&] {
      encoder_.write(planes, moment, store_);
      if (!ends_a_part(++frames_) || !encoder_.can_restart()) return;
      encoder_.flush(store_);
      if (resume_log_) resume_log_->commit(frames_);
    });
  }

  void finish() override {
    naming_output(name_, [&] {
      encoder_.flush(store_);
      if (side_streams_) side_streams_->finish();
      output_.finish();
    });
  }

  std::optional<Ratio> even_rate() const override { return encoder_.even_rate(); }

 private:
  void mux(AVPacket& packet) {
    if (packet.dts == AV_NOPTS_VALUE) packet.dts = std::min(next_decoding_, packet.pts);
    next_decoding_ = packet.dts + packet.duration;
    if (side_streams_) side_streams_->write_until(in_seconds(packet.pts, encoder_.time_base()));
    output_.write(packet, stream_, encoder_.time_base());
  }

  Path name_;
  Output output_;
  Encoder encoder_;
  AVStream& stream_;
  std::optional<SideStreams> side_streams_;
  std::optional<ResumeLog> resume_log_;
  int64_t frames_ = 0;
  int64_t next_decoding_ = INT64_MAX;
  Encoder::Take store_ = [this](AVPacket& packet) {
    if (resume_log_) resume_log_->add(packet);
    mux(packet);
  };
};

}  // namespace
}  // namespace kinet::libav

std::unique_ptr<kinet::VideoWriter> kinet::create_with_ffmpeg(const Path& name, const Path& place,
                                                              const VideoFormat& format,
                                                              const VideoEncoding& encoding) {
  return libav::naming_output(name, [&] { return std::make_unique<libav::Writer>(name, place, format, encoding); });
}
