#include <kinet/apps/model_flags.h>

namespace kinet::apps {

FlagGroup model_flags() {
  return {"Flow model",
          {{"iters", "N", "Refinements: rpknet 12; neuflow2 8 at stride 8, and 7 in training"},
           {"coarse-iters", "N", "neuflow2's refinements at stride 16: 1, and 4 in training"},
           {"corr-mode", "NAME", "local (the default), or allpairs: the same result from a large matrix"},
           {"padding", "NAME", "split (the default), or bottom, as for KITTI's benchmark"},
           {"norm-groups", "N", "rpknet's, unless the weights file says (default 8)"},
           {"convention", "NAME", "neuflow2's, unless the file says: ptlflow (BGR, resized) or authors (RGB, padded)"},
           {"gamma", "F", "In training, the weight of a prediction against the next (default: the recipe's)"}}};
}

ModelSettings apply_model_flags(const Arguments& arguments, ModelSettings settings) {
  for (const Flag& flag : model_flags().flags) {
    if (arguments.has(flag.name)) settings[flag.name] = arguments.get(flag.name, std::string());
  }
  return settings;
}

}  // namespace kinet::apps
