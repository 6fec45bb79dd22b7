#pragma once

#include <kinet/apps/command.h>
#include <kinet/inference/weights/weights.h>

namespace kinet::apps {

/// The weights of --weights, or else the bundled ones of --model or of `usual_model`.
Weights chosen_weights(const Arguments& arguments, const std::string& usual_model = "ifrnet-s");

/// What a command says about its weights before it starts.
std::vector<std::string> notices_about(const Weights& weights, const Arguments& arguments);

}  // namespace kinet::apps
