"""The ways to run a case that need PyTorch: eager, compiled, exported, and as a TensorRT engine over its tensors."""

import argparse
import json
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import Any

import case_file
import torch
import torch_models
from torch import Tensor, nn

Call = Callable[[], Tensor]
COMPILE_MODES = {"compile": "default", "compile-autocast": "default", "max-autotune": "max-autotune-no-cudagraphs"}
WARM_UP_CALLS = 3


def read_weights(options: argparse.Namespace) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in case_file.weights(options.case).items()}


def load(options: argparse.Namespace) -> nn.Module:
    torch.set_num_threads(options.threads)
    state = read_weights(options)
    compiled = options.way in (*COMPILE_MODES, "tensorrt")
    if options.way.startswith("ptlflow"):
        return torch_models.Ptlflow(options.model, state).train(options.train)
    # torchvision's deformable convolution cannot be fused, and a CUDA graph misses what it puts on the default stream.
    model = torch_models.build(options.model, state, torchvision=not compiled and "sampled" not in options.way)
    return model.to(options.device).train(options.train)


def compile_in_place(model: nn.Module, mode: str, on_gpu: bool) -> None:
    if not on_gpu and not model.training:
        inductor: Any = import_module("torch._inductor.config")
        inductor.freezing = True  # It packs the weights, and fuses the activations.
    import_module("torch._dynamo").config.cache_size_limit = 64  # A region is compiled once for each size.
    whole = [(model, "loss" if model.training else "forward")]
    for module, method in getattr(model, "regions", lambda: whole)():
        setattr(module, method, import_module("torch").compile(getattr(module, method), mode=mode, dynamic=False))


def graph_breaks() -> int:
    return sum(import_module("torch._dynamo.utils").counters["graph_break"].values())


