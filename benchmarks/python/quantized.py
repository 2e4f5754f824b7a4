"""Products of 4-bit weights on a CPU, beside ggml's repacked Q4_0 and Tenon's own f32."""

import argparse
import ctypes
import functools
import itertools
from collections.abc import Callable
from ctypes import c_bool, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import tenon
from numpy.typing import NDArray
from timing import Report, race

Floats = NDArray[np.float32]
SIZE = 4096
F32, Q4_0 = 0, 2


class Ggml:
    """Every argument here is a pointer or an integer, and so passes as one word."""

    class Parameters(ctypes.Structure):
        _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))

    def __init__(self, folder: Path, threads: int) -> None:
        ctypes.CDLL(str(folder / "libggml-base.so"), ctypes.RTLD_GLOBAL)
        self.library = ctypes.CDLL(str(folder / "libggml-cpu.so"))
        self.backend = self.call("backend_cpu_init")
        self.call("backend_cpu_set_n_threads", self.backend, threads)
        name = b"ggml_backend_dev_get_extra_bufts"
        found = self.call("backend_reg_get_proc_address", self.call("backend_cpu_reg"), name)
        kinds = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)(found)(None)
        self.repacked = next(
            kind
            for kind in itertools.takewhile(bool, kinds)
            if b"REPACK" in ctypes.string_at(self.call("backend_buft_name", kind))
        )

    def call(self, name: str, *arguments: Any) -> Any:
        function = getattr(self.library, f"ggml_{name}")
        function.restype = c_void_p
        return function(*(c_void_p(x) if isinstance(x, int) else x for x in arguments))

    def product(self, x: Floats, w: Floats) -> Callable[[], Floats]:
        (m, k), n = x.shape, w.shape[1]
        constants, context = (
            self.call("init", self.Parameters(1 << 20, None, True)) for _ in range(2)
        )
        weights = self.call("new_tensor_2d", constants, Q4_0, k, n)
        self.call("backend_alloc_ctx_tensors_from_buft", constants, self.repacked)
        rows, blocks = np.ascontiguousarray(w.T), np.empty(self.call("nbytes", weights), "u1")
        self.call("quantize_chunk", Q4_0, rows.ctypes.data, blocks.ctypes.data, 0, n, k, None)
        self.call("backend_tensor_set", weights, blocks.ctypes.data, 0, blocks.nbytes)
        inputs = self.call("new_tensor_2d", context, F32, k, m)
        result = self.call("mul_mat", context, weights, inputs)
        graph = self.call("new_graph", context)
        self.call("build_forward_expand", graph, result)
        self.call("backend_alloc_ctx_tensors", context, self.backend)
        self.call("backend_tensor_set", inputs, x.ctypes.data, 0, x.nbytes)
        memory = ctypes.cast(self.call("get_data", result), ctypes.POINTER(ctypes.c_float))
        out: Floats = np.ctypeslib.as_array(memory, (m, n))

        def run() -> Floats:
            self.call("backend_graph_compute", self.backend, graph)
            return out

        return run


def checked(run: Callable[[], Floats], x: Floats, w: Floats, bound: float) -> Callable[[], Floats]:
    # Without a BLAS, whose threads would go on spinning.
    wanted = np.einsum("k,kn", x[-1], w, dtype="d")
    error = np.sqrt(np.square(run()[-1] - wanted).sum() / np.square(wanted).sum())
    assert error < bound, f"a result is off by {error}"
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ggml", type=Path, help="the folder lib of a native llama-cpp-python")
    parser.add_argument("--threads", type=int, default=1)
    report = Report(parser)
    threads = report.arguments.threads
    tenon.set_num_threads(threads)
    ggml = report.arguments.ggml and Ggml(report.arguments.ggml, threads)
    random = np.random.default_rng(0)

    def ours(x: Floats, b: tenon.PackedMatrix, values: Floats, bound: float) -> Any:
        return checked(functools.partial(tenon.matmul, x, b), x, values, bound)

    w = random.standard_normal((SIZE, SIZE), np.float32)
    for group_size, m in itertools.product((32, 128) if ggml else (), (1, 16, 128)):
        suite = f"Rounded activations, groups of {group_size}, {threads} threads"
        if report.wants(suite):
            x = random.standard_normal((m, SIZE), np.float32)
            small = tenon.quantize(w, group_size=group_size, round_activations=True)
            ways = {
                "Tenon": ours(x, small, small.dequantize(), 1e-2),
                "ggml": checked(ggml.product(x, w), x, w, 0.1),
            }
            report.add(suite, f"{m}x{SIZE}x{SIZE}", race(ways, pause=0.01 * (threads > 1)))

    # Even in 4 bits, these weights take more than 128 MiB.
    for rows, w_shape in ((1,), (4 * SIZE, 4 * SIZE)), ((16, 128), (SIZE, SIZE)):
        suite = f"Exact activations, {threads} threads"
        if report.wants(suite):
            small = tenon.quantize(random.standard_normal(w_shape, np.float32))
            values = small.dequantize()
            plain = tenon.pack(values)
            for m in rows:
                x = random.standard_normal((m, w_shape[0]), np.float32)
                ways = {"Tenon": ours(x, small, values, 1e-5), "f32": ours(x, plain, values, 1e-5)}
                report.add(suite, "x".join(map(str, (m, *w_shape))), race(ways))
    report.finish()


if __name__ == "__main__":
    main()
