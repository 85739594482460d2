import copy
import dataclasses
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from parity import Of, assert_matches
from torch import nn
from torch.utils.checkpoint import checkpoint

import systola


def exact(module):
    return systola.jit(module, precision="highest")


def gpt2():
    config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=40, n_positions=16)
    config.bos_token_id = config.eos_token_id = None
    return transformers.GPT2LMHeadModel(config).eval()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("loss_inside", [False, True])
def test_trains_as_pytorch_does(loss_inside):
    net = nn.Sequential(
        nn.Conv2d(1, 4, 3, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(36, 3),
    )
    if loss_inside:
        net = Of(lambda m, x, labels: F.cross_entropy(m.net(x), labels), net=net)
    x, labels = torch.randn(8, 1, 8, 8), torch.randint(3, (8,))
    models = [exact(copy.deepcopy(net)), net]
    for model in models:
        optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        for _ in range(3):
            optimiser.zero_grad()
            loss = model(x, labels=labels) if loss_inside else F.cross_entropy(model(x), labels)
            loss.backward()
            optimiser.step()
        model.eval()
    torch.testing.assert_close(*(model.state_dict() for model in models))
    torch.testing.assert_close(*(model(x, labels) if loss_inside else model(x) for model in models))
    assert models[0].report.device_seconds > 0 and models[0].backward_report.array_cycles > 0


def test_has_a_tpus_precision_unless_told():
    layer, x = nn.Linear(64, 8, bias=False), torch.randn(4, 64)
    rounded = x.bfloat16().float() @ layer.weight.bfloat16().float().T
    torch.testing.assert_close(systola.jit(layer)(x), rounded)
    assert not torch.allclose(rounded, layer(x), atol=1e-4)


def test_is_the_original_in_all_but_forward():
    net = nn.Sequential(nn.Linear(2, 3), nn.Tanh())
    model = systola.jit(net, chip="v5e")
    assert isinstance(model, nn.Sequential) and isinstance(model, systola.JittedModule)
    assert model.state_dict().keys() == net.state_dict().keys() and model[0] is net[0]
    assert not model.eval().training and not net.training
    assert model[:1](torch.ones(2)).equal(net[0](torch.ones(2)))
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin(torch.ones(2)).equal(model(torch.ones(2))) and "tpu-v5e" in str(twin.report)
        assert twin[0].weight is not net[0].weight


def test_traces_once_for_each_shape_setting_and_plain_argument():
    traces = []

    def forward(m, x, scale, *, mode):
        traces.append(mode)
        return m.linear(x) * scale * m.gain if mode == "scaled" else x + 1

    model = exact(Of(forward, linear=nn.Linear(2, 2), gain=1.0))
    x = torch.ones(3, 2)
    once = model(x, 1, mode="scaled")
    model(x + 1, 1, mode="scaled")
    assert len(traces) == 1
    assert model(x, 2, mode="scaled").equal(2 * once) and model(x, 2, mode="other").equal(x + 1)
    assert model(x[:1], 1, mode="scaled").equal(once[:1]) and len(traces) == 4
    model.gain = 4.0
    assert model(x, 1, mode="scaled").equal(4 * once)
    with torch.inference_mode():
        assert model(x, 1, mode="scaled").equal(4 * once)


def test_sees_weights_that_change_behind_autograds_back():
    model = systola.jit(nn.Linear(64, 64, bias=False))
    before = model(torch.ones(4, 64))
    model.weight.data.mul_(2)
    assert model(torch.ones(4, 64)).equal(2 * before)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_dropout_is_seeded_fresh_and_the_same_in_the_backward_pass(checkpointed):
    def forward(m, x):
        once = checkpoint(m.drop, x, use_reentrant=False) if checkpointed else m.drop(x)
        return once, m.drop(x)

    model = systola.jit(Of(forward, drop=nn.Dropout(0.25)))
    x = torch.ones(4000, requires_grad=True)
    first, second = model(x)
    first.sum().backward()
    assert x.grad.equal(first) and not first.equal(second) and not first.equal(model(x)[0])
    assert (
        first.unique().tolist() == pytest.approx([0, 4 / 3])
        and 0.22 < (first == 0).sum() / 4000 < 0.28
    )
    torch.manual_seed(0)
    assert model(x)[0].equal(first)
    assert model.eval()(x)[0].equal(x)


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (torch.rand_like, 0.5, 12**-0.5),
        (lambda x: torch.randn(x.shape), 0, 1),
        (lambda x: torch.randint(2, 4, x.shape), 2.5, 0.5),
        (lambda x: torch.bernoulli(x / 10), 0.1, 0.3),
        (lambda x: torch.distributions.Normal(x, 2).rsample(), 1, 2),
        (lambda x: torch.multinomial(x[:2].cumsum(0) ** 2, len(x), True), 0.8, 0.4),
        (lambda x: torch.distributions.Categorical(torch.stack([x, 4 * x], 1)).sample(), 0.8, 0.4),
        (lambda x: F.rrelu(-x, 0, 1, training=True), -0.5, 12**-0.5),
        (lambda x: torch.empty_like(x).exponential_(2), 0.5, 0.5),
    ],
)
def test_random_ops_have_their_distributions(draw, mean, deviation):
    values = systola.jit(Of(lambda _, x: draw(x)))(torch.ones(20000)).float()
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=0.04)


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: -3 * gradient)


