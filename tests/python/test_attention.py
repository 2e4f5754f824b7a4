"""Attention from NumPy and PyTorch, against PyTorch's plain formula in float64."""

import numpy as np
import pytest
import tenon
import torch
from tenon.torch import scaled_dot_product_attention, varlen_attention
from torch.nn.attention import SDPBackend, sdpa_kernel

TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def reference(q, k, v, attn_mask=None, **options):
    if attn_mask is not None and attn_mask.is_floating_point():
        attn_mask = attn_mask.double()
    with sdpa_kernel(SDPBackend.MATH):
        return torch.nn.functional.scaled_dot_product_attention(
            q.double(), k.double(), v.double(), attn_mask, **options
        )


def each_sequence(q, k, v, query_offsets, key_offsets, causal=False, **_):
    queries, keys = (offsets.diff().tolist() for offsets in (query_offsets, key_offsets))
    return torch.cat(
        [
            reference(
                *(x.transpose(0, 1) for x in one), is_causal=causal, enable_gqa=True
            ).transpose(0, 1)
            for one in zip(q.split(queries), k.split(keys), v.split(keys), strict=True)
        ]
    )


def operands(device, *shapes, dtype=torch.float32):
    return [torch.randn(shape, device=device, dtype=dtype, requires_grad=True) for shape in shapes]


def with_gradients(function, inputs, *arguments, **options):
    out = function(*inputs, *arguments, **options)
    slopes = torch.arange(out.numel(), device=out.device).sin().view(out.shape)
    return out, *torch.autograd.grad(out, inputs, slopes.to(inputs[0].dtype).to(out.dtype))


def assert_agree(ours, theirs, inputs, *arguments, **options):
    found = with_gradients(ours, inputs, *arguments, **options)
    wanted = with_gradients(theirs, inputs, *arguments, **options)
    for one, other in zip(found, wanted, strict=True):
        assert one.shape == other.shape and one.dtype == inputs[0].dtype
        assert (one - other).norm() <= TOLERANCES[one.dtype] * other.norm()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("width", [16, 40, 64, 128, 256])
def test_heads_beside_each_other(device, dtype, causal, width):
    shapes = (2, 197, 6, width), (2, 300, 2, width), (2, 300, 2, width)
    inputs = [x.transpose(1, 2) for x in operands(device, *shapes, dtype=dtype)]
    assert_agree(scaled_dot_product_attention, reference, inputs, is_causal=causal, enable_gqa=True)


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 8), (7, 8), (7, 3)],
        [(3, 5, 8), (7, 8), (3, 7, 8)],
        [(2, 1, 5, 8), (1, 3, 7, 8), (2, 3, 7, 8)],
        [(2, 3, 4, 5, 8), (3, 1, 7, 8), (2, 1, 4, 7, 8)],
        [(2, 3, 5, 8), (2, 3, 0, 8), (2, 3, 0, 8)],
        [(2, 3, 0, 8), (2, 3, 7, 8), (2, 3, 7, 8)],
        [(0, 3, 5, 8), (0, 3, 7, 8), (0, 3, 7, 8)],
    ],
)
def test_shapes_broadcast_as_pytorchs_do(device, shapes):
    assert_agree(scaled_dot_product_attention, reference, operands(device, *shapes))


def test_keys_and_values_with_different_heads(device):
    inputs = operands(device, (6, 5, 8), (2, 7, 8), (3, 7, 8))
    assert_agree(scaled_dot_product_attention, reference, inputs, enable_gqa=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(50, 70), (1, 70), (3, 1, 1, 70), (2, 1, 4, 50, 70)])
@pytest.mark.parametrize("hidden", [False, -torch.inf, torch.finfo(torch.float32).min])
def test_masks_and_queries_that_see_no_key(device, dtype, shape, hidden):
    inputs = operands(device, (2, 3, 4, 50, 64), *[(2, 3, 4, 70, 64)] * 2, dtype=dtype)
    mask = torch.rand(shape, device=device) < 0.5
    if shape[-2] > 1:
        mask[..., 3, :] = False
    if hidden is not False:
        mask = torch.randn(shape, device=device).where(mask, hidden)
    assert_agree(scaled_dot_product_attention, reference, inputs, mask)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_huge_scores_choose_one_value(device, dtype):
    k = torch.eye(64, device=device, dtype=dtype) * 60000
    v = torch.randn(64, 64, device=device, dtype=dtype)
    assert torch.equal(scaled_dot_product_attention(k.flip(0), k, v), v.flip(0))


def test_gradients_numerically():
    inputs = operands("cpu", (2, 5, 4), (1, 6, 4), (1, 6, 3), dtype=torch.float64)
    torch.autograd.gradcheck(lambda *x: scaled_dot_product_attention(*x, is_causal=True), inputs)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("options", [{}, {"causal": True, "most_queries": 300, "most_keys": 999}])
def test_sequences_end_to_end(device, dtype, options):
    offsets = [torch.tensor(x, device=device) for x in ([0, 1, 1, 260, 400], [0, 9, 30, 159, 460])]
    inputs = operands(device, (400, 4, 64), (460, 2, 64), (460, 2, 64), dtype=dtype)
    assert_agree(varlen_attention, each_sequence, inputs, *offsets, **options)


