"""What the PyTorch models share. Features have the model's type, while flow and positions are always float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# The annotations of PyTorch 1 lack this argument of `to`.
CHANNELS_LAST: dict[str, Any] = {"memory_format": torch.channels_last}
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Leaves no op in a trace if there is nothing to do, since ncnn's converter lacks some."""
    return x if x.dtype == dtype else x.to(dtype)


def wide(x: Tensor) -> Tensor:
    return cast(x, torch.float32)


def like(x: Tensor, other: Tensor) -> Tensor:
    """`x` in the type of `other`, and with its channels last if those of `other` are."""
    return x.to(other.dtype, **CHANNELS_LAST) if other.stride(1) == 1 else cast(x, other.dtype)


def join(features: Tensor, *parts: Tensor) -> Tensor:
    """Concatenates channels. A part of another type or layout would otherwise widen or transpose them all."""
    return torch.cat([features, *[like(part, features) for part in parts]], 1)


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """[H, W, 2], with x first."""
    x = torch.arange(width, dtype=torch.float32, device=device).expand(height, width)
    y = torch.arange(height, dtype=torch.float32, device=device)[:, None].expand(height, width)
    return torch.stack([x, y], -1)


def targets(flow: Tensor) -> Tensor:
    """[N, H, W, 2]: where each pixel goes."""
    return pixel_grid(flow.shape[2], flow.shape[3], flow.device) + flow.permute(0, 2, 3, 1)


def sample(image: Tensor, places: Tensor) -> Tensor:
    """Reads `image` bilinearly at `places`, which are in pixels. It is zero outside, and the result is float32."""
    height, width = image.shape[2:]
    grid = torch.stack([(2 * places[..., 0] + 1) / width - 1, (2 * places[..., 1] + 1) / height - 1], -1)
    return functional.grid_sample(wide(image), grid, align_corners=False)


def all_pairs(first: Tensor, last: Tensor) -> Tensor:
    """[N * H * W, 1, H, W]: the scaled product of each cell of `first` with each of `last`."""
    _, channels, height, width = first.shape
    volume: Tensor = (first * channels**-0.5).flatten(2).transpose(1, 2) @ last.flatten(2)
    volume = volume.reshape(-1, 1, height, width)
    # The compiler widens only what each lookup reads. Eager code does best to widen it all, once.
    return volume if is_compiling() else wide(volume)


def look_up(volume: Tensor, flow: Tensor, radius: int = 4, level: int = 0) -> Tensor:
    """The window of `all_pairs` around each cell's target, with x as the slow index. Each level has halved `volume`."""
    batch, _, height, width = flow.shape
    window = pixel_grid(2 * radius + 1, 2 * radius + 1, flow.device).transpose(0, 1) - radius
    centres = targets(flow).reshape(-1, 1, 1, 2)
    scores = sample(volume, (centres / 2**level if level else centres) + window)
    return scores.reshape(batch, height, width, -1).permute(0, 3, 1, 2)


def convex_upsample(flow: Tensor, mask: Tensor) -> Tensor:
    batch, _, height, width = flow.shape
    weights = mask.reshape(batch, 1, 9, 8, 8, height, width).softmax(2, dtype=torch.float32)
    neighbours = functional.unfold(8 * flow, 3, padding=1).reshape(batch, 2, 9, 1, 1, height, width)
    return (weights * neighbours).sum(2).permute(0, 1, 4, 2, 5, 3).reshape(batch, 2, 8 * height, 8 * width)


def pad(image: Tensor, stride: int) -> Tensor:
    """Repeats the edges until the sides are multiples of `stride`."""
    rows, columns = -image.shape[2] % stride, -image.shape[3] % stride
    if rows == 0 and columns == 0:
        return image
    return functional.pad(image, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2], "replicate")


def unpad(flow: Tensor, frame: Tensor) -> Tensor:
    height, width = frame.shape[2:]
    top, left = (flow.shape[2] - height) // 2, (flow.shape[3] - width) // 2
    return flow[:, :, top : top + height, left : left + width]


def sequence_loss(flows: list[Tensor], truth: Tensor, valid: Tensor, gamma: float) -> Tensor:
    counted = (valid >= 0.5) & (truth.square().sum(1, keepdim=True) < 400**2)
    total = (counted * (flows[0] - truth).abs()).mean()
    for flow in flows[1:]:
        total = gamma * total + (counted * (flow - truth).abs()).mean()
    return total


def group(**parts: nn.Module) -> nn.ModuleDict:
    """A level of the authors' tensor names that has no code of its own."""
    return nn.ModuleDict(parts)
