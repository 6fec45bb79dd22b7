#include <kinet/autograd/ops.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/interpolation/interpolator.h>
#include <kinet/inference/tracker.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/inference/weights/shared_weights.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/models/reference.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

TEST(WeightsFiles, AreRecognisedThroughPrefixesAndHalfTypes) {
  const TemporaryFolder folder;
  NamedTensors wrapped;
  for (const auto& [name, tensor] : reference_weights("ifrnet-s"))
    wrapped["module." + name] = cast(tensor, DType::float16);
  write_safetensors(folder / "w", {wrapped});
  const Weights weights = read_weights(folder / "w");
  EXPECT_EQ(weights.model->name, "ifrnet-s");
  const std::string name = "decoder2.convblock.2.weight";
  EXPECT_EQ(weights.instantiate(tested())->parameters().state().at(name).to_vector(),
            wrapped["module." + name].to_vector());
}

TEST(WeightsFiles, AreRecognisedThroughWrappersAtAnyDepthAndBesideCounters) {
  const TemporaryFolder folder;
  for (const char* model : {"ifrnet-s", "dla"}) {
    const NamedTensors state = read_weights(write_fresh_weights(folder, model)).state;
    NamedTensors wrapped;
    for (const auto& [name, tensor] : state) {
      std::string longer = name;
      longer.insert(name.rfind('.'), ".any_wrapper").insert(name.find('.'), "._orig_mod.module");
      wrapped["model._fsdp_wrapped_module." + longer] = tensor;
      wrapped["model._fsdp_wrapped_module." + name.substr(0, name.find('.')) + ".total_ops"] = full({1}, 4096);
    }
    write_safetensors(folder / "w", {wrapped});
    const Weights weights = read_weights(folder / "w", model);
    EXPECT_EQ(weights.left_out, std::vector<std::string>{"total_ops"});
    for (const auto& [name, tensor] : state) ASSERT_EQ(weights.state.at(name).to_vector(), tensor.to_vector()) << name;
  }
}

TEST(WeightsFiles, WithTensorsThatWouldChangeTheResultAreRefused) {
  const TemporaryFolder folder;
  const NamedTensors state = reference_weights("ifrnet-s");
  for (NamedTensors more :
       std::vector<NamedTensors>{{{"decoder1.gain", full({1}, 0.7F)}, {"decoder2.gain", full({1}, 1)}},
                                 {{"flow_scale", full({1}, 20)}},
                                 {{"decoder2.twin.convblock.2.weight", state.at("decoder2.convblock.2.weight")}}}) {
    const std::string extra = more.begin()->first;
    more.insert(state.begin(), state.end());
    write_safetensors(folder / "w", {more});
    EXPECT_TRUE(fails_with([&] { read_weights(folder / "w"); }, {"fits none", extra}));
  }
}

TEST(WeightsFiles, ThatCannotBeRightAreRefused) {
  const TemporaryFolder folder;
  const Path path = folder / "w";
  NamedTensors state = reference_weights("ifrnet-s");
  write_weights(path, "ifrnet-s", state);
  EXPECT_TRUE(fails_with([&] { read_weights(path, "ifrnet"); }, {path, "model = ifrnet-s"}));
  write_safetensors(path, {state, {{"kinet.weights_version", "2"}}});
  EXPECT_TRUE(fails_with([&] { read_weights(path); }, {path, "newer kinet"}));
  const std::string name = state.begin()->first;
  fill(state[name], NAN);
  write_weights(path, "ifrnet-s", state);
  EXPECT_TRUE(fails_with([&] { read_weights(path); }, {path, name, "NaN"}));
  state.erase(name);
  write_weights(path, "ifrnet-s", state);
  EXPECT_TRUE(fails_with([&] { read_weights(path, "ifrnet-s"); }, {path, name}));
}

