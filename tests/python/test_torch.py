"""tenon.torch under autograd, autocast, torch.compile and CUDA graphs."""

import pytest
import tenon.torch
import torch
import torch.nn.functional as F

ACTIVATIONS = {
    None: lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}
SHAPES = [
    ((3, 4), (4, 2)),
    ((4,), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 2)),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((0, 4), (4, 2)),
    ((3, 0), (0, 2)),
]


@pytest.fixture
def random(device):
    torch.manual_seed(0)

    def make(*shape, dtype=torch.float64):
        return torch.randn(shape, dtype=dtype, device=device, requires_grad=True)

    return make


@pytest.mark.parametrize("shapes", SHAPES)
def test_matmul_and_its_gradients(random, shapes):
    a, b = (random(*shape) for shape in shapes)
    torch.testing.assert_close(tenon.torch.matmul(a, b), a @ b)
    assert torch.autograd.gradcheck(tenon.torch.matmul, (a, b))
    assert torch.autograd.gradgradcheck(tenon.torch.matmul, (a, b))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("rows", [(), (2, 3)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_linear_and_its_gradients(random, activation, rows, has_bias):
    inputs = (random(*rows, 4), random(5, 4), random(5) if has_bias else None)
    expected = ACTIVATIONS[activation](F.linear(*inputs))
    torch.testing.assert_close(tenon.torch.linear(*inputs, activation), expected)
    assert torch.autograd.gradcheck(tenon.torch.linear, (*inputs, activation))
    assert torch.autograd.gradgradcheck(tenon.torch.linear, (*inputs, activation))


def test_opcheck(random):
    for a, b in SHAPES[1:6:2]:
        torch.library.opcheck(torch.ops.tenon.matmul, (random(*a), random(*b)))
    torch.library.opcheck(torch.ops.tenon.linear, (random(3, 4), random(5, 4)))
    torch.library.opcheck(
        torch.ops.tenon.linear, (random(2, 3, 4), random(5, 4), random(5), "gelu")
    )


@pytest.fixture
def twins(device):
    """A model of PyTorch's, and Tenon's with its state."""
    torch.manual_seed(0)
    theirs = torch.nn.Sequential(torch.nn.Linear(24, 40), torch.nn.GELU(), torch.nn.Linear(40, 8))
    ours = torch.nn.Sequential(
        tenon.torch.Linear(24, 40, activation="gelu"),
        torch.nn.Identity(),
        tenon.torch.Linear(40, 8),
    )
    ours.load_state_dict(theirs.state_dict())
    return theirs.to(device), ours.to(device)


def result_and_gradients(model, x):
    result = model(x)
    return result, *torch.autograd.grad(result.float().square().sum(), [x, *model.parameters()])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(twins, random, device, dtype):
    x = random(16, 24, dtype=torch.float32)
    with torch.autocast(device, dtype):
        expected, got = (result_and_gradients(model, x) for model in twins)
        assert tenon.torch.matmul(x, x.T).dtype == dtype
        assert tenon.torch.matmul(x.double(), x.double().T).dtype == torch.float64
    torch.testing.assert_close(got, expected, rtol=0.03, atol=0.03)


def test_compile(twins, random, device):
    theirs, ours = twins
    # On a CPU, generating code takes a minute and exercises nothing more of Tenon's.
    backend = "aot_eager" if device == "cpu" else "inductor"
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend=backend)
    for rows in (16, 9):
        x = random(rows, 24, dtype=torch.float32)
        expected = result_and_gradients(theirs, x)
        torch.testing.assert_close(result_and_gradients(compiled, x), expected)


def test_training_in_a_cuda_graph(twins, random, device):
    if device == "cpu":
        pytest.skip("this is for the GPU's run")
    theirs, ours = twins
    graphed = torch.cuda.make_graphed_callables(ours, (random(16, 24, dtype=torch.float32),))
    x = random(16, 24, dtype=torch.float32)
    torch.testing.assert_close(result_and_gradients(graphed, x), result_and_gradients(theirs, x))


def test_bad_arguments(random):
    with pytest.raises(ValueError, match=r"\(3, 4\).*\(5, 3\)"):
        tenon.torch.linear(random(3, 4), random(5, 3))
    with pytest.raises(ValueError, match=r"bias has shape \(4,\)"):
        tenon.torch.linear(random(3, 4), random(5, 4), random(4))
    with pytest.raises(TypeError, match="b is a list"):
        tenon.torch.matmul(random(3), [1, 2, 3])
    with pytest.raises(ValueError, match="'tanh'"):
        tenon.torch.Linear(2, 2, activation="tanh")