def test_gradients_are_autograds_own():
    def forward(m, x):
        with torch.no_grad():
            constant = m.a(x)
        y = m.a(x)
        (slope,) = torch.autograd.grad(y.tanh().sum(), x, create_graph=True)
        return Reversed.apply(m.tied(x)) * y.detach() + constant * m.frozen(x) + slope**2

    layers = {name: nn.Linear(3, 3) for name in ("a", "tied", "frozen", "unused")}
    layers["tied"].weight = layers["a"].weight
    layers["frozen"].requires_grad_(False)
    assert_matches(Of(forward, **layers), torch.randn(2, 3, requires_grad=True))


def test_gradients_of_gradients_outside_the_module():
    first = nn.utils.parametrizations.spectral_norm(nn.Linear(3, 4))
    net = nn.Sequential(first, nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1))
    x, seen = torch.randn(5, 3, requires_grad=True), []
    for model in (exact(copy.deepcopy(net)), net):
        y = model(x.sin()).square()
        (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        (bend,) = torch.autograd.grad(slope[0].sum(), x, create_graph=True)
        (y.mean() + slope.square().mean() + bend.square().mean()).backward()
        seen.append((bend, model.state_dict(), [weight.grad for weight in model.parameters()]))
    torch.testing.assert_close(*seen, atol=1e-4, rtol=1e-4)


def test_a_momentum_encoder_and_its_queue():
    def forward(m, x):
        with torch.no_grad():
            m.slow.weight.data = 0.9 * m.slow.weight.data + 0.1 * m.fast.weight.data
        y = checkpoint(m.fast, x, use_reentrant=True) @ m.queue.clone().T
        place = int(m.place)
        m.queue[place : place + 2] = m.slow(x).detach()
        m.place[0] = (place + 2) % 6
        return y

    module = Of(forward, fast=nn.Linear(3, 3), slow=nn.Linear(3, 3).requires_grad_(False))
    module.queue, module.place = nn.Buffer(torch.randn(6, 3)), nn.Buffer(torch.tensor([2]))
    model = assert_matches(module, torch.randn(2, 3, requires_grad=True))
    torch.testing.assert_close(model.state_dict(), module.state_dict())


def test_follows_the_objects_and_functions_that_it_holds():
    def forward(m, x):
        m.cache.total = m.cache.total + m.act(x) * m.config.gain * m.scale
        return m.cache.total

    config, cache = SimpleNamespace(gain=1.0), SimpleNamespace(total=torch.zeros(1))
    model = systola.jit(Of(forward, config=config, cache=cache, act=torch.abs, scale=np.int64(1)))
    x = -torch.ones(1)
    assert [model(x), model(x), cache.total] == [1, 2, 2]
    config.gain = 2.0
    assert model(x) == 4
    model.scale = np.int64(3)
    assert model(x) == 10
    model.act = torch.sign
    assert model(x) == 4


def test_says_how_a_hook_can_keep_a_tensor():
    net = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    net[0].register_forward_hook(lambda layer, _, y: setattr(layer, "seen", y))
    with pytest.warns(UserWarning, match="hook of 0 .* set an attribute"):
        torch.testing.assert_close(exact(net)(torch.ones(2)), net[0].seen.tanh())


def test_an_output_that_the_loss_ignores_leaves_its_weights_without_gradients():
    model = exact(Of(lambda m, x: (m.a(x), m.b(x)), a=nn.Linear(2, 2), b=nn.Linear(2, 2)))
    a, b = model(torch.ones(2))
    a.sum().backward(retain_graph=True)
    assert model.a.bias.grad.tolist() == [1, 1] and model.b.bias.grad is None
    b.sum().backward()
    assert model.a.bias.grad.tolist() == model.b.bias.grad.tolist() == [1, 1]


def test_repeats_what_forward_does_to_the_module_and_its_arguments():
    def forward(m, x, log, hidden):
        m.calls += 1
        m.average = 0.5 * m.average + x.mean()
        m.count.add_(1)
        m.penalty = m.linear.weight.square().sum()
        log.append(x * m.calls)
        x[0] = 7
        return m.linear(hidden.relu_())

    module = Of(forward, linear=nn.Linear(2, 2), calls=0)
    module.register_buffer("average", torch.zeros(()))
    module.register_buffer("count", torch.tensor(0))
    seen = []
    for model in (exact(copy.deepcopy(module)), module):
        x, log, leaf = torch.ones(2), [], torch.tensor([-1.0, 2.0], requires_grad=True)
        for _ in range(2):
            hidden = leaf * 2
            (model(x, log, hidden).sum() + model.penalty + hidden.sum()).backward()
        seen.append((x, log, model.calls, model.state_dict(), model.linear.weight.grad, leaf.grad))
    torch.testing.assert_close(*seen)


def test_results_keep_their_classes_and_types():
    @dataclasses.dataclass
    class Result:
        best: torch.Tensor
        rest: dict

    def forward(_, x):
        return Result(x.argmax(), {"mask": x > 0, "half": x.bfloat16(), "same": x, "name": "a"})

    x = torch.tensor([-1.0, 2.0])
    result = systola.jit(Of(forward))(x)
    assert (
        isinstance(result, Result) and result.rest.pop("name") == "a" and result.rest["same"] is x
    )
    torch.testing.assert_close(result.best, torch.tensor(1))
    torch.testing.assert_close(result.rest, {"mask": x > 0, "half": x.bfloat16(), "same": x})


def test_a_hugging_face_model_gives_its_output_object_and_generates():
    net, ids = gpt2(), torch.randint(40, (2, 5))
    mask = torch.tensor([[1] * 5, [0, 1, 1, 1, 1]])
    model = assert_matches(
        net, input_ids=ids, attention_mask=mask, labels=ids.masked_fill(mask.cumsum(1) < 2, -100)
    )
    result = model(ids)
    assert type(result) is type(net(ids)) and result.past_key_values.get_seq_length() == 5
    options = {"attention_mask": mask, "max_new_tokens": 3, "do_sample": False, "pad_token_id": 0}
    assert model.generate(ids, **options).equal(net.generate(ids, **options))
    assert model.report.peak_hbm_bytes > 0


def test_wide_and_narrow_floats():
    assert_matches(nn.Linear(3, 3).double(), torch.randn(2, 3).double(), tolerance=1e-12)
    net, x = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8)), torch.randn(4, 8)
    assert_matches(copy.deepcopy(net).bfloat16(), x.bfloat16(), tolerance=2e-2)
    with torch.autocast("cpu"):
        assert systola.jit(net[0])(x).dtype == torch.bfloat16


