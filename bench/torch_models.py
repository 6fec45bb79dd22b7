"""Every model in PyTorch, behind one interface: tensors in and a tuple out, and `loss` of one of kinet's batches."""

import importlib
from pathlib import Path
from typing import Any

import torch
from dla_torch import Dla
from ifrnet_torch import Ifrnet
from torch import Tensor, nn


class Interpolation(Ifrnet):
    def forward(self, first: Tensor, last: Tensor) -> tuple[Tensor]:  # type: ignore[override]
        return (super().forward(first, last),)


class Flow(nn.Module):
    """PTLFlow's own model, which takes BGR."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.net: Any = importlib.import_module("ptlflow").get_model(name)
        self.net._jit_is_scripting = True  # Or Lightning refuses to be traced without a trainer.

    def drop_caches(self) -> None:
        """RPKNet's cache of weight slices is for inference in PyTorch alone."""
        for module in self.net.modules():
            if hasattr(module, "cache_weights"):
                module.cache_weights = False

    def predict(self, first: Tensor, last: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = self.net({"images": torch.stack([first, last], 1).flip(2)})
        return outputs

    def forward(self, first: Tensor, last: Tensor) -> tuple[Tensor]:
        return (self.predict(first, last)["flows"][:, 0],)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        truth = {"flows": batch["flow"][:, None], "valids": batch["valid"][:, None]}
        total: Tensor = self.net.loss_fn(self.predict(batch["first"], batch["last"]), truth)
        return total


def build(name: str, state: dict[str, Tensor], plain_inference: bool = True) -> nn.Module:
    model = Dla() if name == "dla" else Interpolation(name) if name.startswith("ifrnet") else Flow(name)
    (model.net if isinstance(model, Flow) else model).load_state_dict(state)
    if isinstance(model, Flow) and not plain_inference:
        model.drop_caches()
    return model


def export_onnx(model: nn.Module, inputs: tuple[Tensor, ...], path: Path) -> None:
    def deform(graph: Any, x: Any, weight: Any, offset: Any, mask: Any, bias: Any, *_: Any) -> Any:  # noqa: ANN401
        return graph.op("DeformConv", x, weight, offset, bias, mask, pads_i=[1] * 4).setType(
            x.type().with_sizes([None] * 4)
        )

    onnx: Any = torch.onnx
    onnx.register_custom_op_symbolic("torchvision::deform_conv2d", deform, 19)
    with torch.no_grad():
        onnx.export(model, inputs, path, opset_version=19, dynamo=False)
