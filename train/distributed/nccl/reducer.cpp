#include <kinet/core/base/error.h>
#include <kinet/core/cuda/faults.h>
#include <kinet/core/cuda/library.h>
#include <kinet/core/cuda/stream.h>
#include <kinet/train/distributed/reducer.h>
#include <nccl.h>

#include <utility>

#define KINET_NCCL(name) KINET_VENDOR_FUNCTION(nccl, name)

namespace kinet {
namespace {

void check(ncclResult_t result, Device device) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  const OnDevice on(device);
  rule_out_fault("NCCL");
  fail("NCCL failed on ", device, ": ", KINET_NCCL(ncclGetErrorString)(result), " (",
       KINET_NCCL(ncclGetLastError)(nullptr), "). NCCL_DEBUG=WARN tells more.");
}

/// Non-blocking, because only such a communicator can be aborted safely, and only while no thread is inside it.
class Communicator final : public Watched {
 public:
  Communicator(Device device, int ranks, const ncclUniqueId& id, int rank)
      : device_(device), idle_(Stream::create(device)) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const OnDevice on(device);
    check(KINET_NCCL(ncclCommInitRankConfig)(&handle_, ranks, id, rank, &config), device);
  }

  ~Communicator() override { abort(); }

  /// Calls `function(communicator)`.
  template <class Function>
  void call(const Function& function) {
    const std::lock_guard lock(mutex_);
    if (handle_ == nullptr) fail("NCCL was aborted");
    const OnDevice on(device_);
    check(function(handle_), device_);
  }

  /// Waits until the last call has been carried out: a collective is in its stream only then.
  void wait_until_ready(const WaitCallback& on_wait) {
    const std::string awaited = text("NCCL to connect ", device_, " to the other GPUs");
    ncclResult_t state = ncclInProgress;
    while (true) {
      call([&](ncclComm_t handle) { return ask(handle, state); });
      if (state != ncclInProgress) return;
      on_wait(awaited);
      std::this_thread::yield();
    }
  }

  // A kernel's fault must be found here too. Its own replica may be waiting for another, and that one inside the driver
  // for a collective that the faulty GPU will never join.
  void poll() override {
    bind_thread(device_);
    rule_out_fault("the watchdog", cudaStreamQuery(idle_.cuda().handle()));
    const std::unique_lock lock(mutex_, std::try_to_lock);
    ncclResult_t state = ncclSuccess;
    if (lock && handle_ != nullptr && !finished_) check(ask(handle_, state), device_);
  }

  void finish() {
    const std::lock_guard lock(mutex_);
    finished_ = true;
  }

  // Also the end of a run that went well: unlike ncclCommDestroy, it waits for no other rank.
  void abort() noexcept override {
    const std::lock_guard lock(mutex_);
    if (handle_ == nullptr) return;
    const OnDevice on(device_, std::nothrow);
    abort_(std::exchange(handle_, nullptr));
  }

 private:
  static ncclResult_t ask(ncclComm_t handle, ncclResult_t& state) {
    const ncclResult_t result = KINET_NCCL(ncclCommGetAsyncError)(handle, &state);
    return result != ncclSuccess ? result : state;
  }

  Device device_;
  Stream idle_;  // It gets no work, so a query tells of the device alone.
  decltype(&ncclCommAbort) abort_ = KINET_NCCL(ncclCommAbort);  // Looked up while that may still throw.
  std::mutex mutex_;
  ncclComm_t handle_ = nullptr;
  bool finished_ = false;
};

class NcclReducer final : public Reducer {
 public:
  NcclReducer(Team& team, int member, const Stream& stream)
      : team_(team), member_(member), compute_(stream), exchange_(Stream::create(stream.device())) {
    ncclUniqueId id{};
    if (team.rank_of(member) == 0) check(KINET_NCCL(ncclGetUniqueId)(&id), stream.device());
    team.broadcast(member, std::as_writable_bytes(std::span(&id, 1)));
    communicator_ = std::make_shared<Communicator>(stream.device(), team.size(), id, team.rank_of(member));
    team.watch(communicator_);
    communicator_->wait_until_ready(team.wait_callback());
  }

  ~NcclReducer() override { communicator_->abort(); }

  void broadcast(const Tensor& values) override {
    enqueue("NCCL broadcast", [&, data = values.write_bytes()](ncclComm_t handle) {
      return KINET_NCCL(ncclBroadcast)(data, data, values.numel(), ncclFloat32, 0, handle, exchange_.cuda().handle());
    });
  }

  void sum(const Tensor& values) override {
    enqueue("NCCL all-reduce", [&, data = values.write_bytes()](ncclComm_t handle) {
      return KINET_NCCL(ncclAllReduce)(data, data, values.numel(), ncclFloat32, ncclSum, handle,
                                       exchange_.cuda().handle());
    });
  }

  void join() override { compute_.wait(exchange_.record()); }
  void finish() override { communicator_->finish(); }

 private:
  // If one replica went on to a call that waits for its GPU, such as cudaFree, before another had enqueued its half
  // of the collective, the two could deadlock inside the driver. So they meet before and after.
  template <class Collective>
  void enqueue(const char* name, const Collective& collective) {
    exchange_.wait(compute_.record());
    team_.meet(member_);
    communicator_->call(collective);
    communicator_->wait_until_ready(team_.wait_callback());
    team_.meet(member_);
    exchange_.cuda().launched(name, cudaSuccess);
  }

  Team& team_;
  int member_;
  Stream compute_;
  Stream exchange_;
  std::shared_ptr<Communicator> communicator_;
};

}  // namespace

std::unique_ptr<Reducer> make_nccl_reducer(Team& team, int member, const Stream& stream) {
  return std::make_unique<NcclReducer>(team, member, stream);
}

}  // namespace kinet
