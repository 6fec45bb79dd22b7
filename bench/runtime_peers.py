"""The ways to run a case that need no PyTorch: other runtimes, on what `torch_peers.export` wrote."""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import case_file
import numpy as np
from case_file import Array

Work = Callable[[], Array]
Graph = Callable[[list[Array]], list[Array]]


def program(case: Path, load: Callable[[Path, bool], Graph]) -> Work:
    """Calls the case's ONNX graphs in the exported order. `load` is told whether a graph is called only once."""
    steps = json.loads(case.with_suffix(".steps.json").read_text())
    calls = Counter(step["graph"] for step in steps)
    graphs = {name: load(case.with_suffix(f".{name}.onnx"), count == 1) for name, count in calls.items()}
    inputs = case_file.inputs(case)

    def work() -> Array:
        values = list(inputs)
        for step in steps:
            results = graphs[step["graph"]]([values[i] for i in step["reads"]])
            values += results
        return results[0]

    return work


def onnx_runtime(options: argparse.Namespace) -> Work:
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()
    # Sessions with threads of their own would spin while another session computes.
    runtime.capi._pybind_state.set_global_thread_pool_sizes(options.threads, 1)
    settings = runtime.SessionOptions()
    settings.use_per_session_threads = False

    def load(path: Path, _once: bool) -> Graph:
        session = runtime.InferenceSession(path, settings, ["CPUExecutionProvider"])
        names = [each.name for each in session.get_inputs()]
        return lambda arrays: list(session.run(None, dict(zip(names, arrays, strict=True))))

    return program(options.case, load)


def openvino(options: argparse.Namespace) -> Work:
    """By default, it computes in 16 bits where the processor has instructions for that."""
    core = import_module("openvino").Core()
    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": options.threads}
    if options.way == "openvino":
        settings["INFERENCE_PRECISION_HINT"] = "f32"

    def load(path: Path, once: bool) -> Graph:
        """A graph that is called again would overwrite the results that it is given as inputs, so those are copied."""
        model = core.compile_model(path, "CPU", settings)
        return lambda arrays: list(model(arrays, share_inputs=True, share_outputs=once).to_tuple())

    return program(options.case, load)


def ncnn(options: argparse.Namespace) -> Work:
    """By default, it stores float16 where the processor can compute in that."""
    module = import_module("ncnn")
    net = module.Net()
    net.opt.num_threads = options.threads
    net.opt.use_vulkan_compute = False
    net.opt.use_bf16_storage = options.way == "ncnn-bf16"
    if options.way != "ncnn-default":
        net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    stem = str(options.case.with_suffix(".ncnn"))
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise SystemExit("ncnn lacks one of the layers")
    inputs = case_file.inputs(options.case)

    def work() -> Array:
        with net.create_extractor() as extractor:
            for i, array in enumerate(inputs):
                extractor.input(f"in{i}", module.Mat(array[0]).clone())
            return [np.array(extractor.extract(name)[1]) for name in sorted(net.output_names())][0]

    return work


RUNTIMES = {"onnxruntime": onnx_runtime, "openvino": openvino, "ncnn": ncnn}
