"""The convolutions and searches of `open3d.ml.torch`, under its names."""

from tenon.torch.open3d import layers, ops

__all__ = ["layers", "ops"]
