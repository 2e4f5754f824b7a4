"""Swaps every linear layer of all-MiniLM-L6-v2 for Tenon's, and compares embeddings and speed.

pip install . torch transformers
python examples/swap_linear_layers.py [--device cuda]
"""

import argparse
import copy
import statistics
import sys
import time

import tenon.torch
import torch
from transformers import AutoModel, AutoTokenizer

TOLERANCE = 1e-4
SENTENCES = [
    "A tenon is the part of a joint that fits into the mortise.",
    "The kernel multiplies one tile of the matrix at a time, and keeps its sums in registers.",
    "It rained all day, so we stayed at home.",
    "Point clouds come from lidar scanners and from depth cameras.",
] * 8


def swap_linear_layers(model: torch.nn.Module) -> int:
    """Returns how many it swapped. The new layers share the old ones' parameters."""
    count = 0
    for name, old in model.named_children():
        if type(old) is torch.nn.Linear:
            new = tenon.torch.Linear(old.in_features, old.out_features, device="meta")
            new.weight, new.bias = old.weight, old.bias
            setattr(model, name, new)
            count += 1
        count += swap_linear_layers(old)
    return count


@torch.inference_mode()
def embed(model: torch.nn.Module, tokens: dict[str, torch.Tensor]) -> torch.Tensor:
    sums = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
    return torch.nn.functional.normalize(sums).cpu()


def main() -> int:
    parser = argparse.ArgumentParser(description="Run MiniLM on Tenon's linear layers.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    tokens = dict(tokenizer(SENTENCES, padding=True, return_tensors="pt").to(arguments.device))
    original = AutoModel.from_pretrained(arguments.model, dtype=torch.float32).to(arguments.device)
    models = {"PyTorch": original, "Tenon": copy.deepcopy(original)}
    print(f"Swapped {swap_linear_layers(models['Tenon'])} layers.")

    difference = (embed(models["Tenon"], tokens) - embed(original, tokens)).abs().max().item()
    print(f"The embeddings differ by at most {difference:.2g}, where {TOLERANCE} is allowed.")

    seconds: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(11):
        for name, model in models.items():
            start = time.perf_counter()
            embed(model, tokens)
            seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        print(f"{name}: {len(SENTENCES) / statistics.median(times):.0f} sentences a second")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
