#pragma once

#include <kinet/data/triplets/triplet_set.h>
#include <kinet/models/registry.h>
#include <kinet/train/benchmark.h>

// How frame interpolation is scored and shown.
namespace kinet {

/// PSNR, SSIM and IE, under the set's protocol.
Benchmark interpolation_benchmark(const TripletSet& set);

/// Side by side, for a batch of one: the two frames overlaid, the prediction, and the truth.
Image interpolation_preview(const Model& model, const NamedTensors& sample);

}  // namespace kinet