def test_a_jitted_module_inside_another_joins_its_program():
    inner = exact(nn.Linear(2, 2))
    outer = exact(nn.Sequential(inner, nn.Tanh()))
    torch.testing.assert_close(outer(torch.ones(2)), (inner.weight.sum(1) + inner.bias).tanh())
    with pytest.raises(systola.Error, match="no forward pass has run"):
        inner.report  # noqa: B018


def test_an_estimate_needs_no_weights_and_agrees_with_a_run():
    def make():
        return nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256))

    with torch.device("meta"):
        empty, x = systola.jit(make(), chip="v5e"), torch.empty(512, 256)
    real = systola.jit(make(), chip="v5e")
    with torch.no_grad():
        real(torch.ones(512, 256))
    report = empty.estimate(x)
    assert report.device_seconds == real.report.device_seconds
    assert systola.estimate(make(), x, chip="v5e").device_seconds == report.device_seconds
    training = empty.estimate_training(x)
    assert 2 < training.array_cycles / report.array_cycles < 3.5
    assert "backward/2" in str(training)
    with pytest.raises(systola.Error, match="meta device"):
        empty(x)


def test_a_data_loader_gets_a_verdict():
    data = torch.utils.data.TensorDataset(torch.ones(64, 8), torch.zeros(64, dtype=torch.long))
    net = Of(lambda m, x, y: F.cross_entropy(m.linear(x), y), linear=nn.Linear(8, 2))
    report = systola.overlap(net, batches=torch.utils.data.DataLoader(data, 4))
    assert "input-bound" in str(report)