def warm_up_and_capture(call: Call) -> Call:
    """Makes the whole call one CUDA graph. Unlike `reduce-overhead`, a replay checks no guard and copies no input."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_CALLS):
            call()
        torch.cuda.synchronize()
        try:
            with torch.cuda.graph(graph, stream=stream):
                result = call()
        except RuntimeError:
            traceback.print_exc()
            return call

    def replay(owner: Call = call) -> Tensor:  # The graph points into tensors that only `call` keeps alive.
        graph.replay()
        return result

    return replay


def model_call(model: Any, options: argparse.Namespace, half: bool, graphed: bool) -> Call:  # noqa: ANN401
    """Inference in half precision has float16 weights. Training has float32 weights and bfloat16 autocast."""
    layout = torch.contiguous_format if options.way in ("eager", "half", "ptlflow") else torch.channels_last
    model.to(memory_format=layout)
    kind = options.device.split(":")[0]
    autocast = options.way.endswith("autocast") or (half and options.train)

    def place(array: case_file.Array) -> Tensor:
        tensor = torch.from_numpy(array).to(options.device)
        return tensor.contiguous(memory_format=layout) if tensor.dim() == 4 else tensor

    if not options.train:
        inputs = [place(array) for array in case_file.inputs(options.case)]
        if half:
            model.half()

        def infer() -> Tensor:
            unrecorded = torch.no_grad() if options.way in COMPILE_MODES else torch.inference_mode()
            with unrecorded, torch.autocast(kind, torch.bfloat16, enabled=autocast):
                result: Tensor = model(*inputs)[0]
            return result

        return infer

    batch = {name: place(array) for name, array in case_file.batch(options.case).items()}
    tuning: dict[str, Any] = {"fused": True, "capturable": graphed} if half else {}
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0, **tuning)

    def step() -> Tensor:
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast(kind, torch.bfloat16, enabled=autocast):
            loss: Tensor = model.loss(batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def tensorrt_call(model: nn.Module, options: argparse.Namespace) -> Call:
    """The network is strongly typed, so that features are float16 and flow is float32, as in PyTorch."""
    trt = import_module("tensorrt")
    inputs = tuple(torch.from_numpy(array).to(options.device) for array in case_file.inputs(options.case))
    path = options.case.with_suffix(".half.onnx")
    torch_models.export_onnx(model.half(), inputs, path)
    logger = trt.Logger(trt.Logger.WARNING)
    builder, runtime = trt.Builder(logger), trt.Runtime(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(path)):
        raise SystemExit(f"TensorRT cannot read the model: {parser.get_error(0)}")
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    if plan is None:
        raise SystemExit("TensorRT cannot build the engine")
    engine = runtime.deserialize_cuda_engine(plan)
    context = engine.create_execution_context()
    with torch.no_grad():
        outputs = [torch.empty_like(each, memory_format=torch.contiguous_format) for each in model(*inputs)]
    for get, tensors in ((network.get_input, inputs), (network.get_output, outputs)):
        for i, tensor in enumerate(tensors):
            context.set_tensor_address(get(i).name, tensor.data_ptr())

    def infer(owners: object = (logger, runtime, engine, inputs)) -> Tensor:
        if not context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise RuntimeError("TensorRT cannot run the engine")
        return outputs[0]

    return infer


def prepare(options: argparse.Namespace) -> tuple[Callable[[], object], dict[str, Any]]:
    """The work to time, which ends with a wait for the device, and what its first run showed."""
    on_gpu = options.device != "cpu"
    compiled = options.way in COMPILE_MODES
    graphed = on_gpu and (compiled or options.way == "tensorrt")
    half = graphed or options.way.startswith("half")
    if on_gpu:
        torch.cuda.set_device(torch.device(options.device).index or 0)
    if half:
        torch.backends.cudnn.benchmark = True
    model = load(options)
    if compiled:
        compile_in_place(model, COMPILE_MODES[options.way], on_gpu)
    call = tensorrt_call(model, options) if options.way == "tensorrt" else model_call(model, options, half, graphed)

    facts: dict[str, Any] = {"torch": str(torch.__version__)}
    if graphed:
        plain, call = call, warm_up_and_capture(call)
        facts["captured"] = call is not plain
    if graphed and options.train:
        model.load_state_dict(read_weights(options))  # Warming up moved them, and the loss to check is the first.
    facts["error"] = case_file.error(options.case, call().float().cpu().numpy())
    if compiled:
        facts["graph_breaks"] = graph_breaks()
    if not on_gpu:
        return call, facts

    def work() -> None:
        call()
        torch.cuda.synchronize()

    torch.cuda.empty_cache()  # cuDNN's trials leave large workspaces behind, and other peers share the card.
    for _ in range(WARM_UP_CALLS):
        work()
    return work, facts


class Piece(nn.Module):
    """One method of a model, as a module that can be exported."""

    def __init__(self, model: nn.Module, method: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.method = model, method

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.method(*inputs))


def export_pieces(model: nn.Module, inputs: tuple[Tensor, ...], options: argparse.Namespace) -> None:
    """Writes an ONNX graph for each piece, and the order of their calls. Each call's results join a list of values."""
    values, steps = list(inputs), list[dict[str, Any]]()

    def call(name: str, method: Callable[..., Any], *arguments: Tensor) -> tuple[Tensor, ...]:
        piece = Piece(model, method).eval()
        if all(step["graph"] != name for step in steps):
            torch_models.export_onnx(piece, arguments, options.case.with_suffix(f".{name}.onnx"))
        places = {id(value): i for i, value in enumerate(values)}
        steps.append({"graph": name, "reads": [places[id(argument)] for argument in arguments]})
        results: tuple[Tensor, ...] = piece(*arguments)
        values.extend(results)
        return results

    with torch.no_grad():
        getattr(model, "in_pieces", lambda *_: call("whole", model.forward, *inputs))(call, *inputs)
    options.case.with_suffix(".steps.json").write_text(json.dumps(steps))


def export(options: argparse.Namespace) -> None:
    """Writes what the CPU's other peers load, beside the case."""
    model, inputs = load(options), tuple(map(torch.from_numpy, case_file.inputs(options.case)))
    if options.way == "export-onnx":
        export_pieces(model, inputs, options)
    else:
        traced = str(options.case.with_suffix(".pt"))
        # PyTorch 2.16 has no torch.jit.trace, and from ONNX, ncnn gets layers that it lacks.
        import_module("torch.jit._trace").trace(model, inputs, check_trace=False).save(traced)
        import_module("pnnx").convert(traced, inputs, fp16=False)
