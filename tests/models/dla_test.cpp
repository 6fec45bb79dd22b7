#include <kinet/autograd/ops.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/objects/augmentation.h>
#include <kinet/inference/tracking/sequence.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/models/dla/dla.h>
#include <kinet/tests/models/reference.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/optim/optimizer.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace kinet::testing {
namespace {

// The limits that come with the vectors.
constexpr double dla_output_limit = 2e-5;
constexpr double dla_loss_limit = 2e-5;
constexpr double dla_step_limit = 5e-3;

const std::vector<std::string> head_names{"hm", "reg", "wh", "tracking"};

const Dla& as_dla(const Model& model) { return dynamic_cast<const Dla&>(model); }

void expect_losses(Losses losses, const ReferenceCase& vectors) {
  losses.terms["total"] = losses.total;
  ASSERT_EQ(losses.terms.size(), 5);
  for (const auto& [name, term] : losses.terms)
    EXPECT_LE(relative_error(term.reshape({1}), vectors["loss." + name]), dla_loss_limit) << name;
}

TEST(DlaVectors, Inference) {
  const ReferenceCase vectors("dla", "infer");
  const NoGrad unrecorded;
  const auto model = reference_model("dla");
  EXPECT_EQ(model->parameters().count(), 19807529);
  const NamedTensors heads = as_dla(*model).predict(
      normalised(vectors["in.image"]), normalised(vectors["in.pre_image"]), vectors["in.pre_hm"], Phase::inference);
  for (const std::string& name : head_names)
    EXPECT_LE(relative_error(heads.at(name), vectors["out." + name]), dla_output_limit) << name;

  std::map<std::string, std::vector<float>> top;
  std::vector<tracking::Detection> best = tracking::decode(heads, 0);
  best.resize(20);
  for (const auto& [score, category, cell, back, box] : best) {
    top["scores"].push_back(score);
    top["classes"].push_back(static_cast<float>(category - 1));
    top["cells"].insert(top["cells"].end(), {cell.x, cell.y});
    top["tracking"].insert(top["tracking"].end(), {back.x, back.y});
    top["boxes"].insert(top["boxes"].end(), {box.left, box.top, box.right, box.bottom});
  }
  ASSERT_EQ(top["scores"].size(), 20);
  for (const auto& [name, values] : top) {
    const Tensor expected = vectors["out.top." + name];
    EXPECT_LE(relative_error(Tensor::from(values, expected.shape()), expected), dla_output_limit) << name;
  }
}

void expect_first_step(const Model& model, const NamedTensors& heads, const ReferenceCase& vectors) {
  for (const std::string& name : head_names)
    EXPECT_LE(relative_error(heads.at(name), vectors["out." + name]), 1e-4) << name;
  int compared = 0;
  for (const auto& [name, value] : model.parameters().buffers()) {
    if (!vectors.has("out.stats." + name) || name.starts_with("base.level3.project"))
      continue;  // That one is never run.
    EXPECT_LE(relative_error(value, vectors["out.stats." + name]), 2e-5) << name;
    ++compared;
  }
  EXPECT_EQ(compared, 8);
  vectors.expect_gradients(model.parameters(), 5e-2, 2e-3);
}

TEST(DlaVectors, Training) {
  const auto model = reference_model("dla");
  const ReferenceCase vectors("dla", "train");
  const NamedTensors targets = targets_of(vectors, "in.target.");
  const Optimizer optimizer(model->parameters(), {.kind = OptimizerKind::adam});
  const std::vector<float> step_losses = vectors["steps.loss"].to_vector();
  ASSERT_EQ(step_losses.size(), 5);
  for (size_t step = 0; step < step_losses.size(); ++step) {
    optimizer.zero_grad();
    const NamedTensors heads = as_dla(*model).predict(
        normalised(vectors["in.image"]), normalised(vectors["in.pre_image"]), vectors["in.pre_hm"], Phase::training);
    const Losses losses = as_dla(*model).loss_of(heads, targets);
    EXPECT_NEAR(losses.total.item(), step_losses[step], dla_step_limit * step_losses[step]) << "step " << step;
    if (step + 1 == step_losses.size()) return clear_tape();
    backward(losses.total);
    if (step == 0) expect_losses(losses, vectors);
    if (step == 0) expect_first_step(*model, heads, vectors);
    optimizer.step(1.25e-4);
  }
}

TEST(DlaVectors, Loss) {
  const auto model = find_model("dla").make(tested(), std::nullopt);
  const ReferenceCase vectors("dla", "loss");
  NamedTensors heads;
  for (const std::string& name : head_names) heads[name] = require_grad(vectors["in." + name]);
  NamedTensors targets = targets_of(vectors, "in.target.");
  const Losses losses = as_dla(*model).loss_of(heads, targets);
  backward(losses.total);
  expect_losses(losses, vectors);
  for (const std::string& name : head_names)
    EXPECT_LE(relative_error(grad(heads[name]), vectors["grad." + name]), 1e-5) << name;
  const NoGrad unrecorded;
  for (const char* mask : {"found", "tracked"}) targets[mask] = 0 * targets[mask];
  EXPECT_LE(relative_error(as_dla(*model).loss_of(heads, targets).total.reshape({1}), vectors["loss.no_objects"]),
            dla_loss_limit);
}

std::vector<Annotation> annotations_of(const Tensor& rows, int sample) {
  constexpr std::array labels{1, 2, 3, -2, -2, -1, Annotation::unused, Annotation::unused, 0};  // By KITTI's category.
  const std::vector<float> values = rows.to_vector();
  std::vector<Annotation> annotations;
  for (const float* row = values.data(); row != values.data() + values.size(); row += 7) {
    if (static_cast<int>(row[0]) != sample) continue;
    annotations.push_back({{row[1], row[2], row[1] + row[3], row[2] + row[4]},
                           labels.at(static_cast<size_t>(row[5]) - 1),
                           static_cast<int64_t>(row[6])});
  }
  return annotations;
}

void expect_targets(const CroppedFrame& current, const CroppedFrame& previous, const NamedTensors& expected,
                    int sample) {
  const TargetOptions options{.classes = 3, .slots = 50};
  NamedTensors made;
  SampleBuffers buffers;
  for (const auto& [name, shape] : target_shapes(current.crop.size, options))
    buffers[name] = static_cast<float*>((made[name] = Tensor::empty(shape)).write_bytes());
  draw_targets(current, previous, options, Random(0), buffers);
  for (const auto& [name, values] : expected)
    EXPECT_LE(relative_error(made.at(name), values.select(0, sample)), 1e-5) << name;
}

TEST(DlaSamples, AreTheAuthorsForAMirroredCrop) {
  const ReferenceCase vectors("dla", "sample");
  const Image frame = to_image(vectors["in.frame"]);
  const Crop crop{109, 30, 217, {192, 64}};
  const auto warped = [&](const Crop& view, bool mirrors, bool normalises) {
    Tensor out = Tensor::empty({1, 64, 192, 3});
    kernels::ColourChanges changes{.rounds = true};
    if (normalises) normalise_after(changes);
    const SampleBuffers buffers{{"frame", static_cast<float*>(out.write_bytes())}};
    SampleWriter(buffers).colours("frame", frame, taps_of(view, frame.size(), mirrors), changes);
    return out;
  };
  EXPECT_TRUE(to_image(warped(crop, true, false)) == to_image(vectors["out.image"]));
  EXPECT_TRUE(to_image(warped(Crop::fitting(frame.size(), crop.size), false, false)) ==
              to_image(vectors["out.test_image"]));
  EXPECT_LT(relative_error(warped(crop, true, true), normalised(warped(crop, true, false))), 1e-6);
  NamedTensors expected = targets_of(vectors, "out.target.");
  expected["previous_heatmap"] = vectors["out.pre_hm"];
  const auto mirrored = [&](const char* key) {
    return CroppedFrame{mirror(annotations_of(vectors[key], 0), frame.size()), crop};
  };
  expect_targets(mirrored("in.boxes"), mirrored("in.pre_boxes"), expected, 0);
}

TEST(DlaSamples, AreTheAuthorsForEveryKindOfLabel) {
  const ReferenceCase vectors("dla", "train");
  NamedTensors expected = targets_of(vectors, "in.target.");
  expected["previous_heatmap"] = vectors["in.pre_hm"];
  const Crop crop = Crop::fitting({128, 96}, {128, 96});
  for (const int sample : {0, 1}) {
    expect_targets({annotations_of(vectors["in.boxes"], sample), crop},
                   {annotations_of(vectors["in.pre_boxes"], sample), crop}, expected, sample);
  }
}

tracking::Point point_of(const nlohmann::json& pair) { return {pair.at(0), pair.at(1)}; }

void expect_run(const nlohmann::json& frames, const nlohmann::json& run) {
  tracking::Association association(run.at("new_thresh"), run.at("max_age"));
  for (size_t i = 0; i < frames.size(); ++i) {
    std::vector<tracking::Detection> detections;
    for (const auto& each : frames[i].at("detections")) {
      const auto& box = each.at("bbox");
      detections.push_back({each.at("score"),
                            each.at("class"),
                            point_of(each.at("ct")),
                            point_of(each.at("tracking")),
                            {box[0], box[1], box[2], box[3]}});
    }
    std::vector<tracking::Point> supplied;
    for (const auto& centre : frames[i].at("public")) supplied.push_back(point_of(centre));
    association.step(detections, run.at("public_det") ? &supplied : nullptr);
    nlohmann::json tracks = nlohmann::json::array();
    for (const tracking::Association::Entry& track : association.tracks()) {
      const auto same = [&](const tracking::Detection& each) {
        return each.box == track.seen.box && each.score == track.seen.score && each.category == track.seen.category;
      };
      const auto index =
          track.active == 0 ? -1 : std::find_if(detections.begin(), detections.end(), same) - detections.begin();
      tracks.push_back({{"detection", index}, {"id", track.id}, {"age", track.age}, {"active", track.active}});
    }
    EXPECT_EQ(tracks, run.at("tracks").at(i)) << run.at("name") << ", frame " << i;
  }
}

TEST(DlaTracker, LinksAsTheAuthorsDoes) {
  const auto vectors = nlohmann::json::parse(read_file(vector_file("dla/tracker.json")));
  ASSERT_EQ(vectors.at("runs").size(), 4);
  for (const auto& run : vectors.at("runs")) expect_run(vectors.at("frames"), run);
}

TEST(DlaWeights, TellTheirHeadsAndClassesAndOtherHeadsAreLeftOut) {
  const TemporaryFolder folder;
  const ModelSettings form{{"classes", "1"}, {"heads", "hm,reg,wh,tracking,ltrb_amodal"}, {"stems", "pre_img"}};
  NamedTensors state = find_model("dla").make({}, 1, form)->parameters().state();
  for (const char* name : {"dep.0.weight", "dep.2.weight", "base.fc.bias"}) state[name] = zeros({1});
  write_safetensors(folder / "w", {state});
  const Weights weights = read_weights(folder / "w");
  for (const auto& [name, value] : form) EXPECT_EQ(weights.settings.at(name), value);
  EXPECT_EQ(weights.settings.at("input-size"), "960x544");
  EXPECT_TRUE(mentions(weights.notice(), {"base.fc, dep"}));
  state.erase("wh.2.bias");
  write_safetensors(folder / "w", {state});
  EXPECT_TRUE(fails_with([&] { read_weights(folder / "w"); }, {"For dla", "wh.2.bias", "the option partial"}));
}

TEST(DlaWeights, OfAnImageNetClassifierFillTheTrunk) {
  const TemporaryFolder folder;
  NamedTensors classifier{{"fc.weight", zeros({1000, 512, 1, 1})}};
  for (const auto& [name, value] : reference_weights("dla")) {
    if (name.starts_with("base.") && !name.starts_with("base.pre_")) classifier[name.substr(5)] = value;
  }
  write_safetensors(folder / "w", {classifier});
  NamedTensors state = find_model("dla").make({}, 1)->parameters().state();
  EXPECT_TRUE(mentions(join(load_partially(read_partial_weights(folder / "w"), state), "\n"),
                       {"base.level5", "lacks them: base.fc", "fresh: base.pre_hm_layer"}));
  EXPECT_EQ(relative_error(state.at("base.level5.root.conv.weight"), classifier.at("level5.root.conv.weight")), 0);
}

}  // namespace
}  // namespace kinet::testing
