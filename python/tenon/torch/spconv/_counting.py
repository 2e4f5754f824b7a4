"""`record_voxel_count`: a buffer with the most outputs that a layer has had."""

from typing import Any

import torch
from torch import Tensor, nn

from tenon.torch.spconv.modules import SparseModule

_NAME = "max_num_voxels_during_training"


def _supply_count(module: nn.Module, state: dict[str, Any], prefix: str, *others: Any) -> None:
    """A checkpoint may be of a layer that did not count."""
    state.setdefault(prefix + _NAME, torch.zeros(1, dtype=torch.int32))


class CountingModule(SparseModule):
    record_voxel_count = False

    def _start_counting(self, device: torch.device | str | None = None) -> None:
        self.record_voxel_count = True
        self.register_buffer(_NAME, torch.zeros(1, dtype=torch.int32, device=device))
        self.register_load_state_dict_pre_hook(_supply_count)  # type: ignore[no-untyped-call]

    def _note_outputs(self, outputs: int) -> None:
        if self.training and torch.compiler.is_compiling():
            # In training, batch normalisation refuses a single row, so a graph must rule that out.
            torch._check(outputs > 1)
        if self.record_voxel_count:
            getattr(self, _NAME).clamp_(min=outputs)

    def get_max_num_voxels(self) -> Tensor | None:
        return self._buffers.get(_NAME)
