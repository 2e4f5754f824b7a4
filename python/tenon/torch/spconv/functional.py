"""Sums of tensors whose sites differ."""

import torch

from tenon.torch.spconv._absent import OWN_KERNELS, absent_names
from tenon.torch.spconv._sites import add_rows
from tenon.torch.spconv.core import SparseConvTensor


def sparse_add(*tens: SparseConvTensor) -> SparseConvTensor:
    """The sum on the union of their sites, in lexicographic order.

    If the largest has all of those, the sum keeps its order and its stored pairs.
    """
    largest = max(tens, key=lambda x: len(x.indices))
    shapes = {(x.batch_size, *x.spatial_shape, x.features.shape[1]) for x in tens}
    if len(shapes) != 1:
        raise ValueError(f"sparse_add: the batches, grids and channels differ: {shapes}.")
    indices, rows = torch.cat([x.indices for x in tens]).unique(dim=0, return_inverse=True)
    features = torch.cat([x.features for x in tens])
    sums = add_rows(features.new_zeros(len(indices), features.shape[1]), rows, features)
    own = rows.split([len(x.indices) for x in tens])[tens.index(largest)]
    if len(own) == len(indices) == len(own.unique()):
        return largest.replace_feature(sums[own])
    return SparseConvTensor(sums, indices, largest.spatial_shape, largest.batch_size)


sparse_add_hash_based = sparse_add

globals().update(
    absent_names(
        """SparseConvFunction SparseInverseConvFunction SparseImplicitGemmFunction SubMConvFunction
        SparseMaxPoolFunction SparseMaxPoolImplicitGemmFunction SparseAvgPoolImplicitGemmFunction
        indice_conv implicit_gemm indice_inverse_conv indice_subm_conv indice_maxpool
        indice_maxpool_implicit_gemm indice_avgpool_implicit_gemm identity_decorator""",
        OWN_KERNELS,
    )
)
