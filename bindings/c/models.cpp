#include <kinet/bindings/c/pixels.h>
#include <kinet/kinet.h>

#include <atomic>

namespace kinet::c {
namespace {

template <class Options>
Options options_from(const kinet_options* pointer) {
  const kinet_options given = pointer != nullptr ? copy_in("options", pointer) : kinet_options{};
  Options options{
      .threads = given.threads, .graphs = given.no_graphs == 0, .widen_on_overflow = given.widen_on_overflow != 0};
  if (given.device != nullptr) options.device = parse_device(given.device);
  if (given.precision != nullptr) options.precision = parse_precision(given.precision);
  for (const char* const* word = given.settings; word != nullptr && *word != nullptr; word += 2) {
    if (word[1] == nullptr) fail<UsageError>("the setting ", *word, " has no value. Give names and values in turns.");
    options.settings[word[0]] = word[1];
  }
  if (given.notice != nullptr)
    options.notice = [given](const std::string& line) { given.notice(given.user, line.c_str()); };
  if (given.progress != nullptr) options.progress = [given](double done) { given.progress(given.user, done); };
  if (given.should_stop != nullptr) options.should_stop = [given] { return given.should_stop(given.user) != 0; };
  if constexpr (requires { options.scale; }) {
    options.scale = given.scale != 0 ? given.scale : 1;
    options.choose_scale = given.choose_scale != 0;
  }
  if constexpr (std::is_same_v<Options, InterpolatorOptions>) {
    options.keep_still = given.keep_still != 0;
  } else if constexpr (std::is_same_v<Options, FlowEstimatorOptions>) {
    options.warm_start = given.warm_start != 0;
  }
  return options;
}

VideoOptions video_options_from(const kinet_video_options& given) {
  VideoOptions video{.input_fps = given.input_fps,
                     .drop_duplicates = given.drop_duplicates != 0,
                     .plain = given.plain != 0,
                     .straight = given.straight != 0};
  if (given.factor != 0) video.factor = given.factor;
  if (given.fps != 0) video.fps = given.fps;
  if (given.slow != 0) video.slow = given.slow;
  if (given.scene_threshold != 0) video.scene_threshold = given.scene_threshold;
  if (given.no_scene_cuts != 0) video.scene_threshold.reset();
  return video;
}

std::vector<ImagePair> pairs_of(const kinet_image* first, const kinet_image* last, size_t count) {
  const std::vector<MutableImageView> from = views_of("first", first, count);
  const std::vector<MutableImageView> to = views_of("last", last, count);
  std::vector<ImagePair> pairs(count);
  for (size_t i = 0; i < count; ++i) pairs[i] = {from[i], to[i]};
  return pairs;
}

/// `*handle` is null unless `make`, which returns a new one, succeeds.
template <class Handle, class Make>
kinet_status create(const char* function, const char* name, Handle** handle, const Make& make) {
  return guarded(function, [&] {
    *required(name, handle) = nullptr;
    *handle = make();
  });
}

/// Calls `work` with the handle's object, unless another thread or a callback is using that.
template <class Handle, class Work>
kinet_status with(const char* function, Handle* handle, const Work& work) {
  return guarded(function, [&] {
    if (required("model", handle)->busy.test_and_set())
      fail<UsageError>("another call is using this model. Give each thread its own, made from the same weights.");
    const auto release = [](Handle* held) { held->busy.clear(); };
    const std::unique_ptr<Handle, decltype(release)> held(handle, release);
    work(handle->object);
  });
}

}  // namespace
}  // namespace kinet::c

using namespace kinet;
using namespace kinet::c;

struct kinet_weights {
  SharedWeights object;
};

struct kinet_interpolator {
  Interpolator object;
  std::atomic_flag busy;
};

struct kinet_flow_estimator {
  FlowEstimator object;
  std::atomic_flag busy;
};

struct kinet_tracker {
  Tracker object;
  std::atomic_flag busy;
  std::vector<std::string> class_names = object.class_names();
  std::vector<Track> tracks;
};

