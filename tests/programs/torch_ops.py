"""What each step of a random program means, in PyTorch. `x` are its tensors and `n` its numbers."""

import math
import operator

import torch
import torch.nn.functional as F

REDUCTIONS = ("mean", "sum", "none")

VIEWS = {
    "slice": lambda x, n: x[0].narrow(n[0], n[1], n[2] - n[1]),
    "select": lambda x, n: x[0].select(*n),
    "transpose": lambda x, n: x[0].transpose(*n),
    "unsqueeze": lambda x, n: x[0].unsqueeze(*n),
    "detach": lambda x, n: x[0].detach(),
}
UNARY = {
    **{name: getattr(torch, name) for name in ("clone", "exp", "log", "sqrt", "abs", "sin", "cos", "sigmoid", "tanh")},
    **{name: getattr(F, name) for name in ("silu", "gelu", "relu", "softplus")},
    "floor": lambda x: x.detach().floor(),
    "inverse_root": torch.rsqrt,
    "softmax": lambda x: x.softmax(x.dim() - 1),
}
BINARY = {
    **{name: getattr(torch, name) for name in ("add", "subtract", "multiply", "divide", "pow", "maximum", "minimum")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
}


def first(image):
    """Channels first, as PyTorch has them."""
    return image.permute(0, 3, 1, 2).contiguous()


def on_images(function):
    return lambda x, n: function(first(x[0]), x, n).permute(0, 2, 3, 1)


def optional(x, place):
    return x[place] if place < len(x) else None


def topk(x, n):
    """PyTorch's own leaves the order of equal values open."""
    return x[0].sort(dim=n[1], descending=bool(n[2]), stable=True).values.narrow(n[1], 0, n[0])


def cross_entropy(x, n):
    rows = x[0].reshape(-1, x[0].shape[-1])
    target = x[1].reshape(rows.shape) if x[1].shape == x[0].shape else x[1].reshape(-1).long()
    loss = F.cross_entropy(rows, target, reduction=REDUCTIONS[n[0]], ignore_index=n[1], label_smoothing=n[2])
    return loss.reshape(x[0].shape[:-1]) if loss.dim() else loss


def attention(query, key, value, added=0, visible=None):
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.shape[-1]) + added
    if visible is None:
        return scores.softmax(-1) @ value
    sees = visible.any(-1, keepdim=True)
    return (scores.masked_fill(sees & ~visible, -math.inf).softmax(-1) * sees) @ value


def masked_attention(x, n):
    earlier = torch.ones(x[0].shape[-2], x[1].shape[-2], dtype=torch.bool).tril()
    return attention(*x, visible=earlier if n[0] else None)


def multi_head_attention(x, n):
    heads = [part.reshape(*part.shape[:2], n[0], -1).transpose(1, 2) for part in x[:3]]
    return attention(*heads, visible=x[3] > 0).transpose(1, 2).flatten(2)


def warp(image, x, n):
    height, width = image.shape[2:]
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    grid = (x[1] + torch.stack([columns, rows], -1)) * 2 / torch.tensor([width - 1, height - 1]) - 1
    return F.grid_sample(image, grid, padding_mode="border", align_corners=True)


def grid_sample(image, x, n):
    grid = x[1].detach() if n[2] else x[1]
    return F.grid_sample(
        image, grid, ("bilinear", "nearest")[n[2]], ("zeros", "border", "reflection")[n[0]], bool(n[1])
    )


def unfold(image, x, n):
    rows = (image.shape[2] + 2 * n[4] - n[6] * (n[0] - 1) - 1) // n[2] + 1
    return F.unfold(image, n[0:2], n[6:8], n[4:6], n[2:4]).unflatten(2, (rows, -1))


def norm(x, n, axes, grouped):
    """By the formula, since PyTorch's own refuses a single value for each channel."""
    y = (grouped - grouped.mean(axes, keepdim=True)) / (grouped.var(axes, False, True) + n[0]).sqrt()
    return y.reshape(x[0].shape) * x[1] + x[2] if x[1:] else y.reshape(x[0].shape)


