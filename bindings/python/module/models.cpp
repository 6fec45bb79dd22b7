#include <kinet/bindings/python/module/module.h>
#include <kinet/core/precision.h>
#include <unistd.h>

#include <kinet/models/catalogue.h>
#include <algorithm>
#include <chrono>

namespace kinet::python {
namespace {

/// Says yes at most twenty times a second. Taking the GIL may cost milliseconds while other threads want it.
class Throttle {
 public:
  bool is_due() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ < std::chrono::milliseconds(50)) return false;
    last_ = now;
    return true;
  }

 private:
  std::chrono::steady_clock::time_point last_;
};

struct CommonOptions {
  std::string device;
  int threads;
  std::string precision;
  ModelSettings settings;
  bool graphs;
  Notice notice;
  std::optional<std::function<void(double)>> progress;

  template <class Options>
  Options fill(Options options) const {
    options.device = parse_device(device);
    options.threads = threads;
    options.precision = choose_precision(precision, options.device, Precision::fp16);
    options.widen_on_overflow = true;
    options.settings = settings;
    options.graphs = graphs;
    options.notice = notice;
    if (progress) {
      options.progress = [report = *progress, throttle = Throttle()](double done) mutable {
        if (done == 1 || throttle.is_due()) report(done);
      };
    }
    // Python handles signals in its main thread alone. What a handler raises passes through the library.
    options.should_stop = [throttle = Throttle()]() mutable {
      if (!throttle.is_due() || gettid() != getpid()) return false;
      const nb::gil_scoped_acquire locked;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return false;
    };
    return options;
  }
};

using Images = std::vector<const ArrayImage*>;
using TrackTuple = std::tuple<int, int, float, std::array<float, 4>, bool>;

std::vector<ImagePair> pairs_of(const Images& first, const Images& last) {
  std::vector<ImagePair> pairs(first.size());
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {first[i]->view, last.at(i)->view};
  return pairs;
}

template <class Array>
auto views_of(const std::vector<const Array*>& arrays) {
  std::vector<decltype(Array::view)> views(arrays.size());
  std::transform(arrays.begin(), arrays.end(), views.begin(), [](const Array* array) { return array->view; });
  return views;
}

std::vector<Track> tracks_from(const std::vector<TrackTuple>& tuples) {
  std::vector<Track> tracks;
  tracks.reserve(tuples.size());
  for (const auto& [id, category, score, box, coasting] : tuples)
    tracks.push_back({id, category, score, {box[0], box[1], box[2], box[3]}, coasting});
  return tracks;
}

template <class Task>
nb::class_<Task> add_task(nb::module_& module, const char* name) {
  return nb::class_<Task>(module, name)
      .def_prop_ro("settings", &Task::settings)
      .def(
          "prepare",
          [](Task& model, int width, int height) {
            model.prepare({width, height});
          },
          Unlocked());
}

void add_interpolators(nb::module_& module) {
  add_task<Interpolator>(module, "Interpolator")
      .def_static(
          "create",
          [](const SharedWeights& weights, const CommonOptions& common, double scale, bool choose_scale,
             bool keep_still) {
            return Interpolator(weights, common.fill(InterpolatorOptions{
                                             .scale = scale, .choose_scale = choose_scale, .keep_still = keep_still}));
          },
          Unlocked())
      .def(
          "run",
          [](const Interpolator& model, const Images& first, const Images& last, float time, const Images& out) {
            if (first.size() == 1) return model.interpolate(first[0]->view, last.at(0)->view, time, out.at(0)->view);
            model.interpolate_batch(pairs_of(first, last), time, views_of(out));
          },
          Unlocked());
  nb::class_<VideoInterpolator>(module, "VideoInterpolator")
      .def_static(
          "create",
          [](const SharedWeights& weights, const CommonOptions& common, double input_fps, std::optional<double> factor,
             std::optional<double> fps, double slow, bool drop_duplicates, std::optional<float> scene_threshold,
             bool plain, bool straight, double scale, double max_scale) {
            return VideoInterpolator(weights,
                                     {input_fps, factor, fps, slow, drop_duplicates, scene_threshold, plain, straight},
                                     common.fill(InterpolatorOptions{.scale = scale, .max_scale = max_scale}));
          },
          Unlocked())
      .def_prop_ro("cuts", &VideoInterpolator::cuts)
      .def(
          "push",
          [](VideoInterpolator& video, const ArrayImage& frame, std::optional<double> time) {
            video.push(frame.view, time);
          },
          Unlocked())
      .def("finish", &VideoInterpolator::finish)
      .def("ready", &VideoInterpolator::ready, Unlocked())
      .def(
          "pull", [](VideoInterpolator& video, const ArrayImage& out) { return video.pull(out.view).value(); },
          Unlocked())
      .def("reset", &VideoInterpolator::reset);
}

