#include <kinet/apps/model_flags.h>

namespace kinet::apps {

FlagGroup interpolation_flags() {
  return {"Interpolation model",
          {{"times", "WORD", "Which the weights know: any, or middle, from which others are reached by halving"}}};
}

FlagGroup short_run_flags() {
  return {"Losses for short runs (defaults: the recipe's, or off)",
          {{"plain-loss", "W",
            "For IFRNet: Charbonnier's plus W times the flows' error. Or coarse, to train only the two coarse "
            "decoders, on flow"},
           {"matching-loss", "WORD",
            "For neuflow: also score its matches. first and cells stop at stride 8, and pixels goes on; the last two "
            "fix the norms' statistics"}}};
}

FlagGroup flow_flags() {
  return {"Flow model",
          {{"iters", "N", "Refinements: rpknet 12; neuflow2 8 at stride 8, and 7 in training"},
           {"coarse-iters", "N", "neuflow2's refinements at stride 16: 1, and 4 in training"},
           {"corr-mode", "NAME", "local (the default), or allpairs: the same result from a large matrix"},
           {"padding", "NAME", "split (the default), or bottom, as for KITTI's benchmark"},
           {"norm-groups", "N", "rpknet's, unless the weights file says (default 8)"},
           {"convention", "NAME", "neuflow2's, unless the file says: ptlflow (BGR, resized) or authors (RGB, padded)"},
           {"gamma", "F", "In training, the weight of a prediction against the next (default: the recipe's)"}}};
}

FlagGroup tracker_flags() {
  return {
      "Tracker",
      {{"input-size", "WxH", "What frames are fitted to, or frame for their own size (default: that of the weights)"},
       {"threshold", "SCORE", "Needed to report, start and remember a track (default 0.3)"},
       {"new-threshold", "SCORE", "A higher one to start a track"},
       {"pre-threshold", "SCORE", "A higher one to be drawn in the next frame's heatmap"},
       {"max-age", "N", "A track that is not found waits for N - 1 frames (default 1)"},
       {"flip-test", nullptr, "Also run the mirror image, and average"},
       {"class-names", "A,B", "For KITTI's format (default: those of the weights)"}}};
}

FlagGroup tracker_training_flags() {
  return {"Training a tracker (defaults: the recipe's)",
          {{"heads", "LIST", "hm,reg,wh and any of tracking, ltrb, ltrb_amodal"},
           {"stems", "LIST", "The inputs beside the frame: pre_img,pre_hm (the default), one of them, or none"},
           {"hm-disturb", "F", "Blobs of the previous heatmap move by this share of their box"},
           {"lost-disturb", "F", "The chance that one is left out"},
           {"fp-disturb", "F", "The chance that one gets a false twin"},
           {"shift-disturb", "F", "The previous frame's crop moves by this share"},
           {"scale-disturb", "F", "It also grows or shrinks by this share"},
           {"same-aug", nullptr, "Those two apply only if a frame is its own previous one; or give --same-aug=false"},
           {"max-frame-dist", "N", "The previous frame is less than N frames away"},
           {"max-objects", "N", "Annotations of a frame that count"}}};
}

ModelSettings apply_model_flags(const Arguments& arguments, ModelSettings settings) {
  for (const FlagGroup& group :
       {interpolation_flags(), short_run_flags(), flow_flags(), tracker_flags(), tracker_training_flags()}) {
    for (const Flag& flag : group.flags) {
      if (arguments.has(flag.name)) settings[flag.name] = arguments.get(flag.name, std::string());
    }
  }
  return settings;
}

}  // namespace kinet::apps
