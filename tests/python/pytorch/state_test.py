"""What a module holds: the cache must notice each change, and a call must repeat each effect."""

import collections
import contextlib
import functools
import logging
import threading
import warnings
from types import SimpleNamespace as Fields

import jax
import numpy as np
import pytest
import torch
from parity import Of
from torch import nn

import systola

X = torch.ones(2)


class Settings(dict):
    __getattr__ = dict.__getitem__


def times(factor):
    return functools.partial(torch.mul, other=factor)


# What is held, how forward reads it, and how it is changed.
HELD = {
    "beside a lock": (
        lambda: Fields(t=1, lock=threading.Lock()),
        lambda a: a.t,
        lambda m: setattr(m.a, "t", 5),
    ),
    "nested": (lambda: Fields(b=Fields(t=1)), lambda a: a.b.t, lambda m: setattr(m.a.b, "t", 5)),
    "in a list": (lambda: [Fields(t=1)], lambda a: a[0].t, lambda m: setattr(m.a[0], "t", 5)),
    "mixed": (lambda: {"t": 1, "f": abs}, lambda a: a["t"], lambda m: m.a.update(t=5)),
    "defaultdict": (
        lambda: collections.defaultdict(lambda: 0, t=1),
        lambda a: a["t"],
        lambda m: m.a.update(t=5),
    ),
    "subclass": (lambda: Settings(t=1), lambda a: a.t, lambda m: m.a.update(t=5)),
    "partial": (lambda: times(1), lambda a: a(torch.ones(2)), lambda m: setattr(m, "a", times(5))),
    "class": (
        lambda: type("Child", (type("Base", (), {"t": 1}),), {})(),
        lambda a: a.t,
        lambda m: setattr(type(m.a).__base__, "t", 5),
    ),
    "array": (lambda: np.ones(2000), lambda a: float(a[0]), lambda m: m.a.fill(5)),
    "huge": (lambda: [1] * 70000, lambda a: a[-1], lambda m: m.a.append(5)),
}


@pytest.mark.parametrize("name", HELD)
def test_a_change_is_noticed_and_nothing_else_is_traced_again(name):
    make, read, change = HELD[name]
    traces = []
    module = Of(lambda m, x: traces.append(1) or x * read(m.a), a=make())
    model = systola.jit(module)
    assert model(X).equal(X) and model(X).equal(X) and len(traces) == 1
    change(module)
    assert model(X).equal(5 * X)


def test_an_optimiser_a_logger_and_a_cycle_cause_no_traces():
    traces, ring = [], Fields()
    ring.next = ring
    module = Of(lambda m, x: traces.append(1) or m.net(x), net=nn.Linear(2, 1), ring=ring)
    module.optimiser, module.log = torch.optim.Adam(module.parameters()), logging.getLogger("a")
    model = systola.jit(module)
    for _ in range(3):
        model(X).backward()
        module.optimiser.step()
        module.optimiser.param_groups[0]["lr"] /= 2
        module.log.info("a step")
    assert len(traces) == 1


def test_a_backward_hook_counts_from_when_it_is_added_until_it_is_removed():
    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    model = systola.jit(net)

    def gradient():
        return torch.autograd.grad(model(X).sum(), net[0].bias)[0]

    before = gradient()
    with net[1].register_full_backward_hook(lambda _, given, __: (2 * given[0],)):
        assert gradient().equal(2 * before)
    assert gradient().equal(before)


def test_containers_are_changed_where_they_lie():
    def forward(m, x, given):
        given["kept"][0].seen.append(x * 2)
        given["replaced"] = [x]
        m.log.append(x * len(m.log))
        m.counts["calls"] += 1
        return x + 1

    seen, replaced, log, counts = [], [7], [0] * 1024, collections.Counter()
    given = {"kept": (Fields(seen=seen),), "replaced": replaced}
    model = systola.jit(Of(forward, log=log, counts=counts))
    for _ in range(3):
        model(X, given)
    assert [t[0] for t in seen] == [2, 2, 2] and given["kept"][0].seen is seen
    assert replaced == [7] and given["replaced"][0] is X
    assert [t[0] for t in log[1024:]] == [1024, 1025, 1026] and counts == {"calls": 3}


def test_a_written_tensor_may_not_overlap_another():
    model, x = systola.jit(Of(lambda _, a, b: a.add_(1) * b)), torch.ones(4)
    assert model(x[::2], x[1::2]).tolist() == [2, 2] and x.tolist() == [2, 1, 2, 1]
    with pytest.raises(systola.Error, match="shares memory"):
        model(x[:2], x[1:3])


@pytest.mark.parametrize("ask", [torch.Tensor.retain_grad, lambda h: h.register_hook(lambda g: g)])
@pytest.mark.parametrize("asked", ["inner", "last"])
def test_warns_that_an_inner_output_sees_part_of_its_gradient(ask, asked):
    model = systola.jit(Of(lambda _, x: {"inner": (h := x.sin()), "last": h.square()}))
    outputs = model(torch.ones(2, requires_grad=True))
    ask(outputs[asked])
    warns = pytest.warns(UserWarning, match="only the gradient from outside")
    expected = warns if asked == "inner" else contextlib.nullcontext()
    with warnings.catch_warnings(action="error"), expected:
        outputs["last"].sum().backward()


def test_64_bits_inside_a_module():
    module = Of(lambda _, x: ((x.double() + 1e-9) - 1).float())
    assert systola.jit(module)(X).equal(module(X))
    module, i = Of(lambda _, i: i * 1000003 % 97), torch.tensor([50000])
    with jax.enable_x64(True):
        assert systola.jit(module)(i).equal(module(i))


def test_an_index_out_of_range_gives_nan():
    model = systola.jit(Of(lambda _, x, i: (x[:, i], x.index_select(1, i))))
    indexed, selected = model(torch.arange(3.0)[None], torch.tensor([1, 3, -1, -4]))
    assert indexed.nan_to_num(9).tolist() == [[1, 9, 2, 9]]
    assert selected.nan_to_num(9).tolist() == [[1, 9, 9, 9]]