TEST(WeightsContent, AloneTellsTheTimes) {
  const TemporaryFolder folder;
  const auto times_of = [&](const NamedTensors& state) {
    write_safetensors(folder / "GoPro_Vimeo90K", {state});
    return read_weights(folder / "GoPro_Vimeo90K").settings.at("times");
  };
  NamedTensors state = read_tensor_file(bundled_weights()).tensors;
  EXPECT_EQ(times_of(state), "any");
  // The network then gets the time 0.5 through a bias, whatever time it is given.
  Tensor& weight = state.at("decoder4.convblock.0.0.weight") =
      cast(state.at("decoder4.convblock.0.0.weight"), DType::float32);
  Tensor& bias = state.at("decoder4.convblock.0.0.bias");
  const Tensor of_time = weight.select(1, weight.size(1) - 1);
  bias = cast(bias, DType::float32) + 0.5F * sum(of_time, {1, 2}).reshape({-1});
  fill(of_time, 0);
  EXPECT_EQ(times_of(state), "middle");
  EXPECT_EQ(times_of(reference_weights("ifrnet-s")), "unknown");
}

TEST(WeightsContent, TellsTheConventionAndArgumentsThatCannotBeFollowed) {
  const TemporaryFolder folder;
  TensorFile file{read_tensor_file(write_fresh_weights(folder, "neuflow2")).tensors, {}, "model"};
  EXPECT_EQ(recognise_weights(file, "w").value().resolve({}).at("convention"), "authors");
  file.key = "state_dict";
  EXPECT_EQ(recognise_weights(file, "w").value().resolve({}).at("convention"), "ptlflow");
  file.key = "";
  file.tensors["backbone.block_8_1.norm1.num_batches_tracked"] = zeros({});
  const Weights bare = recognise_weights(file, "w").value();
  EXPECT_TRUE(fails_with([&] { bare.resolve({}); }, {"does not tell its convention", "authors"}));
  EXPECT_EQ(bare.resolve({{"convention", "authors"}}).at("convention"), "authors");
  file = {read_tensor_file(bundled_weights("rpknet")).tensors, {{"hyper_parameters.pyramid_ranges", "[32, 8]"}}};
  EXPECT_TRUE(recognise_weights(file, "w"));
  file.metadata["hyper_parameters.args.enc_norm_type"] = "layer";
  EXPECT_TRUE(fails_with([&] { recognise_weights(file, "w.ckpt"); }, {"w.ckpt", "enc_norm_type = layer"}));
}

TEST(WeightsContent, IsCheckedAgainstItsChecksum) {
  const TemporaryFolder folder;
  const Path file = write_fresh_weights(folder, "ifrnet-s");
  write_file(file, {read_file(file).replace(1 << 20, 4, "1234")});
  EXPECT_TRUE(fails_with([&] { read_weights(file); }, {file, "checksum"}));
}

TEST(WeightsContent, GivesATrackerTheWholeFrameUnlessASizeIsAskedFor) {
  const TemporaryFolder folder;
  const SharedWeights weights(write_fresh_weights(folder, "dla", {{"input-size", "128x32"}}));
  EXPECT_EQ(Tracker(weights).field_of_view({90, 160}), (Box{0, 0, 90, 160}));
  EXPECT_EQ(Tracker(weights, {.settings = {{"input-size", "128x32"}}}).field_of_view({90, 160}), (Box{0, 60, 90, 100}));
}

TEST(WeightsFiles, GiveTheReferenceFrameThroughTheInterpolator) {
  const TemporaryFolder folder;
  write_weights(folder / "w", "ifrnet-s", reference_weights("ifrnet-s"));
  const ReferenceCase reference("ifrnet-s", "infer");
  const auto picture = [&](const char* key) { return to_image(reference[key].select(0, 0)); };
  const Interpolator model(folder / "w", {.device = tested().device()});
  const Image frame = model.interpolate(picture("in.img0"), picture("in.img1"));
  for (const float error : (to_tensor(frame, tested()) - reference["out.image"].slice(0, 0, 1)).to_vector()) {
    ASSERT_LE(std::abs(error) * 255, 0.501);
  }
  EXPECT_TRUE(fails_with([&] { model.interpolate(frame, Image({5, 4})); }, {"differ in size", "5x4"}));
}

}  // namespace
}  // namespace kinet::testing
