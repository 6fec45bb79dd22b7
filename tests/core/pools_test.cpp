#include <kinet/core/base/host_limits.h>
#include <kinet/core/base/random.h>
#include <kinet/core/memory/memory_plan.h>
#include <kinet/core/threads/thread_pool.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

TEST(ControlGroups, AreAProcesssOwnAndAllAboveIt) {
  const std::string root = "/sys/fs/cgroup";
  EXPECT_EQ(control_groups("cpu", std::istringstream("3:cpuset:/x\n2:cpu,cpuacct:/old\n0::/slurm/job:7\n")),
            (std::vector{root, root + "/cpu", root + "/cpu/old", root + "/slurm/job:7", root + "/slurm"}));
}

TEST(MemoryPools, LiveBlocksNeverOverlapAndAllMemoryComesBack) {
  MemoryPool pool(host_memory());
  Random random(1);
  std::map<std::byte*, size_t> live;
  for (int turn = 0; turn < 5000; ++turn) {
    if (std::ssize(live) > random.below(60)) {
      const auto victim = std::next(live.begin(), random.below(std::ssize(live)));
      pool.release(victim->first);
      live.erase(victim);
      continue;
    }
    const size_t bytes = 1 + random.below(int64_t{1} << random.below(23));
    auto* start = static_cast<std::byte*>(pool.allocate(bytes));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(start) % 256, 0);
    const auto after = live.lower_bound(start);
    ASSERT_TRUE(after == live.end() || start + bytes <= after->first);
    ASSERT_TRUE(after == live.begin() || std::prev(after)->first + std::prev(after)->second <= start);
    live[start] = bytes;
  }
  for (const auto& [start, bytes] : live) pool.release(start);
  pool.trim();
  EXPECT_EQ(pool.usage().in_use, 0);
  EXPECT_EQ(pool.usage().reserved, 0);
}

TEST(MemoryPlans, PlacesAreReusedAndThoseInUseTogetherNeverOverlap) {
  const auto work = [](MemoryPool& pool) {
    Random random(1);
    std::map<std::byte*, size_t> live;
    std::vector<std::byte*> order;
    size_t peak = 0;
    for (int turn = 0; turn < 3000; ++turn) {
      if (std::ssize(order) > random.below(60)) {
        const auto victim = order.begin() + random.below(std::ssize(order));
        pool.release(*victim);
        live.erase(*victim);
        order.erase(victim);
        continue;
      }
      const size_t bytes = 1 + random.below(100'000);
      auto* start = order.emplace_back(static_cast<std::byte*>(pool.allocate(bytes)));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(start) % 256, 0);
      const auto after = live.lower_bound(start);
      EXPECT_TRUE(after == live.end() || start + bytes <= after->first);
      EXPECT_TRUE(after == live.begin() || std::prev(after)->first + std::prev(after)->second <= start);
      live[start] = bytes;
      peak = std::max(peak, pool.usage().in_use);
    }
    return std::pair(order, peak);
  };
  const auto source = std::make_shared<MemoryPool>(host_memory());
  const auto trace = std::make_shared<MemoryTrace>();
  const std::shared_ptr<MemoryPool> tracing = tracing_pool(source, trace);
  const auto [results, peak] = work(*tracing);
  const MemoryPlan plan = plan_memory(*trace);
  for (std::byte* result : results) tracing->release(result);
  EXPECT_LT(plan.scratch_bytes, peak * 3 / 2);

  const PlannedMemory memory(plan, allocate_block(source, plan.scratch_bytes),
                             allocate_block(source, plan.lasting_bytes));
  const std::vector<std::byte*> lasting = work(*memory.pool()).first;
  memory.finish();
  EXPECT_EQ(source->usage().in_use, plan.lasting_bytes);
  EXPECT_TRUE(fails_with([&] { memory.pool()->allocate(1); }, {"the same tensors"}));
  for (std::byte* result : lasting) memory.pool()->release(result);
}

TEST(ThreadPools, EveryTaskRunsOnceAlsoWithTwoCallers) {
  ThreadPool pool(4);
  const auto count_visits = [&] {
    for (int tasks = 0; tasks < 200; ++tasks) {
      std::vector<int> visits(tasks);
      pool.run(tasks, [&](int64_t task, int worker) { visits[task] += worker < 4 ? 1 : 100; });
      ASSERT_EQ(visits, std::vector<int>(tasks, 1));
    }
  };
  const std::jthread other(count_visits);
  count_visits();
}

// Checkpoints count on these numbers: they fix the order and augmentation of a resumed run.
TEST(RandomNumbers, AreSplitMix64) {
  Random random(0);
  EXPECT_EQ(random.next(), 0xE220A8397B1DCDAF);
  EXPECT_EQ(random.next(), 0x6E789E6AA1B965F4);
  EXPECT_EQ(random.fork(3).next(), random.fork(3).next());
  EXPECT_NE(random.fork(3).next(), random.fork(4).next());
}

}  // namespace
}  // namespace kinet::testing
