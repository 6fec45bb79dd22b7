#include <kinet/models/config.h>
#include <kinet/models/tracking_model.h>

namespace kinet {

NamedTensors TrackingModel::heads(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap) const {
  NamedTensors all = predict(frame, previous, previous_heatmap, Phase::inference);
  all.insert({{"hm", {}}, {"wh", {}}});
  for (const auto& [name, channels] : tracking_heads) {
    const Shape shape{frame.size(0), frame.size(1) / 4, frame.size(2) / 4,
                      channels > 0 ? channels : tracking_config_.classes};
    if (all.contains(name)) all[name] = checked(name, all[name], shape);
  }
  return all;
}

void TrackingModel::read_config(const ModelSettings& settings) {
  const auto threshold = setting_number<float>(settings, "threshold");
  const std::string& names = setting_word(settings, "class-names");
  tracking_config_ = {.classes = setting_number<int>(settings, "classes"),
                      .class_names = names.empty() ? std::vector<std::string>() : split(names, ','),
                      .input_size = parse_size(setting_word(settings, "input-size")),
                      .threshold = threshold,
                      .new_threshold = setting_number_if_any<float>(settings, "new-threshold").value_or(threshold),
                      .pre_threshold = setting_number_if_any<float>(settings, "pre-threshold").value_or(threshold),
                      .max_age = setting_number<int>(settings, "max-age"),
                      .flip_test = setting_word(settings, "flip-test") == "true",
                      .fits_whole = setting_word(settings, "fit") == "whole"};
}

}  // namespace kinet
