#include <kinet/core/base/parse.h>
#include <kinet/runtime.h>
#include <kinet/tests/apps/process.h>

#include <iterator>
#include <set>
#include <sstream>

namespace kinet::testing {
namespace {

Words words_of_line(const std::string& line) {
  std::istringstream in(line);
  return {std::istream_iterator<std::string>(in), std::istream_iterator<std::string>()};
}

// A flag is listed if it starts a line, as in "-o, --output PATH". A mention in an example or a sentence is not enough.
std::set<std::string> flags_listed_in(const std::string& help) {
  std::set<std::string> flags;
  std::istringstream in(help);
  for (std::string line; std::getline(in, line);) {
    for (const std::string& word : words_of_line(line)) {
      if (!word.starts_with('-')) break;
      flags.insert(word.substr(0, word.find_first_of(",=[")));
    }
  }
  return flags;
}

TEST(ReleasedFlags, AreAllStillListed) {
  std::map<std::string, Words> released;
  for (const std::string& line : read_lines(Path(KINET_SOURCE_DIR) / "tests/compatibility/flags.txt")) {
    if (line.empty() || line.starts_with('#')) continue;
    const Words words = words_of_line(line);
    released[words[0]] = released[words[0]] + Words(words.begin() + 1, words.end());
  }
  EXPECT_EQ(released.size(), 6U);
  for (const auto& [name, flags] : released) {
    const Outcome help = run(command(name) + Words{"--help-all"});
    ASSERT_TRUE(help.succeeded()) << name;
    const std::set<std::string> listed = flags_listed_in(help.out);
    for (const std::string& flag : flags) EXPECT_TRUE(listed.contains(flag)) << name << " no longer lists " << flag;
  }
}

// The expected words are those that release c0b874d prints.
TEST(ReleasedFlags, ResolveToTheSameRuns) {
  const auto expect_run = [](TrainSettings settings, const std::string& recipe, const std::string& length,
                             const std::string& rate) {
    settings.device = "cpu";
    EXPECT_TRUE(mentions(join(new_job(settings).summary, " "),
                         {"The recipe is " + recipe, "Global batch " + length + " steps in all", rate}));
  };
  expect_run({.model = "ifrnet"}, "synthetic.", "8 of 64x64 crops; 1500", "muon at 0.001, cosine");
  expect_run({.model = "ifrnet-s", .recipe = "gopro"}, "gopro.", "56 of 224x224 crops; 106800",
             "adamw at 0.0001, cosine");
  expect_run({.model = "ifrnet-s", .recipe = "bundled-4"}, "bundled-4.", "3 of 192x192 crops; 2600",
             "muon at 0.0004, cosine");
  expect_run({.model = "rpknet"}, "synthetic (corr-mode local, iters 3, norm-groups 8, padding split, refine off)",
             "4 of 96x96 crops; 1000", "muon at 0.001, cosine");
  expect_run({.model = "rpknet", .recipe = "sintel"}, "sintel (corr-mode local, iters 12,", "6 of 768x352 crops; 6664",
             "adamw at 0.000125, one-cycle");
  expect_run({.model = "neuflow", .recipe = "kitti"}, "kitti (padding split, refine off)",
             "64 of 1152x320 crops; 1000000", "adamw at 0.0002, step");
  expect_run({.model = "neuflow2"}, "synthetic (coarse-iters 1, convention ptlflow, corr-mode local, iters 2,",
             "4 of 96x96 crops; 1000", "muon at 0.001, cosine");
  expect_run({.model = "dla"}, "synthetic (classes 1, heads hm,reg,wh,tracking, input-size 96x96,",
             "8 of 96x96 crops; 1500", "adamw at 0.001, one-cycle");
  expect_run({.model = "dla", .recipe = "mot"},
             "mot (classes 1, heads hm,reg,wh,tracking,ltrb_amodal, input-size 960x544,", "32 of 960x544 crops; 21840",
             "adamw at 0.000125, step");
  expect_run({.weights = bundled_weights("rpknet")},
             "fine-tune (corr-mode local, iters 12, norm-groups 8, padding split, refine on)",
             "2 of 448x320 crops; 1500", "adamw at 2e-05, cosine");
}

TEST(ReleasedFlags, BeatTheWeightsWhichBeatTheRecipe) {
  const TrainingJob job = new_job({.recipe = "bundled-1",
                                   .weights = bundled_weights("rpknet"),
                                   .model_settings = {{"iters", "2"}},
                                   .data = {DataSource{"synthetic"}}});
  EXPECT_EQ(job.settings.model_settings.at("iters"), "2");
  EXPECT_EQ(job.settings.model_settings.at("refine"), "on");
  EXPECT_EQ(job.settings.model_settings.at("feature-loss"), "1");
  EXPECT_EQ(job.settings.model_settings.at("gamma"), "0.8");
}

}  // namespace
}  // namespace kinet::testing
