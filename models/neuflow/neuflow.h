#pragma once

#include <kinet/models/flow_model.h>

#include <memory>

// NeuFlow (Zhang, Jiang and Singh, 2024) and NeuFlow v2 (with Gupta), as PTLFlow defines them. Both match globally at
// stride 16, refine at stride 8, and enlarge by a learned convex mix.
namespace kinet {

constexpr int neuflow_stride = 16;

std::unique_ptr<FlowModel> make_neuflow(const Stream& stream, std::optional<uint64_t> seed);
std::unique_ptr<FlowModel> make_neuflow2(const Stream& stream, std::optional<uint64_t> seed);

}  // namespace kinet
