"""Threads, forks and imports."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon


def test_the_cpu_is_the_first_device():
    cpu = tenon.devices()[0]
    assert cpu.id == "cpu" and cpu.compute_units == tenon.get_num_threads()


def test_threads_do_not_change_the_bits():
    a, b = np.random.default_rng(0).standard_normal((2, 300, 300), np.float32)
    results = set()
    for count in (1, 3, None):
        tenon.set_num_threads(count)
        assert count in (None, tenon.get_num_threads())
        results.add(tenon.matmul(a, b).tobytes())
    assert len(results) == 1


def test_concurrent_callers():
    def work(value):
        a, ones = np.full((200, 200), value, np.float32), np.ones((200, 200), np.float32)
        return all((tenon.matmul(a, ones) == 200 * value).all() for _ in range(10))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


def test_python_runs_during_a_product():
    a = np.ones((2000, 2000), np.float32)
    out = np.zeros_like(a)
    worker = threading.Thread(target=tenon.matmul, args=(a, a), kwargs={"out": out})
    worker.start()
    saw_it_half_done = False
    while worker.is_alive():
        # One call reads both, so a product that held the GIL could not come between them.
        first, last = out.take([0, -1])
        saw_it_half_done |= first != last
    assert saw_it_half_done


def test_fork(python):
    python("""
import os, numpy, tenon
x = numpy.ones((512, 512), "f")
tenon.set_num_threads(2)
tenon.matmul(x, x)
child = os.fork()
assert (tenon.matmul(x, x) == 512).all()
if child == 0:
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
""")


def test_importing_needs_only_numpy(python):
    program = "import sys, tenon; print({'torch', 'ml_dtypes'} & set(sys.modules))"
    assert python(program) == "set()\n"


@pytest.mark.parametrize("imports", ["tenon, torch", "torch, tenon"])
def test_pytorch_and_tenon_share_their_threads(python, imports):
    python(f"""
import os, {imports}
threads = lambda: len(os.listdir("/proc/self/task"))
x = torch.ones(512, 512)
torch.set_num_threads(1)
before = threads()
tenon.matmul(x, x)
assert threads() == before
torch.set_num_threads(2)
(x @ x).exp()
before = threads()
assert (tenon.matmul(x, x) == 512).all() and threads() == before
if os.fork() == 0:
    os._exit(int((tenon.matmul(x, x) != 512).any()))
assert os.wait()[1] == 0 and (x @ x == 512).all()
""")


@pytest.mark.parametrize(("theirs", "ours"), [(16, 16), (16, 3), (4, 16)])
def test_threads_are_not_restarted(python, theirs, ours):
    program = f"""
import os, torch, tenon
torch.set_num_threads({theirs}), tenon.set_num_threads({ours})
large, seen = torch.randn(1 << 20), set()
for size in [96, 128, 400] * 10:
    tenon.matmul(torch.randn(size, size), torch.randn(size, size))
    seen |= set(os.listdir("/proc/self/task"))
    large.relu()
print(len(seen - set(os.listdir("/proc/self/task"))))
"""
    assert python(program, OMP_WAIT_POLICY="passive") == "0\n"


def test_a_limit_holds_where_nothing_else_uses_openmp(python):
    program = """
import os, numpy, tenon
before = len(os.listdir("/proc/self/task"))
tenon.set_num_threads(2)
tenon.matmul(*numpy.ones((2, 600, 600), "f"))
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert python(program, OMP_NUM_THREADS="16") == "1\n"


def test_workers_flush_subnormals_if_their_caller_does(python):
    python("""
import numpy as np, torch, tenon
a = np.full((600, 600), 2.0**-70, "f")  # Each sum is a subnormal.
tenon.set_num_threads(2)
for flushes in [False, True] * 3:
    assert torch.set_flush_denormal(flushes)
    assert np.count_nonzero(tenon.matmul(a, a).view("i4")) == (0 if flushes else a.size)
""")


def test_a_thread_with_a_small_stack(python):
    python("""
import threading, numpy, tenon
threading.stack_size(64 << 10)
sums = []
def multiply():
    for size in (4, 90, 300):
        x = numpy.ones((size, size), "e")
        sums.append(tenon.matmul(x.T, x.T)[0, 0])
thread = threading.Thread(target=multiply)
thread.start(), thread.join()
assert sums == [4, 90, 300]
""")