void add_flow_estimator(nb::module_& module) {
  add_task<FlowEstimator>(module, "FlowEstimator")
      .def_static(
          "create",
          [](const SharedWeights& weights, const CommonOptions& common, bool warm_start, double scale,
             bool choose_scale, double max_scale) {
            return FlowEstimator(
                weights,
                common.fill(FlowEstimatorOptions{
                    .warm_start = warm_start, .scale = scale, .choose_scale = choose_scale, .max_scale = max_scale}));
          },
          Unlocked())
      .def(
          "run",
          [](FlowEstimator& model, const Images& first, const Images& last, const std::vector<const ArrayFlow*>& out) {
            if (first.size() == 1) return model.estimate(first[0]->view, last.at(0)->view, out.at(0)->view);
            model.estimate_batch(pairs_of(first, last), views_of(out));
          },
          Unlocked())
      .def(
          "next",
          [](FlowEstimator& model, const ArrayImage& frame, const ArrayFlow& out) {
            return model.next(frame.view, out.view);
          },
          Unlocked())
      .def("reset", &FlowEstimator::reset);
}

void add_tracker(nb::module_& module) {
  add_task<Tracker>(module, "Tracker")
      .def_static(
          "create",
          [](const SharedWeights& weights, const CommonOptions& common) {
            return Tracker(weights, common.fill(TrackerOptions{}));
          },
          Unlocked())
      .def_prop_ro("class_names", &Tracker::class_names)
      .def(
          "next",
          [](Tracker& model, const ArrayImage& frame, const std::optional<std::vector<TrackTuple>>& detections) {
            std::vector<TrackTuple> found;
            for (const auto& [id, category, score, box, coasting] :
                 detections ? model.next(frame.view, tracks_from(*detections)) : model.next(frame.view))
              found.emplace_back(id, category, score, std::array{box.left, box.top, box.right, box.bottom}, coasting);
            return found;
          },
          Unlocked())
      .def("reset", &Tracker::reset);
  module.def("draw_tracks", [](const ArrayImage& frame, const std::vector<TrackTuple>& tracks) {
    return picture_to_numpy(unlocked([&] { return draw_tracks(copy_of(frame.view), tracks_from(tracks)); }));
  });
}

}  // namespace

void add_models(nb::module_& module) {
  nb::class_<SharedWeights>(module, "Weights")
      .def_static(
          "open", [](const std::filesystem::path& path) { return SharedWeights(path); }, Unlocked())
      .def_static("decode",
                  [](const nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>& bytes) {
                    return unlocked([&] { return SharedWeights::from_memory(bytes.data(), bytes.size()); });
                  })
      .def_prop_ro("model_name", &SharedWeights::model_name);
  nb::class_<CommonOptions>(module, "Options")
      .def(nb::init<std::string, int, std::string, ModelSettings, bool, Notice,
                    std::optional<std::function<void(double)>>>());
  module.def("model_names", [] {
    std::vector<std::string> names;
    for (const ModelInfo& info : models()) names.push_back(info.name);
    return names;
  });
  module.def("bundled_weights", bundled_weights_in);
  module.def(
      "best_device", [] { return text(best_device()); }, Unlocked());
  add_interpolators(module);
  add_flow_estimator(module);
  add_tracker(module);
}

}  // namespace kinet::python