OUTSIDE = torch.ones(3, requires_grad=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: torch.poisson(x), r"aten.poisson.default, in 0, is not supported\nhint: "),
        (lambda x: x[None].unique(dim=0), r"aten.unique_dim.default, in 0, gives a size"),
        (
            lambda x: torch.tensor(x.numpy()),
            r"module_test.py:\d+: error: this needs a tensor's values",
        ),
        (lambda x: torch.tensor([x[0], x[1]]), "needs a tensor's values.*\nhint: .*torch.stack"),
        (lambda x: x * OUTSIDE, "neither its own nor an argument"),
        (lambda x: (x.data, setattr(x, "data", x + 1)), "old is still in use"),
        (lambda x: (y for y in x), "cannot find the tensors in its result"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_module_whole(function, message):
    net = nn.Sequential(Of(lambda _, x: function(x), linear=nn.Linear(3, 3)))
    weight = net[0].linear.weight
    with pytest.raises(systola.Error, match=message):
        systola.jit(net)(torch.ones(3))
    assert net[0].linear.weight is weight and not net[0]._forward_hooks


def test_refuses_what_it_would_get_wrong():
    model = systola.jit(Of(lambda _, x: x * x))
    with pytest.raises(systola.Error, match="holds 1099511627776"):
        model(torch.tensor([1, 2**40]))
    x = torch.ones(2, requires_grad=True)
    noisy = systola.jit(Of(lambda _, x: x * np.random.rand()))
    with pytest.raises(systola.Error, match="create_graph=True cannot repeat a draw"):
        torch.autograd.grad(noisy(x).sum(), x, create_graph=True)
    y = model(x)
    with torch.no_grad():
        x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    with pytest.raises(systola.Error, match="one device"):
        systola.jit(model, devices=4)
    with pytest.raises(systola.Error, match="TorchScript"):
        systola.jit(nn.Sequential(torch.jit.script(nn.Linear(2, 2))))
    with pytest.raises(systola.Error, match="lazy layers"):
        systola.jit(nn.LazyLinear(2))
    with pytest.raises(systola.Error, match="sparse=False"):
        systola.jit(nn.Embedding(4, 2, sparse=True))(torch.tensor([1])).sum().backward()
    assert systola.jit(nn.Embedding(4, 2))(torch.tensor([4, -1])).isnan().all()


def test_leaves_pytorch_as_it_was():
    code = """import sys, systola, torch
systola.jit(torch.nn.Linear(2, 2))(torch.ones(2)).sum().backward()
assert torch.accelerator.current_accelerator() is None and "libtpu" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