@pytest.mark.parametrize("width", [16, 64])
def test_a_sequence_is_safe_from_its_neighbours_nan(device, width):
    x = torch.randn(100, 2, width, device=device, dtype=torch.bfloat16)
    x[37:] = torch.nan
    offsets = [0, 37, 100]
    for result in with_gradients(varlen_attention, [x.requires_grad_()] * 3, offsets, offsets):
        assert result[:37].isfinite().all() and result[37:].isnan().all()


def test_numpy_arrays():
    q, k, v = (torch.randn(3, 20, 16, dtype=torch.float64) for _ in range(3))
    mask = torch.rand(20, 20) < 0.7
    found = tenon.attention(q.numpy(), k.numpy(), v.numpy(), mask=mask.numpy(), scale=0.3)
    np.testing.assert_allclose(found, reference(q, k, v, mask, scale=0.3), atol=1e-13)
    offsets = [0, 1, 3]
    found = tenon.varlen_attention(q.numpy(), k.numpy(), v.numpy(), offsets, offsets, causal=True)
    wanted = each_sequence(q, k, v, *[torch.tensor(offsets)] * 2, causal=True)
    np.testing.assert_allclose(found, wanted, atol=1e-13)


def test_autocast_and_compile(device):
    inputs = operands(device, *[(2, 3, 40, 32)] * 3)
    with torch.autocast(device, torch.bfloat16):
        assert scaled_dot_product_attention(*inputs).dtype == torch.bfloat16
    compiled = torch.compile(scaled_dot_product_attention, fullgraph=True, backend="aot_eager")
    assert_agree(compiled, reference, inputs, torch.rand(40, 40, device=device) < 0.5)
    offsets = [torch.tensor([0, 1, 3], device=device)] * 2
    compiled = torch.compile(varlen_attention, fullgraph=True, backend="aot_eager")
    assert_agree(compiled, each_sequence, [x[0] for x in inputs], *offsets)


def test_the_operator_keeps_pytorchs_rules(device):
    inputs = [x.transpose(1, 2) for x in operands(device, *[(2, 9, 3, 8)] * 3)]
    terms = *inputs, None, None, None, True, None, None, None
    torch.library.opcheck(torch.ops.tenon.attention.default, terms)


def test_a_cuda_graph_replays_both_passes(gpu):
    offsets = [torch.tensor([0, 100, 300], device=gpu, dtype=torch.int32)] * 2
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        inputs = operands(gpu, *[(300, 4, 64)] * 3, dtype=torch.bfloat16)

        def step():
            return with_gradients(
                varlen_attention, inputs, *offsets, most_queries=250, most_keys=250
            )

        step()
        with torch.cuda.graph(graph, stream=stream):
            captured = step()
        offsets[0][1] = 240
        graph.replay()
        assert all(map(torch.equal, captured, step()))


def test_bad_offsets_that_are_not_read_fail_on_the_device(gpu, python):
    program = """if True:
        import tenon, torch
        x = torch.ones(9, 1, 64, device="cuda")
        try:
            tenon.varlen_attention(x, x, x, [0, 9], [0, 99], most_queries=9, most_keys=9).cpu()
        except RuntimeError:
            print("failed", flush=True)
    """
    assert "failed" in python(program)


X = torch.ones(2, 4, 6, 8)


@pytest.mark.parametrize(
    "arguments, options, kind, words",
    [
        ((X, X, X), {"dropout_p": 0.1}, NotImplementedError, "dropout"),
        ((X, X, X, torch.ones(6, 6, requires_grad=True)), {}, NotImplementedError, "attn_mask"),
        ((X, X, X, torch.ones(6, 6, dtype=torch.int32)), {}, TypeError, "attn_mask"),
        ((X, X, X, torch.ones(5, 6)), {}, ValueError, r"\(5, 6\)"),
        ((X, X[:, :2], X[:, :2]), {}, ValueError, "enable_gqa"),
        ((X, X[:, :3], X[:, :3]), {"enable_gqa": True}, ValueError, "multiple"),
        ((X, X[..., :4], X), {}, ValueError, r"k is \(2, 4, 6, 4\)"),
        ((X, X.double(), X), {}, TypeError, "one floating type"),
        ((X, X.repeat(2, 1, 1, 1), X), {}, ValueError, "broadcast"),
        ((X, X, X.repeat(1, 1, 1, 40)), {}, ValueError, "256"),
    ],
)
def test_bad_arguments(arguments, options, kind, words):
    with pytest.raises(kind, match=words):
        scaled_dot_product_attention(*arguments, **options)


@pytest.mark.parametrize(
    "offsets, words",
    [
        ([0, 5, 4], "fall from 5 to 4"),
        ([0, 2, 2**32 + 4], "key_offsets"),
        ([0, 4], "3 entries and key_offsets 2"),
        ([1, 2, 4], "start at 1"),
    ],
)
def test_bad_offsets(device, offsets, words):
    x = X[0].to(device)
    with pytest.raises(ValueError, match=words):
        varlen_attention(x, x, x, [0, 1, 4], torch.tensor(offsets, device=device))
