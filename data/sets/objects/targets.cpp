#include <kinet/data/sets/objects/heatmap.h>
#include <kinet/data/sets/objects/targets.h>

#include <algorithm>

namespace kinet {
namespace {

/// By track, in cells.
using Centres = std::map<int64_t, std::pair<float, float>>;

Centres draw_previous(const CroppedFrame& frame, const TargetOptions& options, Random& random, float* values) {
  const Heatmap heatmap{values, frame.crop.size};
  Centres centres;
  for (const Annotation& annotation : frame.annotations) {
    const Box box = heatmap.clip(frame.crop.to_image(annotation.box));
    if (annotation.label == Annotation::unused || annotation.crowd || is_empty(box)) continue;
    const auto moved = [&](double share) {
      const auto x = static_cast<float>(centre_x(box) + share * random.normal() * box.width());
      return std::pair(x, static_cast<float>(centre_y(box) + share * random.normal() * box.height()));
    };
    const auto [x, y] = moved(options.jitter);
    const bool lost = random.chance(options.lost);
    centres.emplace(annotation.track, lost ? std::pair(x / 4, y / 4) : std::pair(centre_x(box) / 4, centre_y(box) / 4));
    if (lost) continue;
    heatmap.draw_blob(x, y, box);
    if (!random.chance(options.false_alarm)) continue;
    const auto [false_x, false_y] = moved(0.05);
    heatmap.draw_blob(false_x, false_y, box);
  }
  return centres;
}

}  // namespace

SampleShapes target_shapes(Size size, const TargetOptions& options) {
  SampleShapes shapes{{"frame", {size.height, size.width, 3}},
                      {"previous", {size.height, size.width, 3}},
                      {"previous_heatmap", {size.height, size.width, 1}},
                      {"hm", {size.height / 4, size.width / 4, options.classes}}};
  for (const auto& [name, channels] : {std::pair{"cell", 1},
                                       {"found", options.classes},
                                       {"tracked", 1},
                                       {"reg", 2},
                                       {"wh", 2},
                                       {"tracking", 2},
                                       {"ltrb", 4},
                                       {"ltrb_amodal", 4}}) {
    shapes[name] = {1, options.slots, channels};
  }
  return shapes;
}

void draw_targets(const CroppedFrame& current, const CroppedFrame& previous, const TargetOptions& options,
                  Random random, const SampleBuffers& out) {
  for (const auto& [name, shape] : target_shapes(current.crop.size, options)) {
    if (name != "frame" && name != "previous") std::fill_n(out.at(name), shape.numel(), 0.0F);
  }
  const Centres before = draw_previous(previous, options, random, out.at("previous_heatmap"));
  const Crop cells = current.crop.in_cells();
  const auto heatmap = [&](int category) { return Heatmap{out.at("hm") + category - 1, cells.size, options.classes}; };
  if (std::ssize(current.annotations) > options.slots)
    fail("a frame has ", current.annotations.size(), " boxes, but the loss has room for ", options.slots,
         ". Raise max-objects.");
  for (int64_t slot = 0; slot < std::ssize(current.annotations); ++slot) {
    const Annotation& annotation = current.annotations[slot];
    const Box whole = cells.to_image(annotation.box);
    const Box box = heatmap(1).clip(whole);
    // As in the authors' code, a region outside the crop still marks a strip of its border.
    for (int category = 1; category <= options.classes; ++category) {
      if (annotation.ignores(category)) heatmap(category).fill(box);
    }
    if (!annotation.is_object() || is_empty(box)) continue;
    const float x = std::floor(centre_x(box));
    const float y = std::floor(centre_y(box));
    const auto put = [&](const char* name, std::initializer_list<float> values) {
      std::copy(values.begin(), values.end(), out.at(name) + slot * values.size());
    };
    heatmap(annotation.label).draw_blob(x, y, box);
    out.at("found")[slot * options.classes + annotation.label - 1] = 1;
    put("cell", {y * static_cast<float>(cells.size.width) + x});
    put("reg", {centre_x(box) - x, centre_y(box) - y});
    put("wh", {box.width(), box.height()});
    put("ltrb", {box.left - x, box.top - y, box.right - x, box.bottom - y});
    put("ltrb_amodal", {whole.left - x, whole.top - y, whole.right - x, whole.bottom - y});
    if (const auto found = before.find(annotation.track); found != before.end()) {
      put("tracked", {1});
      put("tracking", {found->second.first - x, found->second.second - y});
    }
  }
}

}  // namespace kinet
