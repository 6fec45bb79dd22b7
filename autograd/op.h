#pragma once

#include <kinet/autograd/access.h>
#include <kinet/autograd/gradient.h>
#include <kinet/autograd/precision.h>
#include <kinet/autograd/tape.h>
#include <kinet/core/base/error.h>

// What an op and its gradient are written with. docs/contributing/extending.md walks through one.

namespace kinet {

struct SavedValues;

/// Where an input's gradient goes. It does not keep the input's values.
struct Target {
  std::shared_ptr<Gradient> gradient;  ///< Null if none is wanted.
  Layout layout;

  bool wanted() const { return gradient != nullptr; }
  const Shape& shape() const { return layout.shape; }
};

/// A tensor kept for backward, with the version that it had.
class Saved : public Target {
 public:
  Saved() = default;
  Saved(const char* role, const Tensor& tensor);

  /// Throws if any of it has been overwritten since. `site` is the op that saved it.
  Tensor unpack(const CallSite& site) const;
  bool is_overwritten() const { return first_overwrite() != nullptr; }

 private:
  const Storage::Write* first_overwrite() const;

  const char* role_ = nullptr;
  std::shared_ptr<SavedValues> values_;
  std::shared_ptr<const Storage::WriteLog> writes_;
  uint64_t version_ = 0;
};

/// What the two halves of an op share: a name for errors, a stream, and kernels to launch on it.
class OpHalf {
 public:
  OpHalf(const OpHalf&) = delete;
  OpHalf& operator=(const OpHalf&) = delete;

  const Stream& stream() const { return stream_; }
  Tensor empty(const Shape& shape, DType dtype = DType::float32) const { return Tensor::empty(shape, stream_, dtype); }

  /// An uninitialised tensor for activations, laid out by `empty_padded`.
  Tensor result(const Shape& shape, DType dtype) const { return empty_padded(shape, stream_, dtype); }

  template <class Kernel>
  void run(const Kernel& kernel) const {
    before_kernel();
    stream_.launch(kernel);
    after_kernel();
  }

  template <class... Parts>
  void require(bool condition, const Parts&... why) const {
    if (!condition) fail(site_, ": ", why...);
  }
  void require_image(const Tensor& x) const;
  /// Throws unless `flow` has two channels and the size of `image`.
  void require_flow(const Tensor& image, const Tensor& flow) const;
  /// Throws unless `tensor` is [channels] or undefined.
  void require_per_channel(const char* role, const Tensor& tensor, int64_t channels) const;

 protected:
  OpHalf(const CallSite& site, Stream stream, std::vector<Tensor> inputs);
  ~OpHalf() = default;

  const CallSite& site() const { return site_; }
  const std::vector<Tensor>& inputs() const { return inputs_; }

 private:
  void before_kernel() const;
  void after_kernel() const;
  void check_anomalies() const;

  CallSite site_;
  InCallSite current_;
  Stream stream_;
  std::vector<Tensor> inputs_;
};

/// An op's backward half. It adds to the gradients of its inputs.
class Backward : public OpHalf {
 public:
  Backward(const CallSite& forward, const Tensor& d_out);

  /// The gradient of the op's output. The op may overwrite it.
  const Tensor& d_out() const { return inputs().front(); }
  Tensor value(const Saved& saved) const { return saved.unpack(forward_); }
  Access<const float> read(const Saved& saved) const { return kinet::read(value(saved)); }

  // An input's gradient is delivered by one of three calls. The first two give an undefined tensor if none is wanted,
  // and the tensors that one op gets never overlap.
  /// A float32 buffer to add to, for a kernel that may visit an element many times or never.
  Tensor accumulate_into(const Target& input);
  /// For a kernel that writes each element once. The gradient's first writer then needs no zeros.
  Destination write_or_accumulate(const Target& input);
  /// Adds `d_out()`, as it is when the op ends, to the gradient of an input of its shape. If that is the first to
  /// arrive there, the buffer itself is handed over.
  void pass_on(const Target& input);

  // For the tape.
  /// `disposable` says that nothing else needs the storage of `d_out()`.
  void finish(bool disposable);

 private:
  bool needs_temp_gradient(const Target& input) const;
  Tensor temp_gradient(const Target& input);

  const CallSite& forward_;
  std::vector<Target> handed_out_;
  std::vector<std::pair<Target, Tensor>> deferred_;  // An input, and the temporary that will be added to its gradient.
  std::vector<Target> pass_through_;
};

/// `destination` for a kernel's `Activations`. Only a GPU's kernels honour `fresh`, so the CPU's get zeros.
Access<float> write(const Destination& destination);

/// An op's forward half, run again during backward.
class Recomputation : public OpHalf {
 public:
  Recomputation(const CallSite& forward, const Stream& stream) : OpHalf(forward, stream, {}) {}

  Tensor value(const Saved& saved) const { return saved.unpack(site()); }
  Access<const float> read(const Saved& saved) const { return kinet::read(value(saved)); }
};

/// An op's forward half. Checks that the inputs lie on one device; undefined ones are passed over.
class Op : public OpHalf {
 public:
  /// `where` is the line that called the op, unless a `CalledFrom` gives that.
  Op(const char* name, const std::vector<Tensor>& inputs, SourceLine where = {});
  /// For an op without inputs.
  Op(const char* name, const Stream& stream, SourceLine where = {});

  /// Declares that the op overwrites `destination`, which must not overlap an input unless `in_place`.
  void overwrite(const Tensor& destination, bool in_place = false);
  /// `into`, declared as overwritten, or if that is undefined a new tensor.
  Tensor output(const Shape& shape, DType dtype, const Tensor& into);

  bool recording() const { return recording_; }
  /// Keeps the tensor's values for backward. `role` completes "backward needs its ...".
  static Saved save(const char* role, const Tensor& tensor) { return {role, tensor}; }
  /// Keeps values that a later op may overwrite. That op then saves a copy of them first.
  static std::shared_ptr<const Saved> save_or_copy(const char* role, const Tensor& tensor);
  /// For values that only some of the gradients need.
  static Saved save_if(bool needed, const char* role, const Tensor& tensor) {
    return needed ? save(role, tensor) : Saved();
  }
  /// For an input whose values backward does not need.
  static Target target(const Tensor& input);
  /// Puts the op on the tape. `propagate` holds `Saved`s, `Target`s and plain numbers, never a `Tensor`.
  void record(const Tensor& out, std::function<void(Backward&)> propagate) const;
  /// After `record`, for a new result that is cheap to compute. On the CPU its memory is then not held for backward,
  /// which runs `compute` if it needs the values. That reads only what the op's own backward reads, of which `from` is
  /// the large part.
  void recompute(const Tensor& out, const Tensor& from,
                 std::function<void(const Recomputation&, const Tensor& out)> compute) const;

 private:
  bool recording_;
};

}  // namespace kinet
