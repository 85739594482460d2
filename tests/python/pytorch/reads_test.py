"""Modules whose Python reads the values of tensors."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from parity import Of, assert_matches
from torch import nn
from torch.nn.utils import rnn

import systola
from systola._torch import module as runner


def assigns(x, _):
    y, z = x.clone(), x * 2
    y[y < 0] = 0
    y[:, x[0] > 0] = 5.0
    z[x[:, 0] > 0] = x[0]
    z[x > 0] *= 3
    return y, z


FUNCTIONS = {
    "numbers": lambda x, n: (x[: n.max()] / x.abs().max().item(), x * sum(n.tolist())),
    "masks": lambda x, n: (F.cross_entropy(x[n > 0], n[n > 0]), x.masked_select(x > 0), x[x > 99]),
    "places": lambda x, n: (x[torch.where(x > 0)], x[:, x[0] > 0], n.nonzero()),
    "assignments": assigns,
    "counts": lambda x, n: (n.unique(True, True, True), n.bincount(), x.repeat_interleave(n, 0)),
    "checks": lambda x, n: x * (x.equal(x) + 2 * x.allclose(x + 1) + len(f"{n.sum():3d}")),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_matches_pytorch(name):
    torch.manual_seed(0)
    x, n = torch.randn(5, 4, requires_grad=True), torch.tensor([3, 0, 1, 3, 0])
    assert_matches(Of(lambda _, x, n: FUNCTIONS[name](x, n)), x, n)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_packed_sequences(kind):
    def forward(m, x, lengths):
        y, state = m.rnn(rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))
        return rnn.pad_packed_sequence(y, True, total_length=4), state

    module = Of(forward, rnn=kind(2, 2, bidirectional=True))
    assert_matches(module, torch.randn(3, 3, 2, requires_grad=True), torch.tensor([1, 3, 2]))


def test_each_branch_is_traced_once_and_a_read_changes_nothing():
    traces = []

    def forward(m, x):
        traces.append(None)
        m.calls.add_(1)
        return x * 2 if x.sum() > 0 else x - 1

    model = systola.jit(Of(forward, calls=nn.Buffer(torch.zeros(()))))
    assert [model(torch.tensor(x)) for x in (1.0, -1.0, 3.0, -3.0)] == [2, -2, 6, -4]
    assert model.calls == 4 and len(traces) == 3


def test_a_branch_sees_the_random_numbers_that_the_rest_does():
    def forward(_, x):
        drawn, host = torch.rand([]), random.random() + np.random.rand()
        return drawn, bool(drawn > 0.5), x * host, bool(x * host > 1)

    model = systola.jit(Of(forward))
    with pytest.warns(UserWarning, match="again and again, since it draws from Python's"):
        results = [model(torch.ones(())) for _ in range(12)]
    assert all((a > 0.5, b > 1) == (high, large) for a, high, b, large in results)
    assert len({float(result[2]) for result in results}) == 12


def test_reads_have_a_limit_and_need_values(monkeypatch):
    def forward(_, x):
        while x > 0:
            x = x - 1
        return x

    monkeypatch.setattr(runner, "_MOST_READS", 3)
    model = systola.jit(Of(forward))
    assert model(torch.tensor(1.5)) == -0.5
    with pytest.raises(systola.Error, match=r"reads_test.py:\d+: error: .* 3 at most"):
        model(torch.tensor(9.0))
    with pytest.raises(systola.Error, match=r"reads_test.py:\d+: error: .* meta device"):
        model.estimate(torch.empty((), device="meta"))
