// Errors, shapes, element types, devices, memory, streams and tensors.
#include "program.h"

namespace compatibility {
namespace {

using namespace kinet;

void use_errors() {
  check(!std::string(KINET_VERSION).empty());
  check(KINET_WITH_CUDA == 0 || !std::string(KINET_CUDA_ARCHITECTURES KINET_CUDA_LIBRARY_DIRS).empty());
  check(text("a", 1) == "a1" && join(std::vector{1, 2}) == "1, 2" && join(std::vector{1, 2}, "+") == "1+2");
  check(throws<std::runtime_error>([] { fail("plain"); }));
  check(throws<Error>([] { fail<UsageError>("usage"); }));
  check(throws<Error>([] { throw OutOfMemory("memory"); }));
  check(throws<Error>([] { throw NonFinite("NaN"); }));

  const SourceLine line = SourceLine::here();
  check(line.file != nullptr && line.line == __LINE__ - 1);
  const CallSite site{
      .op = "mine", .layer = "head", .source = line, .backward = false, .inputs = {Shape{2}}, .input_count = 1};
  const InCallSite in_site(site);
  check(text(current_call_site()).starts_with("mine"));
  const LayerName name("head");
  const InLayer in_layer(name);
  check(std::string(InLayer::current()) == name.c_str());
}

void use_shapes() {
  Shape shape{2, 3};
  shape.push_back(4);
  shape[0] = 5;
  check(shape.rank() == 3 && shape.numel() == 60 && std::as_const(shape)[-1] == 4 && shape.index(-1) == 2);
  check(shape.with(0, 1).with_channels(2) == Shape{1, 3, 2} && shape.end() - shape.begin() == 3);
  check(text(shape) == "[5, 3, 4]" && Shape().rank() == 0 && max_rank >= 6);
  check(throws<Error>([&] { shape.index(3); }));
  check(text(Size{.width = 4, .height = 3}) == "4x3" && Size{} == Size{0, 0});

  const Layout whole = Layout::dense({2, 3});
  check(whole == Layout{.shape = {2, 3}, .strides = {3, 1}, .offset = 0});
  check(whole.is_dense() && whole.pitch() == 3 && whole.span() == 6);
  check(whole.select(0, 1).offset == 3 && !whole.permute({1, 0}).is_dense());
  check(whole.reshape({6}).has_value() && whole.broadcast({4, 2, 3}).has_value());
  check(overlaps(whole, whole.slice(1, 0, 1)) && !describe_region(whole.slice(1, 0, 1), whole.shape).empty());
}

void use_element_types() {
  int bytes = 0;
  for (const DType type : {DType::float32, DType::float16, DType::bfloat16, DType::float64, DType::uint8, DType::uint16,
                           DType::int32, DType::int64, DType::int8, DType::int16, DType::boolean}) {
    alignas(8) std::array<std::byte, 8> element{};
    float converted = 0;
    store_element(element.data(), type, 0, 1);
    convert_element(element.data(), type, 0, &converted, DType::float32, 0);
    check(load_element(element.data(), type, 0) == 1 && converted == 1);
    bytes += size_of(type);
  }
  check(bytes == 35 && is_floating(DType::bfloat16) && text(DType::uint8) == "uint8");
  check(lesser(1, 2) == 1 && greater(1, 2) == 2 && ceil_div(5, 2) == 3 && round_up(5, 4) == 8);
  check(same_bits<uint32_t>(1.0F) == 0x3F800000);
}

void use_random() {
  check(Random(0).next() == 0xE220A8397B1DCDAF);
  Random random = Random("name", 1).fork(2);
  check(random.unit() < 1 && random.uniform(2, 3) >= 2 && random.below(1) == 0 && random.chance(1));
  check(std::isfinite(random.normal()));
}

void use_devices() {
  check(Device() == Device::cpu() && !Device::cpu().is_cuda() && Device::cuda().index() == 0);
  check(text(Device::cuda(1)) == "cuda:1" && parse_device("cpu") == Device::cpu() && available_cpus() >= 1);
  check(throws<UsageError>([] { parse_device("abacus"); }));
  bind_thread(Device::cpu());
  if (never) {
    const GpuCensus census = find_gpus();
    const GpuInfo info = gpu_info(best_device());
    std::cout << census.count << census.why_none << info.name << info.architecture << info.multiprocessors
              << info.memory_bytes;
    CudaStreamHandle handle = cuda_handle(Stream::staging(Device::cuda()));
    order_streams(Device::cuda(), handle, handle);
    check(can_reach(Device::cuda(), &census));
  }
}

class NoMemory : public SystemMemory {
 public:
  void* allocate(size_t /*bytes*/) override { return nullptr; }
  void release(void* /*memory*/) noexcept override {}
  std::string describe() const override { return "nowhere"; }
};

void use_memory() {
  check(format_bytes(1'500'000'000) == "1.5 GB");
  MemoryPool pool(host_memory());
  {
    const Scratch<float> floats(pool, 4);
    floats[0] = 1;
    const MemoryPool::Usage usage = pool.usage();
    check(*floats.data() == 1 && usage.in_use >= 16 && usage.peak_reserved >= usage.reserved);
    check(usage.system_allocations > 0);
  }
  pool.release(pool.allocate(8));
  pool.consolidate();
  pool.trim();
  check(pool.usage().in_use == 0);
  MemoryPool empty(std::make_unique<NoMemory>());
  check(throws<OutOfMemory>([&] { empty.allocate(8); }));
}

struct OwnKernel {
  bool* ran;
};
void run(CpuStream& /*stream*/, const OwnKernel& kernel) { *kernel.ran = true; }
[[maybe_unused]] void run(CudaStream& /*stream*/, const OwnKernel& kernel) { *kernel.ran = true; }

void use_streams() {
  check(parse_precision("fp32") == Precision::fp32 && parse_precision("tf32") == Precision::tf32);
  check(parse_precision("fp16") == Precision::fp16 && parse_precision("bf16") == Precision::bf16);
  const StreamOptions options{.threads = 1, .precision = Precision::fp32, .winograd = false};
  const Stream stream = Stream::create(Device::cpu(), options);
  check(stream.device() == Device::cpu() && stream != Stream() && Stream(Device::cpu()) == Stream());
  check(stream.pool().usage().in_use == 0 && &stream.backend() != &Stream().backend());
  check(&stream.cpu() != &Stream().cpu());

  const int from = 7;
  int to = 0;
  bool ran = false;
  stream.copy(&to, &from, sizeof(to));
  stream.launch(OwnKernel{&ran});
  const Event event = stream.record();
  stream.wait(event);
  stream.synchronize();
  check(to == 7 && ran && event.reached() && Event().mark() == nullptr);
  check(Event(std::shared_ptr<Event::Mark>()).reached());
}

void use_tensors() {
  const std::vector<float> values{0, 1, 2, 3, 4, 5};
  const Tensor x = Tensor::from(values, {2, 3});
  check(x.defined() && !Tensor().defined() && x.shape() == x.layout().shape && x.rank() == 2 && x.size(-1) == 3);
  check(x.numel() == 6 && x.dtype() == DType::float32 && x.stream() == Stream() && x.device() == Device::cpu());
  check(x.slice(0, 1, 2).channels(1, 3).last_channels(1).item() == 5 && x.select(0, 1).rank() == 1);
  check(x.permute({1, 0}).to_vector()[1] == 3 && x.reshape({6}).to_vector() == values);
  check(x.detach().is_detached() && overlaps(x, x.detach()) && !overlaps(x, x.copy_to(Stream())) && all_finite(x));

  std::array<int32_t, 6> whole_numbers{};
  x.copy_to_host(whole_numbers.data(), DType::int32);
  const NamedTensors named{{"x", Tensor::from_bytes(whole_numbers.data(), {6}, DType::int32, Stream())}};
  check(named.at("x").to_vector() == values);

  const Tensor y = Tensor::empty({1}, Stream(), DType::float32);
  const uint64_t before = y.version();
  *static_cast<float*>(y.write_bytes()) = 2;
  check(*static_cast<const float*>(y.read_bytes()) == 2 && y.version() > before);
}

}  // namespace

void use_core() {
  use_errors();
  use_shapes();
  use_element_types();
  use_random();
  use_devices();
  use_memory();
  use_streams();
  use_tensors();
}

}  // namespace compatibility