ON_IMAGES = {
    "convolution": lambda i, x, n: F.conv2d(i, first(x[1]), optional(x, 2), n[0:2], n[2:4], n[4:6], n[6]),
    "fused_conv2d": lambda i, x, n: F.leaky_relu(F.conv2d(i, first(x[1]), x[2], padding=1) + first(x[3]), n[0]),
    "conv_transpose2d": lambda i, x, n: F.conv_transpose2d(i, first(x[1]), optional(x, 2), n[0], n[1]),
    "max_pool2d": lambda i, x, n: F.max_pool2d(i, n[0:2], n[2:4], n[4:6], ceil_mode=bool(n[6])),
    "avg_pool2d": lambda i, x, n: F.avg_pool2d(i, n[0:2], n[2:4], n[4:6], bool(n[6]), bool(n[7])),
    "adaptive_max_pool2d": lambda i, x, n: F.adaptive_max_pool2d(i, n),
    "adaptive_avg_pool2d": lambda i, x, n: F.adaptive_avg_pool2d(i, n),
    "pixel_shuffle": lambda i, x, n: F.pixel_shuffle(i, n[0]),
    "pixel_unshuffle": lambda i, x, n: F.pixel_unshuffle(i, n[0]),
    "pad": lambda i, x, n: F.pad(i, n[2:4] + n[0:2], ("constant", "replicate", "reflect")[n[4]]),
    "resize": lambda i, x, n: F.interpolate(
        i, n[0:2], mode=("bilinear", "bicubic")[n[3]], align_corners=bool(n[2]), antialias=bool(n[4])
    ),
    "unfold": unfold,
    "prelu": lambda i, x, n: F.prelu(i, x[1]),
    "grid_sample": grid_sample,
    "warp": warp,
}
OPS = {
    **{name: lambda x, n, f=f: f(*x) for name, f in (UNARY | BINARY).items()},
    **{name: on_images(f) for name, f in ON_IMAGES.items()},
    "numbers": lambda x, n: (n[0] * x[0] - n[1]) / n[2],
    "power": lambda x, n: x[0] ** n[0],
    "leaky_relu": lambda x, n: F.leaky_relu(x[0], n[0]),
    "clamp": lambda x, n: x[0].clamp(*n),
    "multiply_add": lambda x, n: x[0] * x[1] + x[2],
    "where": lambda x, n: torch.where(x[0] > 0, x[1], x[2]),
    "sum": lambda x, n: x[0].sum(n, keepdim=True),
    "mean": lambda x, n: x[0].mean(n, keepdim=True),
    "var": lambda x, n: x[0].var(n, False, True),
    "normalize": lambda x, n: F.normalize(x[0], dim=n[0], eps=0.25),
    "max": lambda x, n: x[0].max(n[0], bool(n[1])).values,
    "min": lambda x, n: x[0].min(n[0], bool(n[1])).values,
    "argmax": lambda x, n: x[0].argmax(n[0], bool(n[1])),
    "argmin": lambda x, n: x[0].argmin(n[0], bool(n[1])),
    "topk": topk,
    "log_softmax": lambda x, n: x[0].log_softmax(n[0]),
    "cross_entropy": cross_entropy,
    "mse_loss": lambda x, n: F.mse_loss(*x, reduction=REDUCTIONS[n[0]]),
    "l1_loss": lambda x, n: F.l1_loss(*x, reduction=REDUCTIONS[n[0]]),
    "binary_cross_entropy": lambda x, n: F.binary_cross_entropy(*x, reduction=REDUCTIONS[n[0]]),
    "binary_cross_entropy_with_logits": lambda x, n: F.binary_cross_entropy_with_logits(*x, reduction=REDUCTIONS[n[0]]),
    "gather": lambda x, n: x[0].gather(n[0], x[1].long()),
    "index_select": lambda x, n: x[0].index_select(n[0], x[1].long()),
    "embedding": lambda x, n: F.embedding(x[0].long(), x[1]),
    "reshape": lambda x, n: x[0].reshape(n),
    "flatten": lambda x, n: x[0].flatten(*n),
    "expand": lambda x, n: x[0].expand(n),
    "stack": lambda x, n: torch.stack(x, n[0]),
    "concat": lambda x, n: torch.cat(x, n[0]),
    "flip": lambda x, n: x[0].flip(n),
    "roll": lambda x, n: x[0].roll(*n),
    "add_arange": lambda x, n: x[0] + torch.arange(*n),
    "matmul": lambda x, n: x[0] @ x[1],
    "linear": lambda x, n: F.linear(*x),
    "attention": masked_attention,
    "multi_head_attention": multi_head_attention,
    "layer_norm": lambda x, n: F.layer_norm(x[0], x[0].shape[-1:], *x[1:], eps=n[0]),
    "group_norm": lambda x, n: norm(x, n, [1, 3], x[0].reshape(x[0].shape[0], -1, n[1], x[0].shape[3] // n[1])),
    "instance_norm": lambda x, n: norm(x, n, [1, 2], x[0]),
    "batch_norm": lambda x, n: norm(x, n, [0, 1, 2], x[0]),
}


class Machine:
    """Runs steps. Every op saves copies and every graph is kept, so no gradient is ever refused or spoiled."""

    def __init__(self, dtype):
        self.dtype, self.results, self.parameters, self.seen = dtype, [], [], []

    def run(self, step):
        copying = torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach().clone(), lambda saved: saved)
        with copying, torch.set_grad_enabled("no_grad" not in step):
            result = self.perform(step, [self.results[i] for i in step["inputs"]], step["numbers"])
        # A view that is made under no_grad passes no gradient, though it claims to need one.
        self.results.append(result.detach() if "no_grad" in step and result is not None else result)

    def perform(self, step, x, n):
        op = step["op"]
        for tensor in x:
            _ = tensor.grad_fn  # Brings a view up to date with writes to its base, or PyTorch may take it for a leaf.
        if "values" in step:
            made = torch.tensor(step["values"], dtype=self.dtype).reshape(n).clone().requires_grad_(op != "constant")
            self.parameters += [made] if op == "parameter" else []
            return made
        if op in VIEWS:
            return VIEWS[op](x, n)
        if op == "require_grad":
            return x[0].requires_grad_()
        if op in OPS:
            return OPS[op](x, n).to(self.dtype).clone(memory_format=torch.contiguous_format)
        if op in ("assign", "accumulate"):
            (x[0].copy_ if op == "assign" else x[0].add_)(x[1].clone())
        elif op == "fill":
            x[0].fill_(n[0])
        elif op == "backward":
            x[0].backward(x[1].clone(), retain_graph=True)
        elif op == "freeze":
            x[0].requires_grad_(not n[0])
        elif op == "zero_grad":
            x[0].grad = None
        elif op == "step":
            for parameter in self.parameters:
                if parameter.grad is not None and parameter.requires_grad:
                    parameter.detach().sub_(n[0] * parameter.grad)
                parameter.grad = None if n[1] else parameter.grad
        else:
            value = x[0] if op == "read" else torch.zeros_like(x[0]) if x[0].grad is None else x[0].grad
            self.seen.append(value.detach().clone())
        return None
