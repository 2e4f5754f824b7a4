"""The attention and gated MLP examples, beside PyTorch and beside two launches of Tenon's GEMM."""

import argparse
import ctypes
import functools
from collections.abc import Callable
from pathlib import Path

import torch
from timing import Report, race
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention, silu

Work = Callable[[], Tensor]


class Kernels:
    """The module that benchmarks/block_kernels.cpp builds."""

    def __init__(self, module: Path, report: Report, device: str) -> None:
        self.library = ctypes.CDLL(str(module.resolve()))
        self.report = report
        self.device = device
        self.on_gpu = device == "cuda"

    def random(self, *shape: int, scale: float = 1) -> Tensor:
        values = torch.randn(shape, device=self.device) * scale
        return values.bfloat16() if self.on_gpu else values

    def call(self, name: str, tensors: list[Tensor], *numbers: int) -> Tensor:
        pointers = (ctypes.c_void_p * len(tensors))(*(tensor.data_ptr() for tensor in tensors))
        if getattr(self.library, name)(self.on_gpu, pointers, *numbers) != 0:
            raise RuntimeError(f"{name} failed")
        return tensors[-1]

    def compare(self, suite: str, work: str, ways: dict[str, Work], expected: Tensor) -> None:
        """`expected` has the results' last entries along their first axis."""
        for name, way in ways.items():
            found = way()[-len(expected) :]
            error = float((found - expected).norm() / expected.norm())
            assert error < (1e-2 if self.on_gpu else 1e-5), f"{name} is off by {error}"
            found.fill_(torch.nan)
        wait = torch.cuda.synchronize if self.on_gpu else lambda: None
        self.report.add(suite, work, race(ways, wait, rounds=15))


def attention_in_pytorch(
    backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool
) -> Tensor:
    with sdpa_kernel(backend):
        return scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]


def attention_rows(kernels: Kernels) -> None:
    rows = [("tuned", "PyTorch", SDPBackend.FLASH_ATTENTION)]
    sizes = [(4, 1024), (2, 2048)]
    if kernels.on_gpu:
        rows = [
            ("tuned", "cuDNN", SDPBackend.CUDNN_ATTENTION),
            ("generic", "flash", SDPBackend.FLASH_ATTENTION),
        ]
        sizes = [(64, 4096), (256, 1024)]
    for pipeline, peer, backend in rows:
        suite = f"Attention, {kernels.device}, {pipeline}"
        for heads, tokens, causal in [(*size, causal) for size in sizes for causal in (0, 1)]:
            work = f"{heads}x{tokens}x128{', causal' if causal else ''}"
            if not kernels.report.wants(f"{suite}: {work}"):
                continue
            q, k, v, out = tensors = [kernels.random(heads, tokens, 128) for _ in range(4)]
            last = [tensor[-2:].double() for tensor in (q, k, v)]
            ways: dict[str, Work] = {
                "Tenon": functools.partial(
                    kernels.call, "attention", tensors, heads, tokens, causal, pipeline == "generic"
                ),
                peer: functools.partial(attention_in_pytorch, backend, q, k, v, bool(causal)),
            }
            out.fill_(torch.nan)
            expected = attention_in_pytorch(
                SDPBackend.MATH, last[0], last[1], last[2], bool(causal)
            )
            kernels.compare(suite, work, ways, expected)


def gated_mlp_rows(kernels: Kernels) -> None:
    m, n, k = (4096, 14336, 4096) if kernels.on_gpu else (512, 1792, 512)
    suite, work = f"Gated MLP, {kernels.device}", f"{m}x{n}x{k}"
    if not kernels.report.wants(f"{suite}: {work}"):
        return
    x, gate, up = kernels.random(m, k), *(kernels.random(n, k, scale=k**-0.5) for _ in range(2))
    fused = functools.partial(kernels.call, "gated_mlp", [x, gate, up, x.new_empty(m, n)], m, n, k)
    last = x[-256:].double()
    expected = silu(last @ gate.double().T) * (last @ up.double().T)
    peers: dict[str, Work] = {
        "two launches": lambda: fused(0),
        "PyTorch": lambda: silu(x @ gate.T) * (x @ up.T),
    }
    for name, peer in peers.items():
        kernels.compare(suite, f"{work}, {name}", {"Tenon": lambda: fused(1), name: peer}, expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="libbench_block_kernels.so")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    report = Report(parser)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    kernels = Kernels(report.arguments.module, report, report.arguments.device)
    attention_rows(kernels)
    gated_mlp_rows(kernels)
    report.finish()


if __name__ == "__main__":
    main()
