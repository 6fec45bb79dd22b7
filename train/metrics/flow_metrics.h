#pragma once

#include <kinet/data/formats/flow.h>

namespace kinet {

/// PTLFlow's scores of one image, over the valid pixels of the truth. Without any, all are 0.
struct FlowScores {
  double epe = 0;    ///< The mean distance, in pixels.
  double flall = 0;  ///< The percentage of errors above both 3 pixels and 5 % of the true length.
  double px1 = 0;    ///< The shares of errors below 1, 3 and 5 pixels, so higher is better.
  double px3 = 0;
  double px5 = 0;
  double wauc = 0;  ///< The weighted area under the curve of such shares up to 5 pixels, in percent.
};

FlowScores score_flow(const FlowField& prediction, const FlowField& truth);

}  // namespace kinet
