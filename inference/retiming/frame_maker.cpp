#include <kinet/inference/retiming/frame_maker.h>

#include <utility>

namespace kinet {

using interpolating::Survey;

FrameMaker::Loaded& FrameMaker::entry_of(const SharedFrame& frame, bool alpha) {
  for (Loaded& each : loaded_) {
    if (each.frame == frame && each.alpha == alpha)
      return each = {frame, alpha, running_.here(each.image), running_.here(each.miniature)};
  }
  return loaded_.emplace_back(Loaded{frame, alpha});
}

Tensor FrameMaker::image_of(const SharedFrame& frame, bool alpha) {
  Tensor& image = entry_of(frame, alpha).image;
  if (!image.defined()) image = running_.here(read_frame(running_.pixels(), *frame, alpha, false));
  return image;
}

Tensor FrameMaker::miniature_of(const SharedFrame& frame, bool alpha) {
  Tensor& miniature = entry_of(frame, alpha).miniature;
  if (!miniature.defined()) miniature = interpolating::miniature(image_of(frame, alpha));
  return miniature;
}

interpolating::Surroundings FrameMaker::surroundings_of(const Task& task, bool alpha) {
  if (!task.before && !task.after) return {};
  const auto outer = [&](const SharedFrame& frame) {
    if (!frame) return Tensor();
    Tensor miniature = miniature_of(frame, alpha);
    // The next task needs the later frame whole. A huge one is converted again then, to save the host's memory.
    const bool huge = interpolating::least_shrink(frame->size()) > 1 && !running_.stream().device().is_cuda();
    if (frame == task.before || huge) entry_of(frame, alpha).image = {};
    return miniature;
  };
  return {outer(task.before), miniature_of(task.first, alpha), miniature_of(task.last, alpha), outer(task.after),
          task.is_lone};
}

Tensor FrameMaker::start_survey(const SharedFrame& first, const SharedFrame& last) {
  const bool alpha = first->has_alpha() || last->has_alpha();
  const Tensor from = miniature_of(first, alpha);
  return Survey::start(running_, from, miniature_of(last, alpha), first->size());
}

std::optional<Survey> FrameMaker::survey(const Task& task) {
  if (!surveys()) return std::nullopt;
  if (!found_ahead_.empty()) return Survey(running_, std::exchange(found_ahead_, {}).data(), task.first->size());
  Transfers& transfers = running_.pixels().transfers();
  const Tensor found = transfers.download(start_survey(task.first, task.last));
  transfers.wait();
  return Survey(running_, static_cast<const float*>(found.read_bytes()), task.first->size());
}

Frame FrameMaker::fetch(const interpolating::Made& made, const Task& task,
                        const std::shared_ptr<const VideoFormat>& format, bool looks_ahead) {
  if (!format) {
    Frame frame{picture_for(*task.first, *task.last)};
    running_.pixels().write(made.image, frame.picture.view(), made.witness);
    return frame;
  }
  const Tensor rider = looks_ahead ? start_survey(task.last, task.ahead) : Tensor();
  WrittenPlanes written = write_planes(running_.pixels().transfers(), made.image, *format, made.witness, rider);
  found_ahead_ = std::move(written.rider);
  return {.planes = written.planes, .format = format};
}

std::unique_ptr<interpolating::Gap> FrameMaker::open(const Task& task) {
  running_.require_room_for(task.first->size());
  for (Loaded& each : loaded_) {
    if (each.frame != task.first && each.frame != task.last)
      each = {each.frame == task.before ? each.frame : nullptr, each.alpha, {}, each.miniature};
  }
  std::erase_if(loaded_, [](const Loaded& each) { return !each.frame; });
  const std::optional<Survey> found = survey(task);
  if (found && scene_cut_ && found->is_cut(*scene_cut_)) {
    ++cuts_;
    return nullptr;
  }
  const bool alpha = task.first->has_alpha() || task.last->has_alpha();
  interpolating::Surroundings around = surroundings_of(task, alpha);
  const Tensor from = image_of(task.first, alpha);
  return std::make_unique<interpolating::Gap>(
      running_, interpolating::Pair(from, image_of(task.last, alpha), found ? found->shrink : 1,
                                    found && found->is_fade(), std::move(around)));
}

void FrameMaker::make(const Task& task, const std::shared_ptr<const VideoFormat>& format,
                      const std::function<void(SharedFrame)>& take) {
  running_.call([&] {
    const std::unique_ptr<interpolating::Gap> gap = open(task);
    if (!gap) {
      for (size_t i = 0; i < task.places.size(); ++i) take(task.first);
      return;
    }
    // The CPU has no wait to save.
    const bool looks_ahead = task.ahead && surveys() && running_.stream().device().is_cuda();
    for (const float& place : task.places) {
      Frame frame;
      gap->make(task.method, place, [&](const interpolating::Made& made) {
        frame = fetch(made, task, format, looks_ahead && &place == &task.places.back());
      });
      take(std::make_shared<const Frame>(std::move(frame)));
    }
  });
}

}  // namespace kinet
