#include <kinet/autograd/ops.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/cpu_stream.h>
#include <kinet/data/sets/objects/crop.h>
#include <kinet/tests/models/reference.h>
#include <kinet/tests/support/support.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kinet::testing {
namespace {

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::multiplies<double>());
}

}  // namespace

NamedTensors reference_weights(const std::string& model) {
  NamedTensors weights;
  for (const std::string& line : read_lines(vector_file(Path(model) / "weights.tsv"))) {
    const std::vector<std::string> fields = split(line, '\t');
    if (line.empty() || fields[0] == "name") continue;
    Shape shape;
    for (const std::string& size : split(fields.at(1), 'x')) shape.push_back(std::stoll(size));
    weights[fields[0]] = seeded_uniform(fields[0], shape, {std::stod(fields.at(2)), std::stod(fields.at(3))}, 1);
  }
  return weights;
}

std::unique_ptr<Model> reference_model(const std::string& model, const ModelSettings& settings) {
  std::unique_ptr<Model> made = find_model(model).make(tested(), std::nullopt, settings);
  made->parameters().load(reference_weights(model));
  return made;
}

double limit_for(double direct, double winograd) {
  return !tested().device().is_cuda() && tested().cpu().allows_winograd() ? winograd : direct;
}

ReferenceCase::ReferenceCase(const std::string& model, const std::string& name)
    : file_(read_safetensors(vector_file(Path(model) / (name + ".safetensors")))) {}

Tensor ReferenceCase::operator[](const std::string& key) const {
  const Tensor& stored = file_.tensors.at(key);
  const Tensor values = cast(stored.rank() == 4 ? stored.permute({0, 2, 3, 1}) : stored, DType::float32);
  return (stored.dtype() == DType::uint8 ? values / full({}, 255) : values).copy_to(tested());
}

void ReferenceCase::expect_gradients(const Parameters& parameters, double limit, double median_limit) const {
  std::vector<double> errors;
  const std::vector<std::string> names = split(trim(setting("grad.names")), '\n');
  const auto listed = [&](const char* key, const std::string& name) {
    return file_.metadata.contains(key) &&
           text("\n", setting(key), "\n").find(text("\n", name, "\n")) != std::string::npos;
  };
  size_t compared = 0;
  const std::vector<float> digest = file_.tensors.at("grad.digest").to_vector();
  for (const Parameter& parameter : parameters.list()) {
    const size_t row = std::find(names.begin(), names.end(), parameter.name) - names.begin();
    const Tensor gradient = in_file_order(grad(parameter.value));
    const std::vector<float> values = gradient.to_vector();
    const std::vector<float> probe = seeded_uniform("probe/" + parameter.name, gradient.shape(), {0, 1}, 1).to_vector();
    if (listed("grad.unused", parameter.name)) {
      EXPECT_EQ(dot(values, values), 0) << parameter.name;
      continue;
    }
    compared += row < names.size() ? 1 : 0;
    const double norm = listed("grad.zero", parameter.name) ? 0 : digest.at(2 * row);
    if (norm < 1e-10) {  // It is 0 in theory, and ours is rounding noise.
      EXPECT_LT(std::sqrt(dot(values, values)), 1e-5) << parameter.name;
      continue;
    }
    EXPECT_NEAR(std::sqrt(dot(values, values)), norm, limit * norm) << parameter.name;
    errors.push_back(std::abs(dot(values, probe) - digest.at(2 * row + 1)) / norm);
    EXPECT_LE(errors.back(), limit) << parameter.name;
  }
  EXPECT_EQ(compared, names.size());
  std::sort(errors.begin(), errors.end());
  EXPECT_LE(errors.at(errors.size() / 2), median_limit);
}

Tensor normalised(const Tensor& frame) {
  std::vector<float> values = frame.to_vector();
  for (size_t i = 0; i < values.size(); i += 3) {
    std::swap(values[i], values[i + 2]);
    for (size_t c = 0; c < 3; ++c) values[i + c] = (values[i + c] - colour_means.at(c)) / colour_deviations.at(c);
  }
  return Tensor::from(values, frame.shape(), tested());
}

NamedTensors targets_of(const ReferenceCase& vectors, const std::string& prefix) {
  const auto slots = [&](const std::string& name) {
    const Tensor stored = vectors[prefix + name];
    return stored.reshape({stored.size(0), 1, stored.size(1), stored.rank() > 2 ? stored.size(2) : 1});
  };
  const std::vector<float> mask = slots("mask").to_vector();
  const std::vector<float> category = slots("cat").to_vector();
  std::vector<float> found(3 * mask.size());
  for (size_t i = 0; i < mask.size(); ++i) found[3 * i + static_cast<size_t>(category[i])] = mask[i];
  NamedTensors targets{{"hm", vectors[prefix + "hm"]},
                       {"cell", slots("ind")},
                       {"found", Tensor::from(found, slots("mask").shape().with_channels(3), tested())},
                       {"tracked", slots("tracking_mask").channels(0, 1)}};
  for (const char* name : {"reg", "wh", "tracking", "ltrb_amodal"}) {
    if (vectors.has(prefix + name)) targets[name] = slots(name);
  }
  return targets;
}

NamedTensors ReferenceCase::batch() const {
  const ReferenceCase& vectors = *this;
  NamedTensors batch = has("in.target.hm") ? targets_of(vectors, "in.target.") : NamedTensors();
  for (const auto& [ours, theirs] : {std::pair{"first", "in.img0"},
                                     {"middle", "in.imgt"},
                                     {"last", "in.img1"},
                                     {"flow", "in.flow"},
                                     {"previous_heatmap", "in.pre_hm"}}) {
    if (has(theirs)) batch[ours] = vectors[theirs];
  }
  if (has("in.image"))
    batch.insert({{"frame", normalised(vectors["in.image"])}, {"previous", normalised(vectors["in.pre_image"])}});
  if (has("in.t")) batch["time"] = vectors["in.t"].reshape({vectors["in.t"].numel()});
  if (has("in.valid")) batch["valid"] = 255 * vectors["in.valid"];
  return batch;
}

}  // namespace kinet::testing