struct kinet_video {
  VideoInterpolator object;
  std::atomic_flag busy;
};

kinet_status kinet_weights_open(const char* path, kinet_weights** weights) {
  return create(__func__, "weights", weights, [&] { return new kinet_weights{SharedWeights(required("path", path))}; });
}

kinet_status kinet_weights_bundled(const char* model, kinet_weights** weights) {
  return create(__func__, "weights", weights,
                [&] { return new kinet_weights{SharedWeights(bundled_weights(required("model", model)))}; });
}

kinet_status kinet_weights_from_memory(const void* bytes, size_t count, kinet_weights** weights) {
  return create(__func__, "weights", weights,
                [&] { return new kinet_weights{SharedWeights::from_memory(required("bytes", bytes), count)}; });
}

const char* kinet_weights_model_name(const kinet_weights* weights) {
  return weights != nullptr ? weights->object.model_name().c_str() : nullptr;
}

void kinet_weights_free(kinet_weights* weights) { delete weights; }

kinet_status kinet_interpolator_create(const kinet_weights* weights, const kinet_options* options,
                                       kinet_interpolator** model) {
  return create(__func__, "model", model, [&] {
    return new kinet_interpolator{
        Interpolator(required("weights", weights)->object, options_from<InterpolatorOptions>(options))};
  });
}

void kinet_interpolator_free(kinet_interpolator* model) { delete model; }

kinet_status kinet_interpolator_prepare(kinet_interpolator* model, int32_t width, int32_t height) {
  return with(__func__, model, [&](Interpolator& object) { object.prepare({width, height}); });
}

kinet_status kinet_interpolate(kinet_interpolator* model, const kinet_image* first, const kinet_image* last, float time,
                               const kinet_image* out) {
  return with(__func__, model, [&](Interpolator& object) {
    object.interpolate(view_of("first", first), view_of("last", last), time, view_of("out", out));
  });
}

kinet_status kinet_interpolate_batch(kinet_interpolator* model, const kinet_image* first, const kinet_image* last,
                                     size_t count, float time, const kinet_image* out) {
  return with(__func__, model, [&](Interpolator& object) {
    object.interpolate_batch(pairs_of(first, last, count), time, views_of("out", out, count));
  });
}

kinet_status kinet_flow_estimator_create(const kinet_weights* weights, const kinet_options* options,
                                         kinet_flow_estimator** model) {
  return create(__func__, "model", model, [&] {
    return new kinet_flow_estimator{
        FlowEstimator(required("weights", weights)->object, options_from<FlowEstimatorOptions>(options))};
  });
}

void kinet_flow_estimator_free(kinet_flow_estimator* model) { delete model; }

kinet_status kinet_flow_estimator_prepare(kinet_flow_estimator* model, int32_t width, int32_t height) {
  return with(__func__, model, [&](FlowEstimator& object) { object.prepare({width, height}); });
}

kinet_status kinet_estimate_flow(kinet_flow_estimator* model, const kinet_image* first, const kinet_image* last,
                                 const kinet_flow* out) {
  return with(__func__, model, [&](FlowEstimator& object) {
    object.estimate(view_of("first", first), view_of("last", last), view_of("out", out));
  });
}

kinet_status kinet_estimate_flow_batch(kinet_flow_estimator* model, const kinet_image* first, const kinet_image* last,
                                       size_t count, const kinet_flow* out) {
  return with(__func__, model, [&](FlowEstimator& object) {
    object.estimate_batch(pairs_of(first, last, count), views_of("out", out, count));
  });
}

kinet_status kinet_flow_estimator_next(kinet_flow_estimator* model, const kinet_image* frame, const kinet_flow* out,
                                       int32_t* written) {
  return with(__func__, model, [&](FlowEstimator& object) {
    *required("written", written) = 0;
    *written = object.next(view_of("frame", frame), view_of("out", out)) ? 1 : 0;
  });
}

