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
    const ModelInfo& model = *weights.model;
    return {"The authors' weights are better than these bundled ones: " +
            (model.task == TaskKind::flow ? text("--weights ", model.name, "-things downloads them.")
                                          : model.published_weights)};
  }
  return weights.left_out.empty() ? std::vector<std::string>() : std::vector{weights.notice()};
}

}  // namespace kinet::apps
