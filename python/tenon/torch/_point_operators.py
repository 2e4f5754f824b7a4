"""Continuous convolution, searches and voxels' means as PyTorch operators."""

from typing import Any

import torch
from torch import Tensor

from tenon import _core
from tenon._arguments import Arguments, cast
from tenon._continuous import PairTerms, Terms
from tenon._libraries import pytorch
from tenon._points import search
from tenon.torch._convolutions import needs_operators
from tenon.torch._definition import Gradients, Operator, define, total
from tenon.torch._eager import eager
from tenon.torch._operators import check_tensors

_TERMS = ", ".join(
    ["Tensor index, Tensor row_splits, SymInt[] choices"]
    + [f"Tensor? {name}" for name in PairTerms._fields[3:]]
)
_describe = pytorch().describe_memory


class _ContinuousConv(Operator):
    schema = f"continuous_conv(Tensor features, Tensor filters, Tensor? bias, {_TERMS}) -> Tensor"

    @staticmethod
    def kernel(features: Tensor, filters: Tensor, bias: Tensor | None, *terms: Any) -> Any:
        return _core.continuous_conv(_describe, PairTerms(*terms), features, filters, bias)

    @staticmethod
    def fake(features: Tensor, filters: Tensor, bias: Tensor | None, *terms: Any) -> Tensor:
        return features.new_empty((PairTerms(*terms).row_splits.shape[0] - 1, filters.shape[-1]))

    @staticmethod
    def gradients(grad: Tensor, needs: tuple[bool, ...], _: None, *arguments: Any) -> Gradients:
        features, filters, terms = *arguments[:2], arguments[3:]
        both = _conv_gradients(features, filters, grad, list(needs[:2]), *terms)
        return *_parts_of(both, needs, features, filters), grad.sum(0) if needs[2] else None

    @staticmethod
    def tangent(tangents: Gradients, features: Tensor, filters: Tensor, _: Any, *terms: Any) -> Any:
        of_features, of_filters, of_bias = tangents[:3]
        rows = PairTerms(*terms).row_splits.shape[0] - 1
        return total(
            None if of_features is None else _convolve(of_features, filters, None, *terms),
            None if of_filters is None else _convolve(features, of_filters, None, *terms),
            None if of_bias is None else of_bias.repeat(rows, 1),
        )


def _parts_of(both: Tensor, needs: Any, features: Tensor, filters: Tensor) -> Gradients:
    first = features.numel() if needs[0] else 0
    return (
        both.narrow(0, 0, first).view(features.shape) if needs[0] else None,
        both.narrow(0, first, filters.numel()).view(filters.shape) if needs[1] else None,
    )


class _ContinuousGradients(Operator):
    """Those that are needed, end to end. Together they take less time than apart."""

    schema = (
        "continuous_conv_gradients(Tensor features, Tensor filters, Tensor grad, bool[] needs, "
        f"{_TERMS}) -> Tensor"
    )

    @staticmethod
    def kernel(features: Tensor, filters: Tensor, grad: Tensor, needs: Any, *terms: Any) -> Tensor:
        both = _ContinuousGradients.fake(features, filters, grad, needs)
        results = _parts_of(both, needs, features, filters)
        _core.continuous_gradients(
            _describe, PairTerms(*terms), features, filters, grad.contiguous(), *results
        )
        return both

    @staticmethod
    def fake(features: Tensor, filters: Tensor, grad: Tensor, needs: Any, *terms: Any) -> Tensor:
        sizes = features.numel() if needs[0] else 0, filters.numel() if needs[1] else 0
        return features.new_empty(sum(sizes))


class _Search(Operator):
    schema = (
        "search(Tensor points, Tensor queries, Tensor? radius, int? k, Tensor? point_splits, "
        "Tensor? query_splits, str metric, bool ignore_query_point, bool return_distances, "
        "bool normalize_distances, bool is_wide) -> (Tensor, Tensor, Tensor)"
    )

    @staticmethod
    def kernel(*arguments: Any) -> Any:
        *others, is_wide = arguments
        return tuple(search(Arguments("search"), *others, is_wide=is_wide, describe=_describe))

    @staticmethod
    def fake(points: Tensor, queries: Tensor, *others: Any) -> tuple[Tensor, ...]:
        *_, return_distances, _, is_wide = others
        pairs = torch.library.get_ctx().new_dynamic_size()
        dtype = torch.promote_types(points.dtype, queries.dtype)
        return (
            points.new_empty(pairs, dtype=torch.int64 if is_wide else torch.int32),
            points.new_empty(queries.shape[0] + 1, dtype=torch.int64),
            points.new_empty(pairs if return_distances else 0, dtype=dtype),
        )


class _VoxelMeans(Operator):
    schema = "voxel_means(Tensor features, Tensor voxel_of_point, SymInt voxels) -> Tensor"

    @staticmethod
    def kernel(features: Tensor, voxel_of_point: Tensor, voxels: int) -> Any:
        return _core.voxel_means(_describe, features, voxel_of_point, voxels)

    @staticmethod
    def fake(features: Tensor, voxel_of_point: Tensor, voxels: int) -> Tensor:
        return features.new_empty((voxels, features.shape[1]))

    @staticmethod
    def gradients(grad: Tensor, needs: Any, _: None, *arguments: Any) -> Gradients:
        # Points without a voxel get row 0, which is zeros.
        rows, voxels = arguments[1] + 1, arguments[2]
        counts = rows.new_zeros(voxels + 1).index_add(0, rows, torch.ones_like(rows))
        wide = torch.promote_types(grad.dtype, torch.float32)
        shares = torch.nn.functional.pad(grad.to(wide), (0, 0, 1, 0)) / counts.clamp(min=1)[:, None]
        return (shares.to(grad.dtype)[rows],)

    @staticmethod
    def tangent(tangents: Gradients, features: Tensor, *others: Any) -> Any:
        return voxel_means(tangents[0], *others)


_convolve = define(_ContinuousConv, replays=False)
_conv_gradients = define(_ContinuousGradients, replays=False)
recorded_search = define(_Search, replays=False)
voxel_means = define(_VoxelMeans, replays=False)
_convolve_at_once = eager(_ContinuousConv.kernel)


def convolve_list(terms: Terms, bias: Tensor | None = None) -> Tensor:
    check_tensors(terms.call.call, filters=terms.filters, inp_features=terms.features)
    operands = *terms.operands(), None if bias is None else cast(bias, terms.dtype)
    needs_gradient = torch.is_grad_enabled() and any(
        operand is not None and operand.requires_grad for operand in operands
    )
    convolve = _convolve if needs_gradient or needs_operators() else _convolve_at_once
    result: Tensor = cast(convolve(*operands, *terms.pairs()), terms.result_type)
    return result
