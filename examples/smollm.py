"""Runs SmolLM2 on Tenon's linear layers and attention, and compares its logits and speed.

pip install . torch transformers
python examples/smollm.py [--device cuda]
"""

import argparse
import statistics
import sys
import time
from typing import Any

import tenon.torch
import torch
from swap_linear_layers import SENTENCES, swap_linear_layers
from transformers import AutoModelForCausalLM, AutoTokenizer

TOLERANCE = 1e-3
NEW_TOKENS = 8


@torch.inference_mode()
def logits_of(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """Those of each new token. All but the first read the cached keys."""
    made = model.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        do_sample=False,
        min_new_tokens=NEW_TOKENS,
        max_new_tokens=NEW_TOKENS,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return torch.cat(made.logits)


def main() -> int:
    parser = argparse.ArgumentParser(description="Run SmolLM2 on Tenon.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()

    tenon.torch.register_with_transformers()
    models = {
        name: AutoModelForCausalLM.from_pretrained(
            arguments.model, dtype=torch.float32, attn_implementation=attention
        ).to(arguments.device)
        for name, attention in (("PyTorch", "sdpa"), ("Tenon", "tenon"))
    }
    swap_linear_layers(models["Tenon"])
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    tokens = tokenizer(" ".join(SENTENCES), return_tensors="pt").input_ids.to(arguments.device)

    theirs, ours = (logits_of(model, tokens) for model in models.values())
    difference = (ours - theirs).abs().max().item()
    print(f"The logits differ by at most {difference:.2g}, where {TOLERANCE} is allowed.")

    seconds: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(5):
        for name, model in models.items():
            start = time.perf_counter()
            logits_of(model, tokens)[-1, 0].item()
            seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        speed = NEW_TOKENS / statistics.median(times)
        print(f"{name}: {speed:.1f} new tokens a second, with a prompt of {tokens.numel()}")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
