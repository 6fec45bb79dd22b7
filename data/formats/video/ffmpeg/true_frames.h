#pragma once

#include <kinet/data/formats/video/ffmpeg/cadence.h>

namespace kinet::libav {

/// A decoder's frames with interlacing, telecine and pulldown undone, by FFmpeg's filters. A broadcast or a disc may
/// mix these, so each second is judged anew. Frames that have no sign of them pass straight through.
class TrueFrames {
 public:
  /// `decoder` has been made from the other two, and has not been read yet.
  TrueFrames(Decoder& decoder, const Path& path, const VideoDecoding& decoding);

  /// Its frame is null at the end.
  TimedFrame read();
  /// That of the first frames that move.
  Ratio rate() const { return first_rate_; }

 private:
  using Run = std::span<const TimedFrame>;
  using Setup = std::tuple<Cadence, int, int, int>;

  bool is_marked(Run run) const;
  void survey();
  void restore_run();
  Ratio rate_of(const Cadence& cadence, Run run) const;
  std::string filters_for(const Cadence& cadence, const AVFrame& model) const;
  void announce(Cadence::Kind kind);
  void collect();
  void flush();

  Decoder& decoder_;
  Path path_;
  VideoDecoding decoding_;
  bool watches_ = false;
  std::optional<Cadence> cadence_;  // The last that could be told.
  Ratio first_rate_;
  std::set<Cadence::Kind> announced_;
  std::vector<TimedFrame> waiting_;

  std::optional<Filters> filters_;
  Setup setup_;
  Ratio rate_;                         // Of what they give.
  int64_t count_ = 0;                  // Of the frames that they have taken.
  std::map<int64_t, Moment> moments_;  // By that count.
  int64_t last_number_ = -1;
  std::optional<Moment> last_;
  std::deque<TimedFrame> ready_;
};

}  // namespace kinet::libav
