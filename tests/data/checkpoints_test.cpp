#include <kinet/core/base/random.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/tests/fuzz/parsers.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

TensorFile read_sample(const std::string& name, Contents contents = Contents::weights) {
  return read_tensor_file(vector_file("checkpoints") / name, contents);
}

void expect_tensors(const NamedTensors& actual, const std::string& file, const std::string& absent = "") {
  NamedTensors expected = read_sample(file + ".safetensors").tensors;
  expected.erase(absent);
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    ASSERT_EQ(actual.at(name).shape(), tensor.shape()) << name;
    std::vector<double> ours(tensor.numel());
    std::vector<double> theirs(ours.size());
    actual.at(name).copy_to_host(ours.data(), DType::float64);
    tensor.copy_to_host(theirs.data(), DType::float64);
    EXPECT_EQ(ours, theirs) << name;
  }
}

TEST(TorchFiles, EveryLayoutGivesTheWeights) {
  for (const char* name :
       {"plain_zip.pth", "plain_legacy.pth", "protocol4.pth", "rezipped_deflate.pth", "parameters.pth",
        "module_prefix_cuda1.pth", "compiled_prefix.pth", "model_key_with_extras.pth", "lightning_weights_only.ckpt",
        "fp64.pth", "channels_last.pth", "whole_module.pth"}) {
    SCOPED_TRACE(name);
    expect_tensors(read_sample(name).tensors, "expected");
  }
  expect_tensors(read_sample("python2_legacy.pth").tensors, "expected", "bn.num_batches_tracked");
  expect_tensors(read_sample("fp16.pth").tensors, "expected_fp16");
  expect_tensors(read_sample("bf16.pth").tensors, "expected_bf16");
  for (const char* name : {"views_zip.pth", "views_legacy.pth"})
    expect_tensors(read_sample(name).tensors, "expected_views");
}

TEST(TorchFiles, TrainingCheckpointsGiveTheOptimiserAndTheirValues) {
  for (const char* name :
       {"epoch_state_optimizer.pth", "epoch_state_optimizer_legacy_cuda0.pth", "lightning_namespace.ckpt"}) {
    SCOPED_TRACE(name);
    expect_tensors(read_sample(name).tensors, "expected");
    expect_tensors(read_sample(name, Contents::optimizer).tensors, "expected_optimizer");
  }
  EXPECT_EQ(read_sample("epoch_state_optimizer.pth").metadata.at("epoch"), "70");
  EXPECT_EQ(read_sample("lightning_weights_only.ckpt").metadata.at("hyper_parameters.corr_mode"), "allpairs");
  const auto values = read_sample("lightning_namespace.ckpt").metadata;
  EXPECT_EQ(values.at("global_step"), "3");
  for (const auto& [key, value] :
       {std::pair{"lr", "0.00025"}, {"iters", "12"}, {"pyramid_ranges", "[32, 8]"}, {"big", "1099511627776"}}) {
    EXPECT_EQ(values.at(text("hyper_parameters.args.", key)), value);
  }
}

TEST(TorchFiles, UnsignedTensorsKeepTheirValues) {
  const NamedTensors tensors = read_sample("unsigned.pth").tensors;
  const auto values = [&](const char* name) {
    std::vector<int64_t> out(tensors.at(name).numel());
    tensors.at(name).copy_to_host(out.data(), DType::int64);
    return out;
  };
  EXPECT_EQ(values("a"), (std::vector<int64_t>{1, 4'000'000'000}));
  EXPECT_EQ(values("b"), (std::vector<int64_t>{1, 3, 2, 60'000}));
  EXPECT_EQ(values("c"), std::vector<int64_t>{5});
}

TEST(TorchFiles, WhatIsNoCheckpointIsToldByName) {
  for (const auto& bad : {std::pair{"torchscript.pt", "TorchScript"},
                          {"lfs_pointer.pth", "git lfs pull"},
                          {"html_page.pth", "HTML"},
                          {"truncated_zip.pth", "truncated"},
                          {"truncated_legacy.pth", "truncated"}}) {
    EXPECT_TRUE(fails_with([&] { read_sample(bad.first); }, {bad.first, bad.second}));
  }
}

TEST(Parsers, DamagedInputsGiveAnErrorOrAResult) {
  for (const Parser& parser : parsers()) {
    const std::vector<std::string> seeds = parser.seeds(vector_file(""));
    Random random(parser.name, 1);
    int accepted = 0;
    for (int round = 0; round < 400; ++round) {
      std::string bytes = seeds.at(round % seeds.size());
      for (int64_t changes = random.below(4); changes > 0; --changes) {
        bytes[random.below(std::min<int64_t>(std::ssize(bytes), random.chance(0.5) ? 200 : INT_MAX))] =
            static_cast<char>(random.below(256));
      }
      if (random.chance(0.2)) bytes.resize(random.below(std::ssize(bytes)));
      try {
        parser.read(bytes);
        ++accepted;
      } catch (const Error& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
    EXPECT_GT(accepted, 0) << parser.name;
  }
}

TEST(Parsers, RandomTensorsSurviveARoundTrip) {
  const TemporaryFolder folder;
  Random random(2);
  for (int type = 0; type <= static_cast<int>(DType::boolean); ++type) {
    const Shape shape{random.below(4), 1 + random.below(5)};
    std::string bytes(shape.numel() * size_of(static_cast<DType>(type)), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.below(2));
    write_safetensors(folder / "a", {{{"é \"x\"", Tensor::from_bytes(bytes.data(), shape, static_cast<DType>(type))}}});
    const Tensor read = read_tensor_file(folder / "a").tensors.at("é \"x\"");
    ASSERT_EQ(std::pair(read.shape(), read.dtype()), std::pair(shape, static_cast<DType>(type)));
    EXPECT_EQ(std::string_view(static_cast<const char*>(read.read_bytes()), bytes.size()), bytes);
  }
}

}  // namespace
}  // namespace kinet::testing
