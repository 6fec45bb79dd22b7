#include <kinet/core/base/environment.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/support/support.h>
#include <unistd.h>

#include <cmath>
#include <iostream>

namespace kinet::testing {
namespace {

Device tested_device() {
  const std::string name = env::word("KINET_TEST_DEVICE");
  return name.empty() ? Device::cpu() : parse_device(name);
}

/// Ends the process in a test that takes too long, or after one that fails: a GPU's fault would fail all later ones.
class StopAtTrouble final : public ::testing::EmptyTestEventListener {
 public:
  explicit StopAtTrouble(unsigned seconds) : seconds_(seconds) {}

  void OnTestStart(const ::testing::TestInfo& /*test*/) override { alarm(seconds_); }
  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (test.result()->Failed()) std::_Exit(1);
  }

 private:
  unsigned seconds_;
};

}  // namespace

const Stream& tested() {
  // Three threads give uneven shares of the work.
  static const auto* const stream = new Stream(Stream::create(tested_device(), {.threads = 3}));
  return *stream;
}

Path vector_file(const Path& name) {
  const std::string folder = env::word("KINET_TEST_VECTORS");
  return (folder.empty() ? Path(KINET_SOURCE_DIR) / "tests/vectors" : Path(folder)) / name;
}

Tensor random_tensor(const Shape& shape, uint64_t seed, double low, double high) {
  return seeded_uniform("test", shape, {(low + high) / 2, (high - low) / 2}, seed).copy_to(tested());
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return INFINITY;
  const std::vector<float> ours = actual.to_vector();
  const std::vector<float> theirs = expected.to_vector();
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    error += std::pow(double{ours[i]} - theirs[i], 2);
    norm += std::pow(double{theirs[i]}, 2);
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

::testing::AssertionResult mentions(const std::string& message, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    if (message.find(part) == std::string::npos)
      return ::testing::AssertionFailure() << "'" << part << "' is not in: " << message;
  }
  return ::testing::AssertionSuccess() << message;
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "kinet-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create ", pattern);
  path_ = std::filesystem::canonical(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path write_fresh_weights(const TemporaryFolder& folder, const std::string& model, const ModelSettings& settings) {
  Path path = folder / (model + ".safetensors");
  write_weights(path, model, find_model(model).make({}, 1, settings)->parameters().state(), settings);
  return path;
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name), before_(env::word(name)) {
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_.c_str(), 1); }

}  // namespace kinet::testing

int kinet::testing::run_tests(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (const kinet::Device device = kinet::testing::tested_device(); device.is_cuda() && kinet::find_gpus().count == 0) {
    std::cout << "Skipped on " << device << ": " << kinet::find_gpus().why_none << ".\n";
    return 77;
  }
  if (const int seconds = kinet::env::integer("KINET_TEST_LIMIT", 0); seconds > 0) {  // tests/gpu-check sets it.
    ::testing::TestEventListeners& listeners = ::testing::UnitTest::GetInstance()->listeners();
    ::testing::TestEventListener* printer = listeners.Release(listeners.default_result_printer());
    listeners.Append(new StopAtTrouble(seconds));
    listeners.Append(printer);  // The last hears of a test's end first.
  }
  return RUN_ALL_TESTS();
}