kinet_status kinet_flow_estimator_reset(kinet_flow_estimator* model) {
  return with(__func__, model, [](FlowEstimator& object) { object.reset(); });
}

kinet_status kinet_tracker_create(const kinet_weights* weights, const kinet_options* options, kinet_tracker** model) {
  return create(__func__, "model", model, [&] {
    return new kinet_tracker{Tracker(required("weights", weights)->object, options_from<TrackerOptions>(options))};
  });
}

void kinet_tracker_free(kinet_tracker* model) { delete model; }

kinet_status kinet_tracker_prepare(kinet_tracker* model, int32_t width, int32_t height) {
  return with(__func__, model, [&](Tracker& object) { object.prepare({width, height}); });
}

kinet_status kinet_tracker_next(kinet_tracker* model, const kinet_image* frame, size_t* count) {
  return with(__func__, model, [&](Tracker& object) {
    *required("count", count) = 0;
    *count = (model->tracks = object.next(view_of("frame", frame))).size();
  });
}

kinet_status kinet_tracker_next_with(kinet_tracker* model, const kinet_image* frame, const kinet_track* detections,
                                     size_t detection_count, size_t* count) {
  return with(__func__, model, [&](Tracker& object) {
    *required("count", count) = 0;
    std::vector<Track> given;
    for (const kinet_track& each : copy_in("detections", detections, detection_count))
      given.push_back({each.id, each.category, each.score, {each.left, each.top, each.right, each.bottom}});
    *count = (model->tracks = object.next(view_of("frame", frame), given)).size();
  });
}

kinet_status kinet_tracker_track(kinet_tracker* model, size_t index, kinet_track* track) {
  return with(__func__, model, [&](Tracker& /*object*/) {
    if (index >= model->tracks.size())
      fail<UsageError>("the last frame has ", model->tracks.size(), " tracks, so none has the index ", index, ".");
    const auto [id, category, score, box, coasting] = model->tracks[index];
    copy_out("track", {0, id, category, score, box.left, box.top, box.right, box.bottom, coasting ? 1 : 0}, track);
  });
}

const char* kinet_tracker_class_name(const kinet_tracker* model, int32_t category) {
  const bool named = model != nullptr && category >= 1 && category <= std::ssize(model->class_names);
  return named ? model->class_names[category - 1].c_str() : nullptr;
}

kinet_status kinet_tracker_reset(kinet_tracker* model) {
  return with(__func__, model, [&](Tracker& object) {
    object.reset();
    model->tracks.clear();
  });
}

kinet_status kinet_video_create(const kinet_weights* weights, const kinet_video_options* video_options,
                                const kinet_options* options, kinet_video** video) {
  return create(__func__, "video", video, [&] {
    return new kinet_video{VideoInterpolator(required("weights", weights)->object,
                                             video_options_from(copy_in("video_options", video_options)),
                                             options_from<InterpolatorOptions>(options))};
  });
}

void kinet_video_free(kinet_video* video) { delete video; }

kinet_status kinet_video_push(kinet_video* video, const kinet_image* frame, const double* time) {
  return with(__func__, video, [&](VideoInterpolator& object) {
    object.push(view_of("frame", frame), time != nullptr ? std::optional(*time) : std::nullopt);
  });
}

kinet_status kinet_video_finish(kinet_video* video) {
  return with(__func__, video, [](VideoInterpolator& object) { object.finish(); });
}

kinet_status kinet_video_pull(kinet_video* video, const kinet_image* out, double* time, int32_t* written) {
  return with(__func__, video, [&](VideoInterpolator& object) {
    *required("written", written) = 0;
    const std::optional<double> shown = object.pull(view_of("out", out));
    if (shown && time != nullptr) *time = *shown;
    *written = shown ? 1 : 0;
  });
}

kinet_status kinet_video_reset(kinet_video* video) {
  return with(__func__, video, [](VideoInterpolator& object) { object.reset(); });
}
