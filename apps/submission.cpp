#include <kinet/apps/model_flags.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/submission.h>
#include <kinet/data/files/output.h>
#include <kinet/data/sets/pairs/submission.h>
#include <kinet/data/sets/source.h>
#include <kinet/inference/flow_estimator.h>

namespace kinet::apps {

void write_submission(const Arguments& arguments, const Weights& weights, const DeviceChoice& chosen) {
  for (const char* flag : {"csv", "json", "scale"}) {
    if (arguments.has(flag)) fail<UsageError>("--", flag, " means nothing with --submit. Leave it out.");
  }
  const Path folder = arguments.required("submit", "");
  const std::vector<DataSource> sources = data_sources(arguments, "data", parse_roots(arguments.all("root")));
  if (sources.size() > 1) fail<UsageError>("a submission is for one benchmark. Give --data one folder.");
  if (is_folder(folder))
    fail<UsageError>(folder.string(),
                     " is there already, and a submission must hold nothing else. Give --submit a new folder.");
  const std::vector<TestSequence> sequences = list_test_sequences(sources[0].path);
  FlowEstimator model(weights, {.device = chosen.device,
                                .threads = chosen.options.threads,
                                .precision = chosen.options.precision,
                                .settings = apply_model_flags(arguments),
                                .warm_start = arguments.get("warm-start", false)});
  const PendingOutput output({.path = folder, .role_of = [](const Path&) { return OutputSpec::similar; }});
  Console console;
  console.notice(
      text("Running ", model.model_name(), weights.model->describe(model.settings()), " on ", chosen.description, "."));
  int64_t written = 0;
  for (size_t done = 0; const TestSequence& sequence : sequences) {
    model.reset();
    for (size_t i = 0; i < sequence.frames.size(); ++i) {
      const std::optional<FlowField> flow = model.next(read_image(sequence.frames[i]));
      if (i == 0) continue;
      if (!flow)
        fail(sequence.frames[i].string(), " is not of the size of the frame before it. Unpack the data set again.");
      make_folder((output.path() / sequence.flows[i - 1]).parent_path());
      write_flow(output.path() / sequence.flows[i - 1], *flow);
      ++written;
    }
    ++done;
    console.progress(static_cast<double>(done) / static_cast<double>(sequences.size()), text(written, " flows"),
                     done % 20 == 0);
  }
  console.finish();
  output.finish();
  console.notice(text("Wrote ", written, " flows to ", folder.string(), "."));
}

}  // namespace kinet::apps
