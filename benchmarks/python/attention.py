"""Attention beside the best of PyTorch's back ends, and the memory that it takes."""

import argparse
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import tenon.torch
import torch
from timing import Report, race
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

Attend = Callable[..., Tensor]


class Shape(NamedTuple):
    batch: int
    heads: int
    keys: int
    width: int
    causal: bool = False
    is_decoding: bool = False
    """One query, and a quarter of the heads for the keys."""

    def __str__(self) -> str:
        notes = ", causal" * self.causal + ", one query" * self.is_decoding
        return f"{self.batch}x{self.heads}x{self.keys}x{self.width}{notes}"

    def operands(self, device: str, dtype: torch.dtype) -> list[Tensor]:
        queries, key_heads = (1, self.heads // 4) if self.is_decoding else (self.keys, self.heads)
        sizes = [(self.heads, queries), *[(key_heads, self.keys)] * 2]
        return [
            torch.randn(self.batch, *size, self.width, device=device, dtype=dtype) for size in sizes
        ]


def suites(device: str) -> Iterator[tuple[str, Shape]]:
    if device == "cpu":
        shapes = [
            Shape(1, max(2, 8192 // keys), keys, width, causal)
            for width in (16, 64, 128)
            for keys in (197, 1024, 2048)
            for causal in (False, True)
        ]
        yield from ((name, shape) for name in ("forward", "backward") for shape in shapes)
        return
    shapes = [
        Shape(16384 // keys, 2048 // width, keys, width, causal)
        for width, keys in ((64, 4096), (128, 1024), (128, 4096), (128, 16384), (256, 4096))
        for causal in (False, True)
    ]
    others = [Shape(32, 12, 197, 64), Shape(8, 32, 8192, 128, is_decoding=True)]
    yield from (("forward", shape) for shape in shapes + others)
    yield from (("backward", shape) for shape in shapes)
    yield from (("narrow", shape) for shape in (Shape(128, 4, 1024, 16), Shape(64, 8, 1024, 32)))


def in_pytorch(backend: SDPBackend) -> Attend:
    def attend(*operands: Tensor, is_causal: bool, enable_gqa: bool) -> Tensor:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(
                operands[0], operands[1], operands[2], is_causal=is_causal, enable_gqa=enable_gqa
            )

    return attend


def work_of(
    attend: Attend, shape: Shape, operands: list[Tensor], slopes: Tensor | None
) -> Callable[[], tuple[Tensor, ...]]:
    """The forward pass or, with the result's gradient, the backward pass alone."""
    call = functools.partial(attend, is_causal=shape.causal, enable_gqa=shape.is_decoding)
    if slopes is None:
        return lambda: (call(*operands),)
    leaves = [x.detach().requires_grad_() for x in operands]
    out = call(*leaves)
    return lambda: torch.autograd.grad(out, leaves, slopes, retain_graph=True)


def time_shape(shape: Shape, device: str, dtype: torch.dtype, backward: bool) -> dict[str, float]:
    operands = shape.operands(device, dtype)
    slopes = torch.randn_like(operands[0]) if backward else None

    def last_head(x: Tensor) -> Tensor:
        return x[-1:, -1:].double()

    exact = work_of(
        in_pytorch(SDPBackend.MATH),
        shape,
        [last_head(x) for x in operands],
        None if slopes is None else last_head(slopes),
    )()
    contestants = {"Tenon": tenon.torch.scaled_dot_product_attention}
    peers = {"flash": in_pytorch(SDPBackend.FLASH_ATTENTION)}
    if device == "cuda":
        peers["cuDNN"] = in_pytorch(SDPBackend.CUDNN_ATTENTION)
    ways = {}
    for name, attend in {**contestants, **peers}.items():
        ways[name] = work_of(attend, shape, operands, slopes)
        for found, wanted in zip(ways[name](), exact, strict=True):
            error = float((last_head(found) - wanted).norm() / wanted.norm())
            assert error < (1e-5 if dtype == torch.float32 else 1e-2), f"{name} is off by {error}"
    if device == "cuda":
        return race(ways, torch.cuda.synchronize, rounds=5)
    return race(ways, rounds=5, pause=0.01 * (torch.get_num_threads() > 1))


def print_memory() -> None:
    for tokens in (4096, 40960):
        shape = Shape(1, 16, tokens, 128)
        operands = shape.operands("cuda", torch.bfloat16)
        slopes = torch.randn_like(operands[0])
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work_of(tenon.torch.scaled_dot_product_attention, shape, operands, slopes)()
        extra = torch.cuda.max_memory_allocated() - before - 4 * slopes.nbytes
        print(f"{shape}, both passes: {extra / 2**20:.2f} MiB beyond operands and results")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    report = Report(parser)
    device, threads = report.arguments.device, report.arguments.threads
    dtype = report.arguments.dtype or ("float32" if device == "cpu" else "bfloat16")
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    warnings.simplefilter("ignore")
    for name, shape in suites(device):
        suite = f"Attention, {device}, {dtype}{f', {threads} threads' * (device == 'cpu')}, {name}"
        if report.wants(f"{suite}: {shape}"):
            times = time_shape(shape, device, getattr(torch, dtype), name == "backward")
            report.add(suite, str(shape), times)
    if device == "cuda":
        print_memory()
    report.finish()


if __name__ == "__main__":
    main()
