"""tenon.torch.accelerate, against the model that it started from."""

import copy
import io
import itertools

import pytest
import tenon.torch
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.names.append(operator.name())
        return operator(*arguments, **(options or {}))


def operators_of(run):
    with Operators() as seen:
        run()
    return seen.names


def twins(model, device, dtype=torch.float64):
    torch.manual_seed(0)
    for weight in model.to(device, dtype).parameters():
        nn.init.normal_(weight, std=0.3)
    return model, tenon.torch.accelerate(copy.deepcopy(model))


def assert_same(models, run):
    outcomes = []
    for model in models:
        result = run(model)
        with torch.no_grad():
            unrecorded = run(model)
        gradients = torch.autograd.grad(result.square().sum(), list(model.parameters()))
        outcomes.append((result, unrecorded, gradients))
    bounds = {"rtol": 1e-3, "atol": 1e-3} if result.dtype == torch.float32 else {}
    torch.testing.assert_close(*outcomes, **bounds)


def has_attention(device, dtype):
    return device == "cpu" or dtype == torch.float32


@pytest.mark.parametrize("activation", [nn.ReLU(), nn.GELU(), nn.GELU("tanh"), nn.SiLU()])
def test_a_sequential_fuses_and_keeps_its_state(device, activation):
    old, new = twins(nn.Sequential(nn.Linear(9, 20), activation, nn.Linear(20, 3, False)), device)
    x = torch.randn(2, 5, 9, dtype=torch.float64, device=device)
    assert_same((old, new), lambda model: model(x))
    torch.testing.assert_close(new.state_dict(), old.state_dict())
    torch.testing.assert_close(new[0](x), old[0](x))
    with torch.no_grad():
        assert operators_of(lambda: new(x)) == ["tenon::linear"] * 2
        compiled = torch.compile(new, backend="aot_eager", fullgraph=True)
        torch.testing.assert_close(compiled(x), old(x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("activation", [nn.ReLU(), nn.GELU(), nn.GELU("tanh"), nn.SiLU()])
def test_an_mlp_in_16_bits_is_as_accurate_as_pytorchs(device, activation, dtype):
    shapes = [((2, 35), 24, 72), ((67,), 33, 131), ((1,), 8, 8)]
    if device != "cpu":
        shapes += [((1576,), 128, 768), ((3, 1400), 64, 4104), ((130,), 512, 16384)]
    for seed, (rows, width, hidden) in enumerate(shapes):
        torch.manual_seed(seed)
        layers = nn.Linear(width, hidden, seed != 1), activation, nn.Linear(hidden, width)
        old = nn.Sequential(*layers).to(device, dtype)
        x, grad = (4 * torch.randn(2, *rows, width, device=device)).to(dtype)

        def outcomes(model, x=x, grad=grad):
            inputs = [x.to(model[0].weight.dtype).requires_grad_(), *model.parameters()]
            result = model(inputs[0])
            return result, *torch.autograd.grad(result, inputs, grad.to(result.dtype))

        models = copy.deepcopy(old).double(), tenon.torch.accelerate(copy.deepcopy(old)), old
        for exact, ours, theirs in zip(*map(outcomes, models), strict=True):
            bound = 1.5 * (theirs - exact).norm() + torch.finfo(dtype).eps / 2 * exact.norm()
            assert (ours - exact).norm() <= bound, (rows, width, hidden, exact.shape)


@pytest.mark.parametrize("activation", [nn.ReLU(), nn.GELU(), nn.SiLU()])
def test_an_mlp_has_second_derivatives_and_frozen_layers(device, activation):
    models = twins(nn.Sequential(nn.Linear(3, 5), activation, nn.Linear(5, 2)), device)
    x = torch.randn(4, 3, dtype=torch.float64, device=device, requires_grad=True)
    assert_same(models, lambda model: gradient_penalty(model, x))
    for model in models:
        model[0].requires_grad_(False)
        model(x.detach()).relu_().sum().backward()
    torch.testing.assert_close(*([weight.grad for weight in one.parameters()] for one in models))


def gradient_penalty(model, x):
    with torch.enable_grad():
        loss = model(x).square().sum()
        found = torch.autograd.grad(loss, [x, *model.parameters()], create_graph=True)
    return sum(gradient.square().sum() for gradient in found)


def test_hooks_ties_and_subclasses_stay():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), Doubled(4, 4), nn.GELU())
    model[2].weight = model[0].weight
    model[0].register_forward_hook(lambda module, x, y: -y)
    x, weights = torch.randn(3, 4), list(model.parameters())
    wanted = model(x)
    assert tenon.torch.accelerate(model) is model
    assert [id(weight) for weight in model.parameters()] == [id(weight) for weight in weights]
    assert [type(layer) for layer in model[2:4]] == [tenon.torch.Linear, Doubled]
    torch.testing.assert_close(model(x), wanted)


def test_it_can_be_saved_whole():
    _, new = twins(nn.Sequential(nn.Linear(4, 4), nn.ReLU()), "cpu")
    torch.save(new, saved := io.BytesIO())
    x = torch.randn(3, 4, dtype=torch.float64)
    assert torch.equal(torch.load(io.BytesIO(saved.getvalue()), weights_only=False)(x), new(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("batch_first", [False, True])
def test_attention_with_each_mask(device, batch_first, dtype):
    models = twins(nn.MultiheadAttention(12, 3, batch_first=batch_first), device, dtype)
    x, y = torch.randn(2, 2, 5, 12, dtype=dtype, device=device)
    x, y = (x, y) if batch_first else (x.transpose(0, 1), y.transpose(0, 1))
    padding = torch.tensor([[False] * 5, [False] * 3 + [True] * 2], device=device)
    causal = torch.ones(5, 5, dtype=torch.bool, device=device).triu(1)
    masks = [
        {},
        {"attn_mask": causal, "is_causal": True},
        {"attn_mask": causal, "is_causal": True, "key_padding_mask": padding},
        {"key_padding_mask": padding},
        {"attn_mask": torch.randn(6, 5, 5, dtype=dtype, device=device)},
    ]
    for keys, options in itertools.product((x, y), masks):

        def run(model, keys=keys, options=options):
            return model(x, keys, keys, need_weights=False, **options)[0]

        assert_same(models, run)
        operators = operators_of(lambda: run(models[1]))
        assert ("tenon::attention" in operators) == has_attention(device, dtype)


def test_what_tenon_lacks_stays_with_pytorch():
    old, new = twins(nn.MultiheadAttention(8, 2, dropout=0.5), "cpu")
    x = torch.randn(4, 1, 8, dtype=torch.float64)
    assert "tenon::attention" not in operators_of(lambda: new(x, x, x, need_weights=False))
    torch.testing.assert_close(new.eval()(x, x, x), old.eval()(x, x, x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_model_of_transformers(device, dtype):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=20, hidden_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    old, new = twins(transformers.BertModel(config).eval(), device, dtype)
    tokens = torch.randint(20, (2, 6), device=device)
    assert_same((old, new), lambda model: model(tokens, (tokens > 3).long()).pooler_output)
    assert ("tenon::attention" in operators_of(lambda: new(tokens))) == has_attention(device, dtype)
    assert "tenon::attention" not in operators_of(lambda: new.train()(tokens))


def test_what_is_no_model_is_named():
    with pytest.raises(TypeError, match="model is a dict"):
        tenon.torch.accelerate({})
