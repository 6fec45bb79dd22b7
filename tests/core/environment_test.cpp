#include <kinet/core/base/environment.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

TEST(Environment, ASwitchTakesWordsAndIsReadAnewEachTime) {
  for (const char* word : {"0", "off", "False"}) {
    const ScopedVariable set("KINET_WINOGRAD", word);
    EXPECT_FALSE(env::winograd()) << word;
  }
  for (const char* word : {"1", "ON", "true", ""}) {
    const ScopedVariable set("KINET_WINOGRAD", word);
    EXPECT_TRUE(env::winograd()) << word;
  }
}

TEST(Environment, AValueThatCannotBeParsedIsRefused) {
  const ScopedVariable winograd("KINET_WINOGRAD", "of");
  EXPECT_TRUE(fails_with([] { Stream::create(Device::cpu(), {.threads = 1}); }, {"KINET_WINOGRAD is 'of'", "off"}));
  const ScopedVariable cpus("SLURM_CPUS_PER_TASK", "two");
  EXPECT_TRUE(fails_with([] { available_cpus(); }, {"SLURM_CPUS_PER_TASK is 'two'", "whole number"}));
}

}  // namespace
}  // namespace kinet::testing
