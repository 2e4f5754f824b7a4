"""Multiplies a real model's matrices with `tenon gemm`, and compares with a float64 product.

A is the word embeddings of sentence-transformers/all-MiniLM-L6-v2 (30522 x 384), and B the
transpose of its first layer's intermediate weight (384 x 1536). The CPU multiplies them in f32,
and each GPU in bf16.

    pip install numpy huggingface_hub safetensors
    python examples/minilm.py build/native/tenon [FOLDER]

FOLDER keeps a.npy and b.npy. If they are there already, nothing is downloaded.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# Of the whole result, relative to its size. Rounding each input to bf16 costs up to 2^-9.
TOLERANCES = {"f32": 1e-6, "bf16": 4e-3}


def save_matrices(a: Path, b: Path) -> None:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    model = "sentence-transformers/all-MiniLM-L6-v2"
    weights = load_file(hf_hub_download(model, "model.safetensors"))
    np.save(a, weights["embeddings.word_embeddings.weight"])
    np.save(b, weights["encoder.layer.0.intermediate.dense.weight"].T)


def main() -> int:
    parser = argparse.ArgumentParser(description="Multiply MiniLM's matrices with tenon gemm.")
    parser.add_argument("tenon", help="the path of the tenon command")
    parser.add_argument("folder", nargs="?", type=Path, help="where to keep a.npy and b.npy")
    arguments = parser.parse_args()

    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        a, b, d = folder / "a.npy", folder / "b.npy", Path(scratch, "d.npy")
        if not (a.exists() and b.exists()):
            save_matrices(a, b)
        exact = np.load(a).astype(np.float64) @ np.load(b).astype(np.float64)

        info = json.loads(subprocess.check_output([arguments.tenon, "info", "--json"]))
        for device in (entry["id"] for entry in info["devices"]):
            kind = "f32" if device == "cpu" else "bf16"
            call = [arguments.tenon, "gemm", a, b, "-o", d, "--type", kind, "--device", device]
            subprocess.run([*call, "--check"], env=os.environ | {"TENON_VERBOSE": "1"}, check=True)
            error = np.linalg.norm(np.load(d) - exact) / np.linalg.norm(exact)
            agrees = error <= TOLERANCES[kind]
            print(f"{device} {kind}: relative error {error:.2g}, {'agrees' if agrees else 'WRONG'}")
            status |= 0 if agrees else 1
    return status


if __name__ == "__main__":
    sys.exit(main())
