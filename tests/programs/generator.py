"""Makes a random program, and runs it in float64 as it goes. A step names its inputs by the steps that made them."""

import math
import random

import torch
from torch_ops import BINARY, ON_IMAGES, OPS, UNARY, VIEWS, Machine

WRITES = ("assign", "accumulate", "fill")
NAMES = sorted(OPS)


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.machine, self.steps = Machine(torch.float64), []
        self.tensors = []  # The steps whose results later ones may take.
        self.owner = {}  # For each step with a result, the step that made its storage.
        self.detached = set()
        self.unwritten = set()  # Storages under a leaf that is a view. PyTorch loses its gradients after a write.
        self.no_grad = False
        kinds = [self.compute] * 10 + [self.view] * 3 + [self.write] * 3 + [self.backward] * 2 + [self.optimise]
        kinds += [self.without_grad] * 2 + [self.leaf_view, self.freeze]
        self.new(self.shape(self.random.randint(1, 4)), "parameter")
        self.compute()
        for _ in range(self.random.randint(2, 12)):
            self.random.choice(kinds)()
        self.backward()
        for place in self.tensors:
            self.add("read", [place])
            if self.is_leaf(place):
                self.add("read_grad", [place])

    def add(self, op, inputs, numbers=(), **more):
        step = {"op": op, "inputs": list(inputs), "numbers": list(numbers), **more}
        step |= {"no_grad": True} if self.no_grad and "values" not in step else {}
        self.machine.run(step)
        self.steps.append(step)
        place = len(self.steps) - 1
        self.owner[place] = self.owner[inputs[0]] if op in VIEWS else place
        if op == "detach" or (op in VIEWS and (inputs[0] in self.detached or self.no_grad)):
            self.detached.add(place)
        return place

    def value(self, place):
        return self.machine.results[place]

    def is_leaf(self, place):
        return self.steps[place]["op"] in ("leaf", "parameter", "require_grad")

    def flag(self):
        return self.random.randrange(2)

    def numbers(self, count, low, high):
        return [self.random.randint(low, high) for _ in range(count)]

    def shape(self, rank):
        return [self.random.choice((1, 2, 2, 3, 3, 4, 5)) for _ in range(rank)]

    def new(self, shape, kind=None, low=-1.5, high=1.5):
        values = [self.random.randint(int(low * 2**20), int(high * 2**20)) / 2**20 for _ in range(math.prod(shape))]
        kind = kind or self.random.choice(("constant", "leaf", "parameter"))
        self.tensors.append(self.add(kind, [], shape, values=values))
        return self.tensors[-1]

    def indices(self, shape, count):
        return self.add("constant", [], shape, values=self.numbers(math.prod(shape), 0, count - 1))

    def pick(self, fits):
        """Most often a recent tensor, so that graphs get deep."""
        found = [place for place in self.tensors if fits(place)]
        return self.random.choice(found[-2:] if self.flag() else found) if found else None

    def of_shape(self, shape):
        """A new tensor, an earlier one, or a slice of that."""
        place = self.pick(
            lambda p: self.value(p).dim() == len(shape) and all(map(int.__le__, shape, self.value(p).shape))
        )
        if place is None or self.random.random() < 0.3:
            return self.new(shape)
        for axis, (size, whole) in enumerate(zip(shape, self.value(place).shape, strict=True)):
            if size < whole:
                begin = self.random.randint(0, whole - size)
                place = self.add("slice", [place], [axis, begin, begin + size])
        return place

    def repeated_to(self, shape):
        return self.of_shape(
            [size if self.random.random() < 0.8 else 1 for size in shape[self.random.choice((0, 0, 1, 4)) :]]
        )

    def view(self):
        x = self.pick(lambda p: self.value(p).dim() > 0 and (self.value(p).requires_grad or not self.no_grad))
        if x is None:
            return
        shape = self.value(x).shape
        axis = self.random.randrange(-len(shape), len(shape))
        begin = self.random.randrange(shape[axis])
        op, numbers = self.random.choice(
            [
                ("slice", [axis, begin, self.random.randint(begin + 1, shape[axis])]),
                ("select", [axis, begin]),
                ("transpose", [axis, self.random.randrange(len(shape))]),
                ("unsqueeze", [axis]) if len(shape) < 5 else ("select", [axis, begin]),
                ("detach", []),
            ]
        )
        self.tensors.append(self.add(op, [x], numbers))

    def write(self):
        x = self.pick(
            lambda p: self.owner[p] not in self.unwritten and (self.no_grad or not self.is_leaf(self.owner[p]))
        )
        if x is None:
            return
        op = self.random.choice(WRITES)
        if op == "fill":
            self.add(op, [x], [0.3125])
            return
        source = self.repeated_to(list(self.value(x).shape))
        self.add(op, [x, self.add("detach", [source]) if x in self.detached else source])

    def without_grad(self):
        self.no_grad = True
        self.random.choice((self.view, self.view, self.write, self.compute))()
        self.no_grad = False

    def leaf_view(self):
        base = self.new([3, *self.shape(self.random.randint(0, 3))], "constant")
        begin = self.flag()
        self.tensors.append(self.add("require_grad", [self.add("slice", [base], [0, begin, begin + 2])]))
        self.unwritten |= {base, self.tensors[-1]}

    def freeze(self):
        """Its earlier views are used no more, since kinet's follow it and PyTorch's stay as they were."""
        leaf = self.pick(self.is_leaf)
        self.add("freeze", [leaf], [int(self.value(leaf).requires_grad)])
        self.tensors = [place for place in self.tensors if place == leaf or self.owner[place] != leaf]

    def backward(self):
        x = self.pick(lambda p: self.value(p).requires_grad)
        if x is None:
            return
        self.add("backward", [x, self.new(list(self.value(x).shape), "constant")], [self.flag()])

    def optimise(self):
        if self.random.random() < 0.2:
            self.add("zero_grad", [self.pick(self.is_leaf)])
        else:
            self.add("step", [], [0.125, self.flag()])

    def compute(self):
        op = self.random.choice(NAMES)
        ranks = [4] if op in ON_IMAGES or op in ("group_norm", "batch_norm", "instance_norm") else [1, 2, 3, 4, 5]
        ranks = {"attention": [2, 3, 4], "multi_head_attention": [3], "embedding": [2]}.get(op, ranks)
        x = self.pick(lambda p: self.value(p).dim() in ranks)
        if op in ("log", "sqrt", "inverse_root", "pow", "power") and (x is None or self.value(x).min() < 0.05):
            x = self.new(self.shape(2), low=0.1)
        if op in ("pixel_shuffle", "pixel_unshuffle"):
            x = self.of_shape([2, 2, 4, 4])
        x = self.new(self.shape(self.random.choice(ranks))) if x is None else x
        inputs, numbers = self.arguments(op, x, list(self.value(x).shape))
        try:
            result = OPS[op]([self.value(place).detach() for place in inputs], numbers)
        except (RuntimeError, ValueError):
            return  # The arguments do not fit, as for a kernel that is larger than the image.
        if (
            op in ("argmax", "argmin")
            and (self.value(x).detach().sort(numbers[0]).values.diff(dim=numbers[0]) < 1e-5).any()
        ):
            return  # Rounding may break a tie either way.
        if 0 < result.numel() <= 600 and result.dim() <= 5 and result.double().abs().max() < 100:
            checkpoint = {"checkpoint": True} if self.random.random() < 0.1 and result.is_floating_point() else {}
            self.tensors.append(self.add(op, inputs, numbers, **checkpoint))

    def arguments(self, op, x, shape):
        rank, choice, flag, some = len(shape), self.random.choice, self.flag, self.of_shape
        axis = self.random.randrange(-rank, rank)
        axes = self.random.sample(range(rank), self.random.randint(1, rank))
        if op in UNARY:
            return [x], []
        if op in BINARY or op in ("multiply_add", "where"):
            inputs = [x] + [self.repeated_to(shape) for _ in range(1 if op in BINARY else 2)]
            return inputs if op == "pow" else self.random.sample(inputs, len(inputs)), []
        if op in ON_IMAGES:
            return self.image_arguments(op, x, shape)
        match op:
            case "numbers" | "power" | "leaky_relu" | "clamp":
                return [x], {
                    "numbers": [-1.5, 0.25, 3],
                    "power": [choice((2, 3, 0.5, -1, 0))],
                    "leaky_relu": [0.25],
                    "clamp": [-0.5, 0.75],
                }[op]
            case "sum" | "mean" | "var" | "flip":
                return [x], axes
            case "max" | "min" | "argmax" | "argmin" | "log_softmax" | "normalize":
                return [x], [axis, flag()]
            case "topk":
                return [x], [self.random.randint(1, shape[axis]), axis, flag()]
            case "cross_entropy":
                if flag():
                    return [x, self.new(shape, low=0)], [choice((0, 1, 2)), -100, choice((0, 0.25))]
                return [x, self.indices(shape[:-1], shape[-1])], [
                    choice((0, 1, 2)),
                    choice((-100, 0)),
                    choice((0, 0.25)),
                ]
            case "binary_cross_entropy":
                return [self.new(shape, low=0.05, high=0.95), self.new(shape, low=0, high=1)], [choice((0, 1, 2))]
            case "mse_loss" | "l1_loss" | "binary_cross_entropy_with_logits":
                return [x, some(shape)], [choice((0, 1, 2))]
            case "gather":
                sizes = [self.random.randint(1, size + 2 * (i == axis % rank)) for i, size in enumerate(shape)]
                return [x, self.indices(sizes, shape[axis])], [axis]
            case "index_select":
                return [x, self.indices(self.shape(1), shape[axis])], [axis]
            case "embedding":
                return [self.indices(self.shape(choice((0, 1, 2))), shape[0]), x], []
            case "reshape":
                return [x], choice(([-1], [shape[axis], -1], [-1, 1, shape[axis]], shape[::-1]))
            case "flatten":
                return [x], [min(axes), max(axes)]
            case "expand":
                return [x], self.shape(flag()) + [3 if size == 1 else choice((size, -1)) for size in shape]
            case "stack" | "concat":
                return [x, some(shape)], [axis]
            case "roll":
                return [x], [self.random.randint(-7, 7), axis]
            case "add_arange":
                return [x], [-1, shape[-1] / 2 - 1.25, 0.5]
            case "matmul":
                batch = [choice((size, 1)) for size in shape[:-2]]
                return [
                    x,
                    some(
                        choice(([], batch, self.shape(1) + batch)) + shape[-1:] + self.shape(1)
                        if flag()
                        else shape[-1:]
                    ),
                ], []
            case "linear":
                out = self.shape(1)
                return [x, some(out + shape[-1:]), some(out)][: 2 + flag()], []
            case "attention" | "multi_head_attention":
                keys = shape[:-2] + self.shape(1)
                inputs = [x, some(keys + shape[-1:]), some(keys + shape[-1:]), self.repeated_to([shape[-2], keys[-1]])]
                return (inputs[: 3 + flag()], [flag()]) if op == "attention" else (inputs, [self.divisor(shape[-1])])
        affine = [some(shape[-1:]), some(shape[-1:])] if flag() else []
        return [x, *affine], [0.0625, self.divisor(shape[-1])]

    def divisor(self, number):
        return self.random.choice([each for each in range(1, number + 1) if number % each == 0])

    def image_arguments(self, op, x, shape):
        flag, numbers, some, channels = self.flag, self.numbers, self.of_shape, shape[3]
        match op:
            case "convolution":
                groups = self.divisor(channels)
                out = groups * self.random.randint(1, 2)
                inputs = [x, some([out, *numbers(2, 1, 3), channels // groups]), some([out])][: 2 + flag()]
                return inputs, numbers(2, 1, 3) + numbers(2, 0, 2) + numbers(2, 1, 1 + flag()) + [groups]
            case "fused_conv2d":
                return [x, some([channels, 3, 3, channels]), some([channels]), some(shape)], [flag() / 4]
            case "conv_transpose2d":
                side, out = self.random.randint(2, 4), self.random.randint(1, 3)
                return [x, some([channels, side, side, out]), some([out])][: 2 + flag()], [1 + flag(), flag()]
            case "max_pool2d" | "avg_pool2d":
                kernel = numbers(2, 1, 3)
                return [x], kernel + numbers(2, 1, 3) + [flag() * (side // 2) for side in kernel] + [flag(), flag()]
            case "adaptive_max_pool2d" | "adaptive_avg_pool2d":
                return [x], numbers(2, 1, 6)
            case "resize":
                return [x], [*numbers(2, 1, 6), flag(), flag(), flag()]
            case "unfold":
                return [x], numbers(4, 1, 3) + numbers(2, 0, 2) + numbers(2, 1, 2)
            case "pad":
                return [x], numbers(5, 0, 2)
            case "prelu":
                return [x, some([channels])], []
            case "grid_sample":
                return [x, self.new([shape[0], *self.shape(2), 2])], [self.random.randrange(3), flag(), flag()]
            case "warp":
                x = x if min(shape[1:3]) > 1 else self.new([1, 3, 4, 2])
                return [x, self.new([*self.value(x).shape[:3], 2])], []
        return [x], [2]
