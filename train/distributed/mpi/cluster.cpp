#include <kinet/core/base/error.h>
#include <kinet/train/distributed/cluster.h>
#include <kinet/train/distributed/deadline.h>
#include <mpi.h>

#include <array>
#include <future>

namespace kinet {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> description{};
  int length = 0;
  MPI_Error_string(status, description.data(), &length);
  fail(call, " failed: ", description.data(), ". Another process of the run may have ended.");
}

#define KINET_MPI(name, ...) check(name(__VA_ARGS__), #name)

// Open MPI wants the thread that started it to be the one that ends it. Starting waits for all the other processes
// and cannot be polled, so it is done on a thread that can be left behind.
struct Lifetime {
  std::promise<ProcessPlace> started;
  std::promise<void> leaving;
  std::promise<void> ended;

  void run() {
    try {
      started.set_value(start());
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    leaving.get_future().wait();
    MPI_Finalize();
    ended.set_value();
  }

  static ProcessPlace start() {
    int granted = 0;
    KINET_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    if (granted < MPI_THREAD_SERIALIZED) fail("this MPI was built without support for threads. Use another.");
    KINET_MPI(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    ProcessPlace place;
    MPI_Comm host = MPI_COMM_NULL;
    KINET_MPI(MPI_Comm_rank, MPI_COMM_WORLD, &place.index);
    KINET_MPI(MPI_Comm_size, MPI_COMM_WORLD, &place.count);
    KINET_MPI(MPI_Comm_split_type, MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place.index, MPI_INFO_NULL, &host);
    KINET_MPI(MPI_Comm_rank, host, &place.index_on_host);
    KINET_MPI(MPI_Comm_size, host, &place.count_on_host);
    KINET_MPI(MPI_Comm_free, &host);
    return place;
  }
};

template <class Result>
bool arrives(const std::future<Result>& result, double timeout) {
  for (Deadline deadline(timeout); !deadline.passed();) {
    if (result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) return true;
  }
  return false;
}

class MpiCluster final : public Cluster {
 public:
  explicit MpiCluster(double timeout) : timeout_(timeout) {
    std::future<ProcessPlace> started = lifetime_->started.get_future();
    std::thread([lifetime = lifetime_] { lifetime->run(); }).detach();
    if (!arrives(started, timeout))
      fail("the other processes did not start within ", timeout, " s. Check the launcher's output.",
           for_a_run_in_each_process());
    place_ = started.get();
    if (place_.count != launched_processes()) {
      fail("the launcher started ", launched_processes(), " processes but MPI sees ", place_.count,
           ". Use the mpirun of the MPI that kinet was built with, or srun --mpi=pmix.", for_a_run_in_each_process());
    }
  }

  ProcessPlace place() const override { return place_; }
  void sum(std::span<float> values, const WaitCallback& on_wait) override { sum(values, MPI_FLOAT, on_wait); }
  void sum(std::span<double> values, const WaitCallback& on_wait) override { sum(values, MPI_DOUBLE, on_wait); }

  void broadcast(std::span<std::byte> bytes, const WaitCallback& on_wait) override {
    MPI_Request request = MPI_REQUEST_NULL;
    KINET_MPI(MPI_Ibcast, bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD, &request);
    finish(request, on_wait);
  }

  void leave() override {
    lifetime_->leaving.set_value();
    if (!arrives(lifetime_->ended.get_future(), timeout_))
      fail("the other processes did not end within ", timeout_, " s.");
  }

  void end_all(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  // An all-reduce may round differently on each process. One sum, sent to all, cannot.
  template <class Number>
  void sum(std::span<Number> values, MPI_Datatype type, const WaitCallback& on_wait) {
    MPI_Request request = MPI_REQUEST_NULL;
    const bool root = place_.index == 0;
    KINET_MPI(MPI_Ireduce, root ? MPI_IN_PLACE : values.data(), root ? values.data() : nullptr,
              static_cast<int>(values.size()), type, MPI_SUM, 0, MPI_COMM_WORLD, &request);
    finish(request, on_wait);
    broadcast(std::as_writable_bytes(values), on_wait);
  }

  // MPI moves data only while it is polled, so the first polls come without a pause.
  static void finish(MPI_Request& request, const WaitCallback& on_wait) {
    const std::string awaited = "the other processes (one may have been killed, or its host may be unreachable)";
    for (int polls = 0, done = 0;; polls += polls < 10000 ? 1 : 0) {
      KINET_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
      if (done != 0) return;
      on_wait(awaited);
      if (polls < 10000) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }

  double timeout_;
  std::shared_ptr<Lifetime> lifetime_ = std::make_shared<Lifetime>();
  ProcessPlace place_;
};

}  // namespace

std::shared_ptr<Cluster> join_cluster(double timeout) {
  return launched_processes() > 1 ? std::make_shared<MpiCluster>(timeout) : nullptr;
}

}  // namespace kinet
