"""RPKNet and its loss in PyTorch, under the authors' tensor names. Inference makes only the last prediction."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_parts import (
    all_pairs,
    cast,
    convex_upsample,
    group,
    join,
    like,
    look_up,
    pad,
    sequence_loss,
    unpad,
    wide,
)

Norm = Callable[[Tensor], Tensor]
ITERATIONS = 4  # At each of the three levels.


def group_norm(x: Tensor) -> Tensor:
    return functional.group_norm(x, 8, eps=1e-6)


def layer_norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x.permute(0, 2, 3, 1), [int(x.shape[1])], eps=1e-6).permute(0, 3, 1, 2)


def enlarge(x: Tensor, factor: int) -> Tensor:
    size = (x.shape[2] * factor, x.shape[3] * factor)
    result: Tensor = functional.interpolate(x, size, mode="bilinear", align_corners=True)
    return result


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)


class Partial(nn.Module):
    """A convolution that uses the corner of its kernel that the input's channels and `outputs` select."""

    def __init__(self, outputs: int, inputs: int, rows: int = 1, columns: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs, rows, columns))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.stride, self.padding, self.depthwise = stride, (rows // 2, columns // 2), inputs == 1

    def forward(self, x: Tensor, outputs: int) -> Tensor:
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        if outputs < weight.shape[0]:
            weight, bias = weight[:outputs], bias[:outputs]
        if x.shape[1] < weight.shape[1]:
            weight = weight[:, : x.shape[1]]
        return functional.conv2d(x, weight, bias, self.stride, self.padding, 1, outputs if self.depthwise else 1)


class LargeKernel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1_branches = nn.ModuleList([Partial(width, 1, 23, 1)])
        self.conv2_branches = nn.ModuleList([Partial(width, 1, 1, 23)])
        self.conv_out = Partial(width, width)

    def forward(self, x: Tensor, width: int) -> Tensor:
        y = x + self.conv1_branches[0](x, width)
        result: Tensor = x + self.conv_out(y + self.conv2_branches[0](y, width), width)
        return result


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj_1, self.proj_2 = Partial(width, width), Partial(width, width)
        self.spatial_gating_unit = LargeKernel(width)

    def forward(self, x: Tensor, width: int) -> Tensor:
        result: Tensor = x + self.proj_2(self.spatial_gating_unit(functional.gelu(self.proj_1(x, width)), width), width)
        return result


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = Partial(4 * width, width), Partial(width, 4 * width)
        self.dwconv = group(dwconv=Partial(4 * width, 1, 3, 3))

    def forward(self, x: Tensor, width: int) -> Tensor:
        result: Tensor = self.fc2(functional.gelu(self.dwconv["dwconv"](self.fc1(x, 4 * width), 4 * width)), width)
        return result


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attn, self.mlp = Attention(width), Mlp(width)
        self.layer_scale_1, self.layer_scale_2 = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, width: int, norm: Norm) -> Tensor:
        x = torch.addcmul(x, self.attn(norm(x), width), self.layer_scale_1[:width, None, None])
        return torch.addcmul(x, self.mlp(norm(x), width), self.layer_scale_2[:width, None, None])


class Stage(nn.Module):
    def __init__(self, projection: Partial, width: int, norm: Norm) -> None:
        super().__init__()
        self.down, self.blocks, self.norm = group(proj=projection), nn.ModuleList([Block(width), Block(width)]), norm

    def forward(self, x: Tensor, width: int) -> Tensor:
        projected = self.down["proj"](x, width)
        y = self.norm(projected)
        for block in self.blocks:
            y = block(y, width, self.norm)
        return cast(self.norm(y), projected.dtype)  # Under autocast, a norm gives float32.


class Gru(nn.Module):
    def __init__(self, make_gate: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.convz, self.convr, self.convq = make_gate(), make_gate(), make_gate()

    def reset(self, gate: Tensor, h: Tensor, x: Tensor) -> Tensor:
        return join(gate.sigmoid() * h, x)

    def blend(self, gate: Tensor, h: Tensor, candidate: Tensor) -> Tensor:
        return torch.lerp(h, candidate.tanh(), gate.sigmoid())

    def forward(self, h: Tensor, x: Tensor, width: int) -> Tensor:
        joined = join(h, x)
        candidate = self.convq(self.reset(self.convr(joined, width), h, x), width)
        return self.blend(self.convz(joined, width), h, candidate)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(3, 32, 7, 2))
        self.forward_gru = Gru(lambda: Partial(96, 192, 3, 3))
        self.rec_stage = Stage(Partial(96, 96, 3, 3, 2), 96, group_norm)
        self.down_gru, self.out_1x1 = Partial(96, 96, 3, 3, 2), conv(96, 192)

    def forward(self, first: Tensor, last: Tensor) -> list[Tensor]:
        """Features at strides 32, 16 and 8, of all the first frames and then all the last ones."""
        stem = self.stem(like(pad(2 * torch.cat([first, last]).flip(1) - 1, 32), self.down_gru.weight))
        x, h = group_norm(stem), torch.zeros_like(stem)
        features: list[Tensor] = []
        for level, (before, after) in enumerate(((32, 64), (64, 96), (96, 96), (96, 96))):
            if level > 0:
                h = self.down_gru(h, before).tanh()
            h = self.forward_gru(h, x, before)
            x = self.rec_stage(h, after)
            if level > 0:
                features = [self.out_1x1(x), *features]
        return features


class MotionEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convc1, self.convc2 = conv(81, 256), conv(256, 192, 3)
        self.convf1, self.convf2 = conv(2, 128, 7), conv(128, 64, 3)
        self.conv = conv(256, 126, 3)

    def forward(self, volume: Tensor, context: Tensor, flow: Tensor) -> Tensor:
        rounded = like(flow, context)
        scores = self.convc2(self.convc1(like(look_up(volume, flow), context)).relu_()).relu_()
        motion = self.convf2(self.convf1(rounded).relu_()).relu_()
        return join(context, self.conv(join(scores, motion)).relu_(), rounded)


class Head(nn.Module):
    def __init__(self, middle: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = conv(64, middle, 3), conv(middle, outputs, kernel)

    def forward(self, h: Tensor) -> Tensor:
        result: Tensor = self.conv2(self.conv1(h).relu_())
        return result


class Update(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = MotionEncoder()
        self.gru_list = nn.ModuleList([Gru(lambda: Stage(Partial(64, 256), 64, layer_norm)) for _ in range(2)])
        self.flow_head, self.mask = Head(256, 2, 3), Head(128, 576, 1)

    def advance(self, h: Tensor, flow: Tensor) -> Tensor:
        return flow + wide(self.flow_head(h))

    def upsample(self, h: Tensor, flow: Tensor) -> Tensor:
        return convex_upsample(flow, self.mask(h))

    def forward(self, volume: Tensor, context: Tensor, h: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
        x = self.encoder(volume, context, flow)
        for gru in self.gru_list:
            h = gru(h, x, 64)
        return h, self.advance(h, flow)


class LevelGate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.res = conv(128, 64), group(conv1=conv(64, 64, 3), conv2=conv(64, 64, 3))

    def forward(self, coarser: Tensor, fresh: Tensor) -> Tensor:
        carried = like(enlarge(coarser, 2).tanh(), fresh)
        t = self.conv(join(carried, fresh)).relu_()
        share = (t + group_norm(self.res["conv2"](group_norm(self.res["conv1"](t)).relu()))).sigmoid()
        return torch.lerp(fresh, carried, like(share, fresh))


class Rpknet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fnet, self.upnet_gate_layer, self.update_block = Encoder(), LevelGate(), Update()

    def regions(self) -> list[tuple[nn.Module, str]]:
        """The methods to compile. As one graph, the 72 calls of the GRUs' stages would each be compiled anew."""
        update = self.update_block
        regions = [(self.fnet, "forward"), (self, "enter"), (self, "score"), (update.encoder, "forward")]
        regions += [(update, "advance"), (update, "upsample")]
        for gru in update.gru_list:
            regions += [(gru, "reset"), (gru, "blend"), *((stage, "forward") for stage in gru.children())]
        return regions

    def enter(self, features: Tensor, h: Tensor | None = None, flow: Tensor | None = None) -> tuple[Tensor, ...]:
        """A level's correlation, context, and first state and flow, given those that the coarser level ended with."""
        a, b = features.chunk(2)
        context, fresh = join(a[:, 128:160], b[:, 128:160]).relu(), join(a[:, 160:], b[:, 160:]).tanh()
        volume = all_pairs(a[:, :128], b[:, :128])
        if h is None or flow is None:
            return volume, context, fresh, torch.zeros_like(fresh[:, :2], dtype=torch.float32)
        return volume, context, self.upnet_gate_layer(h, fresh), 2 * enlarge(flow, 2)

    def predict(self, first: Tensor, last: Tensor) -> list[Tensor]:
        """In training, the flow after each iteration; in inference, the last. The finest level's are at full size."""
        flows, h, flow = [], None, None
        for level, features in enumerate(self.fnet(first, last)):
            volume, context, h, flow = self.enter(features, h, flow)
            for iteration in range(1, ITERATIONS + 1):
                h, flow = self.update_block(volume, context, h, flow)
                if self.training or (level == 2 and iteration == ITERATIONS):
                    flows.append(self.update_block.upsample(h, flow) if level == 2 else flow)
                flow = flow.detach()
        return flows

    def forward(self, first: Tensor, last: Tensor) -> tuple[Tensor]:
        return (unpad(self.predict(first, last)[-1], first),)

    def in_pieces(self, call: Callable[..., tuple[Tensor, ...]], first: Tensor, last: Tensor) -> None:
        """`forward` with its loops outside the graphs, for export. `call` takes a graph's name, code and inputs."""
        state: list[Tensor] = []
        for level, features in enumerate(call("encode", self.fnet, first, last)):
            volume, context, *state = call(f"enter{level}", self.enter, features, *state)
            for _ in range(ITERATIONS):
                state = list(call(f"update{level}", self.update_block, volume, context, *state))
        call("upsample", lambda h, flow: [unpad(self.update_block.upsample(h, flow), first)], *state)

    def score(self, flows: list[Tensor], truth: Tensor, valid: Tensor) -> Tensor:
        factors = [flows[-1].shape[2] // flow.shape[2] for flow in flows]
        full = [flow if factors[i] == 1 else enlarge(factors[i] * flow, factors[i]) for i, flow in enumerate(flows)]
        return sequence_loss([unpad(flow, truth) for flow in full], truth, valid, 0.8)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        return self.score(self.predict(batch["first"], batch["last"]), batch["flow"], batch["valid"])
