#pragma once

#include <kinet/train/job.h>

namespace kinet {

/// Where a run's model settings come from. Of those that have a setting, the first wins.
struct SettingSources {
  ModelSettings data;     ///< What the model must have to learn the data, such as the number of classes.
  ModelSettings given;    ///< The flags, or the checkpoint of a resumed run.
  ModelSettings weights;  ///< What the weights' file stores. When fine-tuning, also their loss.
  ModelSettings recipe;
  ModelSettings data_fallback;  ///< What the data suggests. The model's defaults come last.

  ModelSettings merged() const {
    ModelSettings all;
    for (const ModelSettings* source : {&data, &given, &weights, &recipe, &data_fallback})
      all.insert(source->begin(), source->end());
    return all;
  }
};

/// Opens the job's training and validation data, adds what it says to `sources`, and resolves the job's model settings.
void open_data(TrainingJob& job, const Recipe& recipe, SettingSources sources);

}  // namespace kinet
