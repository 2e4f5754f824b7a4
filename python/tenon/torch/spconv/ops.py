"""The layers' sizes and pairs, on their own."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from tenon.torch.spconv._absent import OWN_KERNELS, absent_names
from tenon.torch.spconv._pairs import (
    IndiceData,
    Window,
    get_conv_output_size,
    get_deconv_output_size,
)
from tenon.torch.spconv.core import ConvAlgo, SparseConvTensor, expand_nd

__all__ = [
    "ConvAlgo",
    "get_conv_output_size",
    "get_deconv_output_size",
    "get_indice_pairs",
    "maximum_value_int_",
]


def get_indice_pairs(
    indices: Tensor,
    batch_size: int,
    spatial_shape: Sequence[int],
    algo: ConvAlgo,
    ksize: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    out_padding: Any,
    subm: bool = False,
    transpose: bool = False,
    num_out_act_bound: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output's indices, and an IndiceData's `indice_pairs` and `indice_pair_num`."""
    if num_out_act_bound > 0:
        raise NotImplementedError("Tenon's spconv has no num_out_act_bound: it drops no output.")
    x = SparseConvTensor(indices, indices, spatial_shape, batch_size)
    given = ksize, stride, padding, dilation, out_padding
    form = "submanifold" if subm else "transposed" if transpose else "regular"
    found = IndiceData(x, Window(form, *[expand_nd(len(spatial_shape), one) for one in given]))
    return found.out_indices, found.indice_pairs, found.indice_pair_num


def maximum_value_int_(ten: Tensor, value: int) -> None:
    ten.clamp_(min=value)


globals().update(
    absent_names(
        """get_indice_pairs_implicit_gemm indice_conv fused_indice_conv indice_conv_backward
        implicit_gemm implicit_gemm_backward indice_maxpool indice_maxpool_backward
        indice_maxpool_implicit_gemm indice_maxpool_implicit_gemm_backward
        indice_avgpool_implicit_gemm indice_avgpool_implicit_gemm_backward global_pool_rearrange""",
        OWN_KERNELS,
    )
)
