#include <kinet/apps/chosen_weights.h>
#include <kinet/core/base/error.h>
#include <kinet/inference/weights/bundled.h>

namespace kinet::apps {

Weights chosen_weights(const Arguments& arguments, const std::string& usual_model) {
  const std::string model = arguments.get("model", std::string());
  return read_weights(arguments.has("weights") ? Path(arguments.required("weights", "a checkpoint or a run's folder"))
                                               : bundled_weights(model.empty() ? usual_model : model),
                      model);
}

std::vector<std::string> notices_about(const Weights& weights, const Arguments& arguments) {
  if (!arguments.has("weights")) {
    return {
        weights.model->task == TaskKind::flow
            ? text("These are the bundled weights. The authors' are better: --weights ", weights.model->name, "-things")
            : "These are the bundled weights. The authors' are better: " + weights.model->published_weights};
  }
  return weights.left_out.empty() ? std::vector<std::string>() : std::vector{weights.notice()};
}

}  // namespace kinet::apps
