"""Every model in PyTorch, behind one interface: tensors in and a tuple out, and `loss` of one of kinet's batches."""

import importlib
from pathlib import Path
from typing import Any

import torch
from dla_torch import Deform, Dla, sampled_deform_conv2d
from ifrnet_torch import Ifrnet
from neuflow_torch import Neuflow, Neuflow2
from raft_torch import RaftSmall
from rpknet_torch import Rpknet
from torch import Tensor, nn
from torch_parts import cast

FLOW_MODELS: dict[str, type[nn.Module]] = {
    "rpknet": Rpknet,
    "neuflow": Neuflow,
    "neuflow2": Neuflow2,
    "raft-small": RaftSmall,
}


class Interpolation(Ifrnet):
    def forward(self, first: Tensor, last: Tensor) -> tuple[Tensor]:  # type: ignore[override]
        return (super().forward(first, last),)


class Ptlflow(nn.Module):
    """PTLFlow's own model, which takes BGR."""

    def __init__(self, name: str, state: dict[str, Tensor]) -> None:
        super().__init__()
        self.net: Any = importlib.import_module("ptlflow").get_model(name)
        self.net.load_state_dict(state)

    def train(self, mode: bool = True) -> "Ptlflow":
        for module in self.net.modules():
            if hasattr(module, "cache_weights") and mode:
                module.cache_weights = False  # RPKNet's cache of weight slices has no gradient.
        return super().train(mode)

    def predict(self, first: Tensor, last: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = self.net({"images": torch.stack([first, last], 1).flip(2)})
        return outputs

    def forward(self, first: Tensor, last: Tensor) -> tuple[Tensor]:
        return (self.predict(first, last)["flows"][:, 0],)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        truth = {"flows": batch["flow"][:, None], "valids": batch["valid"][:, None]}
        total: Tensor = self.net.loss_fn(self.predict(batch["first"], batch["last"]), truth)
        return total


def torchvisions_deform() -> Deform:
    try:
        deform: Deform = importlib.import_module("torchvision.ops").deform_conv2d
    except (ImportError, RuntimeError):  # The second is from a torchvision that was built for another PyTorch.
        return sampled_deform_conv2d

    def in_the_weights_type(
        x: Tensor, offset: Tensor, weight: Tensor, bias: Tensor, padding: int, mask: Tensor
    ) -> Tensor:
        """It has no kernel for bfloat16."""
        x, offset, mask = (cast(each, weight.dtype) for each in (x, offset, mask))
        return deform(x, offset, weight, bias, padding=padding, mask=mask)

    return in_the_weights_type


def build(name: str, state: dict[str, Tensor], torchvision: bool = False) -> nn.Module:
    model: nn.Module
    if name == "dla":
        model = Dla(torchvisions_deform() if torchvision else sampled_deform_conv2d)
    else:
        model = FLOW_MODELS[name]() if name in FLOW_MODELS else Interpolation(name)
    model.load_state_dict(state)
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
