"""Includes run one way through the layers of docs/architecture.md."""

import re

LAYERS = ["core", "backend", "matrix", "block", "conv", "pipeline", "kernels", "dropin"]


def test_no_header_includes_a_later_layer(root):
    headers = root / "include/tenon"
    assert {folder.name for folder in headers.iterdir() if folder.is_dir()} == set(LAYERS)
    backwards = [
        (str(header.relative_to(headers)), included)
        for number, layer in enumerate(LAYERS)
        for header in (headers / layer).rglob("*.h*")
        for included in re.findall(r'#\s*include ["<]tenon/(\w+)/', header.read_text())
        if LAYERS.index(included) > number
    ]
    assert backwards == []
