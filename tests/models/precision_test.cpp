#include <kinet/autograd/ops.h>
#include <kinet/data/objects/crop.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/tests/models/reference.h>

namespace kinet::testing {
namespace {

struct Rounding {
  const char* name;
  Precision precision;
  double limit;  ///< docs/performance.md states these.
};

class PrecisionModel : public ::testing::TestWithParam<Rounding> {
 protected:
  void SetUp() override {
    if (!tested().device().is_cuda() || gpu_info(tested().device()).architecture < 80)
      GTEST_SKIP() << "needs sm_80 or later";
    stream = Stream::create(tested().device(), {.precision = GetParam().precision});
  }

  std::unique_ptr<Model> load(const std::string& name) const {
    std::unique_ptr<Model> model = find_model(name).make(stream, std::nullopt);
    model->parameters().load(reference_weights(name));
    return model;
  }

  Stream stream;
};

TEST_P(PrecisionModel, InferenceStaysNearTheVectors) {
  const NoGrad unrecorded;
  for (const std::string name : {"ifrnet", "rpknet", "neuflow", "neuflow2", "dla"}) {
    const ReferenceCase vectors(name, "infer");
    NamedTensors batch;
    for (const auto& [ours, theirs] : {std::pair{"first", "in.img0"},
                                       {"last", "in.img1"},
                                       {"previous_heatmap", "in.pre_hm"},
                                       {"frame", "in.image"},
                                       {"previous", "in.pre_image"}}) {
      if (!vectors.has(theirs)) continue;
      std::vector<float> values = vectors[theirs].to_vector();
      if (std::string_view(theirs).ends_with("image")) normalise_colours(values);
      batch[ours] = Tensor::from(values, vectors[theirs].shape(), stream);
    }
    if (name == "ifrnet") batch["time"] = vectors["in.t"].reshape({vectors["in.t"].numel()}).copy_to(stream);
    const double error =
        relative_error(find_model(name).infer(*load(name), batch), vectors[name == "dla"      ? "out.hm"
                                                                           : name == "ifrnet" ? "out.image"
                                                                                              : "out.flow"]);
    RecordProperty(name, text(error));
    EXPECT_LT(error, GetParam().limit) << name;
  }
}

// At x = 3840, a float16 position would be a whole pixel or more out.
TEST_P(PrecisionModel, TheFarSideOfA4kFrameIsAsExactAsTheNear) {
  const NoGrad unrecorded;
  const Tensor first = random_tensor({1, 16, 3840, 3}, 1, 0, 1);
  const Tensor last = random_tensor({1, 16, 3840, 3}, 2, 0, 1);
  const auto frame_on = [&](const Stream& where) {
    stream = where;
    return dynamic_cast<Ifrnet&>(*load("ifrnet-s"))
        .interpolate(first.copy_to(where), last.copy_to(where), full({1}, 0.5F, where))
        .frame;
  };
  const Tensor rounded = frame_on(Stream(stream));
  const Tensor exact = frame_on(Device::cpu());
  const auto error_from = [&](int x) {
    return relative_error(rounded.slice(2, x, x + 400), exact.slice(2, x, x + 400));
  };
  EXPECT_LT(error_from(3440), 1.5 * error_from(0));
}

TEST_P(PrecisionModel, GradientsStayNearFloat32s) {
  const auto gradients_on = [](const Stream& where) {
    const auto make = [&](const Shape& shape, uint64_t seed) {
      return require_grad(random_tensor(shape, seed).copy_to(where));
    };
    std::vector<Tensor> inputs{make({2, 9, 7, 13}, 1).channels(1, 12), make({6, 3, 3, 11}, 2), make({6, 4, 4, 5}, 3),
                               make({5}, 4)};
    for (int pass = 0; pass < 2; ++pass) {
      const Tensor out = conv_transpose2d(conv2d(inputs[0], inputs[1], {}, {1, 1, 1}), inputs[2], inputs[3], {2, 1, 1});
      backward(sum(out * out));
    }
    for (Tensor& input : inputs) input = grad(input);
    return inputs;
  };
  const std::vector<Tensor> exact = gradients_on(Device::cpu());
  const std::vector<Tensor> rounded = gradients_on(stream);
  for (size_t i = 0; i < exact.size(); ++i) EXPECT_LT(relative_error(rounded[i], exact[i]), GetParam().limit) << i;
}

INSTANTIATE_TEST_SUITE_P(Gpus, PrecisionModel,
                         ::testing::Values(Rounding{"tf32", Precision::tf32, 5e-3},
                                           Rounding{"fp16", Precision::fp16, 5e-3},
                                           Rounding{"bf16", Precision::bf16, 4e-2}),
                         [](const auto& rounding) { return rounding.param.name; });

}  // namespace
}  // namespace kinet::testing
