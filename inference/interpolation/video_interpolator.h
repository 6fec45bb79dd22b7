#pragma once

#include <kinet/inference/interpolation/interpolator.h>

namespace kinet {

/// By how much two frames must differ to count as a scene cut, unless an option says otherwise.
constexpr float default_scene_threshold = 0.3F;

/// Which frames a `VideoInterpolator` gives. The flags of `infer` have the same meanings.
struct VideoOptions {
  double input_fps = 0;  ///< The input's usual rate. It must be set.
  /// So many frames for each of the input's. Without this, `fps` and `slow`, it is 2.
  std::optional<double> factor = {};
  std::optional<double> fps = {};  ///< An even rate, in place of a factor.
  double slow = 1;                 ///< The output takes so many times as long.
  bool drop_duplicates = false;    ///< A drawing that is held for up to four frames moves through all of them.
  /// A frame is repeated across a scene cut. This is how much two frames must differ to count as one, if any do.
  std::optional<float> scene_threshold = default_scene_threshold;
  /// Without this, motion is cubic, `keep_still` is on, and so is `choose_scale` unless another scale than 1 is given.
  bool plain = false;
  /// Each new frame is made from its two neighbours alone, as with `plain`. The output then lags by one frame less.
  bool straight = false;
};

/// Changes the rate of a video that comes a frame at a time. After each `push`, and after `finish`, call `pull` until
/// it gives nothing. One thread at a time may use an instance.
class KINET_API VideoInterpolator {
 public:
  VideoInterpolator(const std::filesystem::path& weights, const VideoOptions& video,
                    const InterpolatorOptions& options = {});
  VideoInterpolator(const Weights& weights, const VideoOptions& video, const InterpolatorOptions& options = {});
  VideoInterpolator(VideoInterpolator&& other) noexcept;
  VideoInterpolator& operator=(VideoInterpolator&& other) noexcept;
  ~VideoInterpolator();

  const std::string& model_name() const;
  MemoryPool::Usage memory() const;
  /// The scene cuts so far.
  int64_t cuts() const;

  /// Copies the next frame. All have one size, and all or none have alpha. Without a time, in seconds, it comes one
  /// period of `input_fps` after the frame before.
  void push(const ImageView& frame, std::optional<double> time = {});
  /// Says that the video has ended, so that `pull` gives its last frames.
  void finish();

  /// Whether `pull` has a frame to give.
  bool ready();
  /// Writes the output's next frame, and returns its time. Nothing if more input is needed, or all has been given. If
  /// it throws, the next call tries the same frame again, or after `NonFinite` goes on behind it.
  std::optional<double> pull(const MutableImageView& out);

  /// Drops the frames that it holds, and begins a new video.
  void reset();

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace kinet
