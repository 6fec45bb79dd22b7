"""The RAFT-small of examples/raft and its loss in PyTorch. Inference enlarges only the last prediction."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_parts import all_pairs, group, join, like, look_up, pad, sequence_loss, unpad, wide

Norm = Callable[[Tensor], Tensor]
ITERATIONS = 12


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, norm: Norm) -> None:
        super().__init__()
        narrow, self.norm = outputs // 4, norm
        self.conv1, self.conv2, self.conv3 = (
            conv(inputs, narrow),
            conv(narrow, narrow, 3, stride),
            conv(narrow, outputs),
        )
        self.downsample = nn.Sequential(conv(inputs, outputs, 1, stride)) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in (self.conv1, self.conv2, self.conv3):
            y = self.norm(layer(y)).relu_()
        return (y + (x if self.downsample is None else self.norm(self.downsample(x)))).relu_()


class Encoder(nn.Module):
    def __init__(self, outputs: int, norm: Norm) -> None:
        super().__init__()
        self.conv1, self.conv2, self.norm = conv(3, 32, 7, 2), conv(96, outputs), norm
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Bottleneck(before, after, stride, norm), Bottleneck(after, after, 1, norm))
            for before, after, stride in ((32, 32, 1), (32, 64, 2), (64, 96, 2))
        )

    def forward(self, image: Tensor) -> Tensor:
        features: Tensor = self.conv2(self.layer3(self.layer2(self.layer1(self.norm(self.conv1(image)).relu_()))))
        return features


class Update(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = group(convc1=conv(196, 96), convf1=conv(2, 64, 7), convf2=conv(64, 32, 3), conv=conv(128, 80, 3))
        self.gru = group(convz=conv(242, 96, 3), convr=conv(242, 96, 3), convq=conv(242, 96, 3))
        self.flow_head = group(conv1=conv(96, 128, 3), conv2=conv(128, 2, 3))

    def forward(self, volumes: list[Tensor], context: Tensor, h: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
        encoder, gru, head, rounded = self.encoder, self.gru, self.flow_head, like(flow, h)
        windows = torch.cat([look_up(volume, flow, 3, level) for level, volume in enumerate(volumes)], 1)
        scores = encoder["convc1"](like(windows, h)).relu_()
        motion = encoder["conv"](join(scores, encoder["convf2"](encoder["convf1"](rounded).relu_()).relu_())).relu_()
        both = join(h, context, motion, rounded)
        candidate = gru["convq"](join(gru["convr"](both).sigmoid() * h, context, motion, rounded)).tanh()
        h = torch.lerp(h, candidate, gru["convz"](both).sigmoid())
        return h, flow + wide(head["conv2"](head["conv1"](h).relu_()))


class RaftSmall(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fnet, self.cnet = Encoder(128, functional.instance_norm), Encoder(160, lambda x: x)
        self.update_block = Update()

    def regions(self) -> list[tuple[nn.Module, str]]:
        return [(self.fnet, "forward"), (self.cnet, "forward"), (self.update_block, "forward")]

    def predict(self, first: Tensor, last: Tensor) -> list[Tensor]:
        images = like(pad(2 * torch.cat([first, last]) - 1, 8), self.fnet.conv1.weight)
        volumes = [all_pairs(*self.fnet(images).chunk(2))]
        for _ in range(3):
            volumes.append(functional.avg_pool2d(volumes[-1], 2))
        start = self.cnet(images[: len(first)])
        h, context = start[:, :96].tanh(), start[:, 96:].relu()
        flows, flow = [], torch.zeros_like(h[:, :2], dtype=torch.float32)
        for iteration in range(1, ITERATIONS + 1):
            h, flow = self.update_block(volumes, context, h, flow.detach())
            if self.training or iteration == ITERATIONS:
                enlarged = functional.interpolate(8 * flow, scale_factor=8, mode="bilinear", align_corners=True)
                flows.append(unpad(enlarged, first))
        return flows

    def forward(self, first: Tensor, last: Tensor) -> tuple[Tensor]:
        return (self.predict(first, last)[-1],)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        return sequence_loss(self.predict(batch["first"], batch["last"]), batch["flow"], batch["valid"], 0.8)
