// The jobs of jobs.py through the C++ and the C interface: `jobs c++|c TASK WEIGHTS FOLDER PICTURE...`. Each does what
// `infer` does to those pictures, and writes its results into the folder.
#include <kinet/c_api.h>
#include <kinet/kinet.h>

#include <iostream>

namespace {

struct Job {
  std::string task, weights, folder;
  std::vector<std::string> pictures;
  int written = 0;

  std::string next_name(const char* extension) { return folder + "/" + std::to_string(written++) + extension; }
};

constexpr int threads = 2;

void interpolate_in_cpp(Job& job) {
  if (job.pictures.size() == 2) {
    const kinet::Interpolator model(job.weights, {.threads = threads, .choose_scale = true, .keep_still = true});
    return kinet::write_image(job.next_name(".png"), model.interpolate(kinet::read_image(job.pictures[0]),
                                                                       kinet::read_image(job.pictures[1]), 0.5F));
  }
  kinet::VideoInterpolator video(job.weights, {.input_fps = 25}, {.threads = threads});
  kinet::Image picture;
  const auto drain = [&] {
    while (video.pull(picture.view())) kinet::write_image(job.next_name(".png"), picture);
  };
  for (const std::string& name : job.pictures) {
    video.push(picture = kinet::read_image(name));
    drain();
  }
  video.finish();
  drain();
}

void run_in_cpp(Job& job) {
  if (job.task == "interpolation") return interpolate_in_cpp(job);
  if (job.task == "tracking") {
    kinet::Tracker tracker(job.weights, {.threads = threads, .settings = {{"input-size", "frame"}}});
    for (const std::string& name : job.pictures) std::cout << tracker.next(kinet::read_image(name)).size() << '\n';
    return;
  }
  kinet::FlowEstimator model(job.weights, {.threads = threads, .choose_scale = true});
  for (const std::string& name : job.pictures) {
    if (const auto flow = model.next(kinet::read_image(name))) kinet::write_flow(job.next_name(".flo"), *flow);
  }
}

void check(kinet_status status) {
  if (status != KINET_OK) throw std::runtime_error(kinet_last_error());
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

template <class Handle, class Create, class... Arguments>
Owned<Handle> create(Create make, void (*release)(Handle*), Arguments... arguments) {
  Handle* handle = nullptr;
  check(make(arguments..., &handle));
  return {handle, release};
}

struct Picture : kinet_image {
  explicit Picture(const std::string& name) : kinet_image{sizeof(kinet_image)} {
    check(kinet_read_image(name.c_str(), this));
  }
  ~Picture() { kinet_image_free(this); }
  Picture(const Picture&) = delete;
  Picture& operator=(const Picture&) = delete;
};

void interpolate_in_c(Job& job, const kinet_weights* weights, const kinet_options& options) {
  if (job.pictures.size() == 2) {
    const auto model = create(kinet_interpolator_create, kinet_interpolator_free, weights, &options);
    const Picture first(job.pictures[0]);
    const Picture last(job.pictures[1]);
    std::vector<uint8_t> pixels(size_t{3} * first.width * first.height);
    const kinet_image out{sizeof(out), {pixels.data()}, {}, nullptr, first.width, first.height};
    check(kinet_interpolate(model.get(), &first, &last, 0.5F, &out));
    return check(kinet_write_image(job.next_name(".png").c_str(), &out));
  }
  const kinet_video_options timing{.struct_size = sizeof(timing), .input_fps = 25};
  const auto video = create(kinet_video_create, kinet_video_free, weights, &timing, &options);
  for (const std::string& name : job.pictures) {
    const Picture picture(name);
    check(kinet_video_push(video.get(), &picture, nullptr));
    if (&name == &job.pictures.back()) check(kinet_video_finish(video.get()));
    for (int32_t written = 1; written != 0;) {
      double time = 0;
      check(kinet_video_pull(video.get(), &picture, &time, &written));
      if (written != 0) check(kinet_write_image(job.next_name(".png").c_str(), &picture));
    }
  }
}

void run_in_c(Job& job) {
  const auto weights = create(kinet_weights_open, kinet_weights_free, job.weights.c_str());
  kinet_options options{.struct_size = sizeof(options), .threads = threads};
  if (job.task == "tracking") {
    const char* const settings[]{"input-size", "frame", nullptr};
    options.settings = settings;
    const auto tracker = create(kinet_tracker_create, kinet_tracker_free, weights.get(), &options);
    for (const std::string& name : job.pictures) {
      const Picture picture(name);
      size_t count = 0;
      check(kinet_tracker_next(tracker.get(), &picture, &count));
      std::cout << count << '\n';
    }
    return;
  }
  options.choose_scale = 1;
  options.keep_still = job.task == "interpolation" ? 1 : 0;
  if (job.task == "interpolation") return interpolate_in_c(job, weights.get(), options);
  const auto model = create(kinet_flow_estimator_create, kinet_flow_estimator_free, weights.get(), &options);
  std::vector<float> vectors;
  for (const std::string& name : job.pictures) {
    const Picture picture(name);
    vectors.resize(size_t{2} * picture.width * picture.height);
    const kinet_flow flow{sizeof(flow), vectors.data(), 0, nullptr, picture.width, picture.height};
    int32_t written = 0;
    check(kinet_flow_estimator_next(model.get(), &picture, &flow, &written));
    if (written != 0) check(kinet_write_flow(job.next_name(".flo").c_str(), &flow));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 7) throw std::runtime_error("usage: jobs c++|c TASK WEIGHTS FOLDER PICTURE...");
  Job job{argv[2], argv[3], argv[4], {argv + 5, argv + argc}};
  argv[1] == std::string("c") ? run_in_c(job) : run_in_cpp(job);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
