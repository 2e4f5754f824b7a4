"""Tenon among another library's memory, streams and graphs."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon.torch
import torch


def cube(side, device):
    return torch.cartesian_prod(*[torch.arange(side, dtype=torch.int32, device=device)] * 3)


def test_numpy_counts_maps_and_packed_matrices():
    b, coords = np.ones((500, 500), "f"), cube(30, "cpu").numpy()
    tracemalloc.start()
    kept = tenon.pack(b), tenon.NeighbourMap(coords)
    held, _ = tracemalloc.get_traced_memory()
    del kept
    left, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held > b.nbytes + 27 * 4 * len(coords) and left < held / 50


def test_f64_with_c(gpu):
    a, b, c = (
        torch.randint(-3, 4, shape, device=gpu).double()
        for shape in ((8192, 112), (112, 2048), (8192, 2048))
    )
    right = a @ b + c
    assert all(torch.equal(tenon.matmul(a, b, c=c), right) for _ in range(300))


def test_pytorch_counts_the_memory(gpu):
    odd, sites = torch.ones(4095, 4095, device=gpu, dtype=torch.bfloat16), cube(32, gpu)
    out = torch.empty_like(odd)
    tenon.matmul(odd, odd, out=out)
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    tenon.matmul(odd, odd, out=out)
    assert torch.cuda.max_memory_allocated() >= before + odd.nbytes
    kept = tenon.pack(odd), tenon.NeighbourMap(sites)
    assert torch.cuda.memory_allocated() >= before + odd.nbytes + 27 * 4 * len(sites)
    del kept
    assert torch.cuda.memory_allocated() == before


def test_pytorchs_cache_serves_and_its_error_reports(gpu):
    a, sites = torch.ones(8191, 8191, device=gpu, dtype=torch.bfloat16), cube(128, gpu)
    out = tenon.matmul(a, a)
    torch.cuda.empty_cache()
    try:
        rest = torch.empty(torch.cuda.mem_get_info()[0] - (96 << 20), dtype=torch.uint8, device=gpu)
        for call in (lambda: tenon.matmul(a, a, out=out), lambda: tenon.NeighbourMap(sites)):
            with pytest.raises(torch.OutOfMemoryError):
                call()
        del rest
        assert tenon.matmul(a, a)[0, 0] == 8192 and tenon.NeighbourMap(sites).inputs == 128**3
    finally:
        torch.cuda.empty_cache()


def test_a_capture_holds_the_first_call(gpu, python):
    python("""
import torch, tenon
a, long = torch.ones(64, 64, device="cuda"), torch.ones(64, 8191, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph): y, z = tenon.matmul(a, a), tenon.matmul(long, long.T)
graph.replay()
assert (y == 64).all() and (z == 8191).all()
""")


@pytest.mark.parametrize("made_on", ["default", "side", "captured"])
def test_objects_may_die_in_a_capture(gpu, made_on):
    captured = torch.cuda.Stream()
    streams = {"default": torch.cuda.current_stream(), "side": torch.cuda.Stream()}
    sites = cube(12, gpu)
    x = torch.randint(0, 3, (len(sites), 16), device=gpu).float().requires_grad_()
    w = torch.randint(0, 3, (3, 3, 3, 16, 16), device=gpu).float().requires_grad_()

    def make():
        down = tenon.NeighbourMap(sites, 3, "regular", stride=2, padding=1, grid=12)
        return down, tenon.pack(w.detach()[0, 0, 0])

    def step(down, packed):
        y = tenon.torch.sparse_conv(down, x, w)
        return tenon.matmul(y.detach(), packed), *torch.autograd.grad(y.sum(), (x, w))

    torch.cuda.synchronize()
    with torch.cuda.stream(streams.get(made_on, captured)):
        objects, unused = make(), make()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=captured):
        got = step(*objects)
        del objects, unused
        with pytest.raises(ValueError, match="beforehand"):
            make()
    for stream in (*streams.values(), captured):
        with torch.cuda.stream(stream):
            # These would take the memory, if it were free.
            _ = [
                torch.full((1 << size,), -1, device=gpu) for size in range(6, 18) for _ in range(4)
            ]
    torch.cuda.synchronize()
    for _ in range(2):
        x.data += 1
        graph.replay()
        torch.testing.assert_close(got, step(*make()), rtol=0, atol=0)


def test_a_free_waits_for_other_streams(gpu):
    ones = torch.ones(512, 512, device=gpu)
    packed, side = tenon.pack(ones), torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda._sleep(10**8)
        y = tenon.matmul(ones, packed)
    del packed
    _ = [torch.zeros(512, 512, device=gpu) for _ in range(8)]
    side.synchronize()
    assert (y == 512).all()


def test_threads_share_a_map_whose_forms_are_still_to_be_made(device):
    sites = cube(16, device)
    w = torch.ones(2, 2, 2, 4, 4, device=device)

    def use(up):
        return up.pairs, tenon.sparse_conv(up, torch.ones(up.inputs, 4, device=device), w).sum()

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            up = tenon.NeighbourMap(sites, 2, "regular", stride=2, grid=16).inverted()
            assert list(pool.map(use, [up] * 4, timeout=60)) == [(4096, 16 * 4096)] * 4
