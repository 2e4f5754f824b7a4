"""Fits a small network of Tenon's layers to a function, in several processes at once.

torchrun --standalone --nproc-per-node=2 examples/train_distributed.py
"""

import argparse
import os

import tenon.torch
import torch
import torch.distributed as dist


def main() -> None:
    parser = argparse.ArgumentParser(description="Train under torchrun.")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start this with: torchrun --standalone --nproc-per-node=2")

    device = torch.device(arguments.device)
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    # Each process draws its own samples. The first one's weights are sent to all.
    torch.manual_seed(dist.get_rank())
    layers = torch.nn.Sequential(
        tenon.torch.Linear(2, 64, activation="gelu"),
        tenon.torch.Linear(64, 64, activation="gelu"),
        tenon.torch.Linear(64, 1),
    )
    model = torch.nn.parallel.DistributedDataParallel(layers.to(device))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

    for step in range(arguments.steps + 1):
        x = torch.randn(256, 2, device=device)
        loss = (model(x) - x[:, :1].sin() * x[:, 1:]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 50 == 0 and dist.get_rank() == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
