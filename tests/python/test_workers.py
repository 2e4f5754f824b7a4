"""Tenon in PyTorch's other processes."""

import re
import sys

import numpy as np
import tenon.torch
import torch
import torch.distributed as dist


class Products(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        ones = torch.ones(256, 256)
        # PyTorch limits a worker's tensors to one thread, but not its arrays.
        from_arrays = torch.from_numpy(tenon.matmul(ones.numpy(), ones.numpy()))
        return (tenon.torch.matmul(ones * index, ones) + from_arrays).unique()


def test_data_loader_workers():
    Products()[0]
    loader = torch.utils.data.DataLoader(
        Products(), num_workers=2, timeout=120, multiprocessing_context="fork"
    )
    assert [batch.item() for batch in loader] == [256, 512, 768, 1024]


def gradients(wrap, rows):
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        tenon.torch.Linear(8, 32, activation="silu"), tenon.torch.Linear(32, 1)
    )
    wrapped = wrap(model)
    wrapped(torch.randn(64, 8)[rows]).square().mean().backward()
    return [parameter.grad for parameter in model.parameters()]


def compare_with_one_process(rank, store):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    together = gradients(torch.nn.parallel.DistributedDataParallel, slice(rank, None, 2))
    dist.destroy_process_group()
    torch.testing.assert_close(together, gradients(lambda model: model, slice(None)))


def test_two_processes_get_the_gradients_of_one(tmp_path):
    torch.multiprocessing.spawn(compare_with_one_process, (tmp_path / "store",), nprocs=2)


TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1", "--nproc-per-node=2"]


def test_the_u_net_learns_under_torchrun(root, succeed, tmp_path):
    directions = torch.randn(20_000, 3, generator=torch.Generator().manual_seed(0))
    np.save(tmp_path / "ball.npy", torch.nn.functional.normalize(directions).numpy())
    example = [root / "examples/train_unet.py", "ball.npy", "--voxel=0.1", "--steps=120"]
    printed = succeed(*TORCHRUN, *example, cwd=tmp_path, timeout=300)
    # A guess is 60 degrees off.
    assert float(re.search(r"in degrees: (\S+)", printed)[1]) < 20
    assert (tmp_path / "normals.png").read_bytes().startswith(b"\x89PNG")


def test_the_example_trains_under_torchrun(root, succeed):
    example = [root / "examples/train_distributed.py", "--device=cpu"]
    printed = succeed(*TORCHRUN, *example, timeout=300)
    losses = [float(line.split()[-1]) for line in printed.splitlines() if line.startswith("step")]
    assert losses[-1] < losses[0] / 10
