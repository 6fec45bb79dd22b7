"""Runs one peer on a case that `bench --export` wrote, and prints its time, memory and error as a line of JSON.

Only the peer's own packages are imported, so that its memory is its own.
"""

import argparse
import json
import resource
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

Work = Callable[[], Any]


def read(case: Path, wanted: Callable[[str], bool]) -> dict[str, Any]:
    opener: Any = safe_open
    with opener(case, "numpy") as file:
        return {name: file.get_tensor(name) for name in list(file.keys()) if wanted(name)}


def input_arrays(options: argparse.Namespace) -> list[Any]:
    names = ("frame", "previous", "previous_heatmap") if options.model == "dla" else ("first", "last")
    stored = read(options.case, lambda name: name.startswith("in."))
    return [stored[f"in.{name}"] for name in names]


def load_torch(options: argparse.Namespace) -> Any:  # noqa: ANN401
    import torch

    torch.set_num_threads(options.threads)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = options.precision != "fp32"
    torch.backends.cudnn.benchmark = True
    state = read(options.case, lambda name: name != "out" and not name.startswith("in."))
    tensors = {name: torch.from_numpy(array) for name, array in state.items()}
    plain_inference = not options.train and not options.peer.startswith("export")
    model = import_module("torch_models").build(options.model, tensors, plain_inference)
    return model.to(options.device).train(options.train)


def pytorch(options: argparse.Namespace) -> Work:
    import torch

    layout = torch.contiguous_format if options.peer == "torch" else torch.channels_last

    def place(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.contiguous(memory_format=layout) if tensor.dim() == 4 else tensor

    model = load_torch(options)
    for weight in model.parameters():
        weight.data = place(weight.data)
    inputs = [place(torch.from_numpy(array).to(options.device)) for array in input_arrays(options)]
    stored = read(options.case, lambda name: options.train and name.startswith("in."))
    batch = {name[3:]: place(torch.from_numpy(array).to(options.device)) for name, array in stored.items()}
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0) if options.train else None
    call = model.loss if options.train else model
    if options.peer == "torch-compile":
        call = import_module("torch").compile(call)
    half = {"fp16": torch.float16, "bf16": torch.bfloat16}.get(options.precision)

    def work() -> torch.Tensor:
        with (
            torch.autocast(options.device.split(":")[0], half, enabled=bool(half)),
            torch.inference_mode(not optimizer),
        ):
            result: torch.Tensor = call(batch) if optimizer else call(*inputs)[0]
        if optimizer:
            optimizer.zero_grad()
            result.backward()
            optimizer.step()
        if options.device != "cpu":
            torch.cuda.synchronize(options.device)
        return result.detach()

    return work


def export(options: argparse.Namespace) -> None:
    """Writes what the other peers load, beside the case."""
    import torch

    model, inputs = load_torch(options), tuple(map(torch.from_numpy, input_arrays(options)))
    if options.peer == "export-onnx":
        import_module("torch_models").export_onnx(model, inputs, options.case.with_suffix(".onnx"))
    else:
        traced = str(options.case.with_suffix(".pt"))
        # PyTorch 2.16 has no torch.jit.trace, and from ONNX, ncnn gets layers that it lacks.
        import_module("torch.jit._trace").trace(model, inputs, check_trace=False).save(traced)
        import_module("pnnx").convert(traced, inputs, fp16=False)


def onnx_runtime(options: argparse.Namespace) -> Work:
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = runtime.InferenceSession(options.case.with_suffix(".onnx"), settings, ["CPUExecutionProvider"])
    feed = {each.name: array for each, array in zip(session.get_inputs(), input_arrays(options), strict=True)}
    return lambda: session.run(None, feed)[0]


def openvino(options: argparse.Namespace) -> Work:
    settings = {"INFERENCE_NUM_THREADS": options.threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = import_module("openvino").Core().compile_model(options.case.with_suffix(".onnx"), "CPU", settings)
    inputs = input_arrays(options)
    return lambda: model(inputs)[0]


def ncnn(options: argparse.Namespace) -> Work:
    module = import_module("ncnn")
    net = module.Net()
    net.opt.num_threads = options.threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
    stem = str(options.case.with_suffix(".ncnn"))
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise SystemExit("ncnn lacks one of the layers")
    inputs = input_arrays(options)

    def work() -> Any:  # noqa: ANN401
        with net.create_extractor() as extractor:
            for i, array in enumerate(inputs):
                extractor.input(f"in{i}", module.Mat(array[0]).clone())
            return [np.array(extractor.extract(name)[1]) for name in sorted(net.output_names())][0]

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("peer", str), ("model", str), ("case", Path), ("--device", str), ("--precision", str)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--train", action="store_true")
    options = parser.parse_args()
    if options.peer.startswith("export"):
        export(options)
        print("\n{}")
        return

    work = {"onnxruntime": onnx_runtime, "openvino": openvino, "ncnn": ncnn}.get(options.peer, pytorch)(options)
    first = work()
    expected = read(options.case, lambda name: name == "out")["out"].ravel()
    result = np.asarray(first.float().cpu() if hasattr(first, "cpu") else first).ravel()
    times = []
    for _ in range(options.repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    figures = {
        "seconds": statistics.median(times),
        "resident_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        "error": float(np.linalg.norm(result - expected) / np.linalg.norm(expected)),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
