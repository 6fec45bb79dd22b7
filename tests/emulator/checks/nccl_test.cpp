// The stand-in for NCCL must refuse what would hang or corrupt a real run.
#include <kinet/autograd/ops.h>
#include <kinet/data/loader/feeder.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/distributed/reducer.h>

#include <thread>

namespace kinet::testing {
namespace {

using Calls = std::function<void(int rank, Reducer& reducer, const Tensor& values)>;

// Two ranks make these calls, each on eight values of its rank plus one. Returns the first rank's values.
std::vector<float> exchange(const Calls& calls, int second_gpu = 1) {
  const emulator::Reconfigured machine([](emulator::Settings& settings) { settings.gpus = 2; });
  const auto team = std::make_shared<Team>(2, nullptr, 60);
  std::vector<float> result;
  Team::run(team, [&](int rank) {
    const Stream stream = Stream::create(Device::cuda(rank * second_gpu));
    const Tensor values = full({8}, static_cast<float>(rank + 1), stream);
    std::unique_ptr<Reducer> reducer;
    try {
      reducer = make_reducer(*team, rank, stream);
      calls(rank, *reducer, values);
      reducer->join();
      wait_for(stream.record(), team->wait_callback(), "the exchange");
      if (rank == 0) result = values.to_vector();
      reducer->finish();
      team->meet(rank);
    } catch (...) {
      team->fail(std::current_exception());
    }
  });
  return result;
}

TEST(NcclStandIn, Sums) {
  EXPECT_EQ(exchange([](int, Reducer& reducer, const Tensor& values) { reducer.sum(values); }),
            std::vector<float>(8, 3));
}

TEST(NcclStandIn, AFaultIsFoundWhileItsReplicaWaitsForOneThatIsStuckInTheDriver) {
  const auto calls = [](int rank, Reducer& reducer, const Tensor& values) {
    if (rank == 1) {
      emulator::Settings settings = emulator::settings();
      settings.launches_until_fault = 1;
      emulator::configure(settings);
      fill(values, 0);
    }
    reducer.sum(values);
    if (rank == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));  // The other reaches the next exchange.
      reducer.join();
      values.stream().synchronize();
    }
    reducer.sum(values);
  };
  EXPECT_TRUE(fails_with([&] { exchange(calls); }, {"cuda:1", "illegal memory access", "fill"}));
}

TEST(NcclStandIn, RefusesCountsThatDiffer) {
  const Calls calls = [](int rank, Reducer& reducer, const Tensor& values) { reducer.sum(values.slice(0, rank, 8)); };
  EXPECT_TRUE(fails_with([&] { exchange(calls); }, {"NCCL failed", "a sum of 8", "a sum of 7"}));
}

TEST(NcclStandIn, RefusesCollectivesInAnotherOrder) {
  const Calls calls = [](int rank, Reducer& reducer, const Tensor& values) {
    for (const int turn : {0, 1}) turn == rank ? reducer.sum(values) : reducer.broadcast(values);
  };
  EXPECT_TRUE(fails_with([&] { exchange(calls); }, {"NCCL failed", "a sum", "a broadcast"}));
}

TEST(NcclStandIn, RefusesAnotherDevicesBuffer) {
  const Tensor first = zeros({8}, Device::cuda(0));
  const Calls calls = [&](int rank, Reducer& reducer, const Tensor& values) {
    reducer.sum(rank == 1 ? first : values);
  };
  EXPECT_TRUE(fails_with([&] { exchange(calls); }, {"not on the communicator's device, cuda:1"}));
}

TEST(NcclStandIn, RefusesTwoRanksOnOneDevice) {
  EXPECT_TRUE(fails_with([] { exchange([](int, Reducer&, const Tensor&) {}, 0); }, {"Duplicate GPU"}));
}

}  // namespace
}  // namespace kinet::testing
