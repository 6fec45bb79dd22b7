"""IFRNet's forward pass in PyTorch, under the authors' tensor names, as the peer for benchmarks and checks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The encoder's channels, the side channels, and the first kernel.
SIZES = {
    "ifrnet-s": ((24, 36, 54, 72), 24, 3),
    "ifrnet": ((32, 48, 72, 96), 32, 3),
    "ifrnet-l": ((64, 96, 144, 192), 64, 7),
}


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.PReLU(outputs))


def warp(image: Tensor, flow: Tensor) -> Tensor:
    height, width = image.shape[2:]
    x = torch.arange(width, device=flow.device) + flow[:, 0]
    y = torch.arange(height, device=flow.device)[:, None] + flow[:, 1]
    grid = torch.stack([2 * x / max(width - 1, 1) - 1, 2 * y / max(height - 1, 1) - 1], dim=-1)
    return functional.grid_sample(image, grid, padding_mode="border", align_corners=True)


class Block(nn.Module):
    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.conv1, self.conv2 = unit(width, width), unit(side, side)
        self.conv3, self.conv4 = unit(width, width), unit(side, side)
        self.conv5, self.prelu = nn.Conv2d(width, width, 3, padding=1), nn.PReLU(width)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for whole, part in ((self.conv1, self.conv2), (self.conv3, self.conv4)):
            y = whole(y)
            y[:, -self.side :] = part(y[:, -self.side :].clone())
        result: Tensor = self.prelu(x + self.conv5(y))
        return result


class Ifrnet(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        widths, side, first_kernel = SIZES[name]
        self.encoder = nn.ModuleDict()
        for level, (below, here) in enumerate(zip((3, *widths), widths, strict=False), start=1):
            self.encoder[f"pyramid{level}"] = nn.Sequential(
                unit(below, here, first_kernel if level == 1 else 3, stride=2), unit(here, here)
            )
            width, extra = (2 * here, 1) if level == 4 else (3 * here, 4)
            enlarge = nn.ConvTranspose2d(width, 4 + (4 if level == 1 else below), 4, 2, 1)
            layers = nn.Sequential(unit(width + extra, width), Block(width, side), enlarge)
            self.add_module(f"decoder{level}", nn.ModuleDict({"convblock": layers}))

    def encode(self, frame: Tensor) -> list[Tensor]:
        pyramid = [frame]
        for stage in self.encoder.values():
            pyramid.append(stage(pyramid[-1]))
        return pyramid

    def decode(self, level: int, *parts: Tensor) -> Tensor:
        result: Tensor = self.get_submodule(f"decoder{level}.convblock")(torch.cat(parts, dim=1))
        return result

    def forward(self, first: Tensor, last: Tensor, time: float = 0.5) -> Tensor:
        """The sides of the frames must be multiples of 16."""
        brightness = (first.mean((1, 2, 3), keepdim=True) + last.mean((1, 2, 3), keepdim=True)) / 2
        before, after = self.encode(first - brightness), self.encode(last - brightness)
        out = self.decode(4, before[4], after[4], torch.full_like(before[4][:, :1], time))
        flow = out[:, :4]
        for level in (3, 2, 1):
            out = self.decode(
                level, out[:, 4:], warp(before[level], flow[:, :2]), warp(after[level], flow[:, 2:]), flow
            )
            flow = out[:, :4] + 2 * functional.interpolate(flow, scale_factor=2.0, mode="bilinear")
        blend = torch.lerp(warp(after[0], flow[:, 2:]), warp(before[0], flow[:, :2]), out[:, 4:5].sigmoid())
        return (blend + brightness + out[:, 5:]).clamp(0, 1)
