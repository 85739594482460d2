"""What training keeps: small updates, its place, and the steps before a failure."""

import signal

import pytest
import torch

import systola
from systola import zoo
from systola._jax.function import Function


def mlp(**changes):
    return zoo.load("mlp", tiny=True, **changes)


def weights(model):
    return torch.cat([w.detach().flatten().float() for w in model.module.parameters()])


def test_bfloat16_keeps_updates_that_are_below_its_last_bit():
    moves = []
    for dtype in ("bfloat16", "float32"):
        model = mlp(dtype=dtype, learning_rate=2e-5)
        before = weights(model)
        for _ in range(10):
            model.train(4)
        large = before.abs() > 2**-6  # Half of the last bit is then three steps or more.
        moves.append((weights(model) - before)[large].abs().mean().item())
    assert moves[0] == pytest.approx(moves[1], rel=0.2)


def test_an_estimate_counts_the_float32_masters():
    model = zoo.load("mlp", dtype="bfloat16", batch=1)
    assert model.estimate(training=True).peak_hbm_bytes >= 14 * model.parameter_count


def test_several_calls_are_one_run_with_its_shuffles_and_dropout():
    whole, parts = (zoo.load("bert-classifier", tiny=True) for _ in range(2))
    batches = [whole.random_batch(seed) for seed in range(3)]
    loader = torch.utils.data.DataLoader(batches, batch_size=None, shuffle=True)
    assert whole.train(5, loader) == [parts.train(1, loader)[0] for _ in range(5)]
    assert weights(whole).equal(weights(parts))


def test_training_goes_on_from_weights_that_were_written_meanwhile():
    model = mlp(dtype="bfloat16", learning_rate=1e-4)
    model.train(1)
    with torch.no_grad():
        for weight in model.module.parameters():
            weight.zero_()
    model.train(1)
    assert weights(model).abs().max() < 1e-3


@pytest.mark.parametrize("failure", ["ran out", "the loss is nan", "interrupt"])
def test_a_failure_keeps_the_finished_steps(failure, monkeypatch):
    model, twin = mlp(), mlp()
    batch = model.random_batch()
    if failure == "interrupt":
        call, calls = Function.call, []

        def interrupted(*args):
            calls.append(call(*args))
            if len(calls) == 2:
                signal.raise_signal(signal.SIGINT)
            return calls[-1]

        monkeypatch.setattr(Function, "call", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.train(5)
    else:
        bad = [] if failure == "ran out" else [batch | {"labels": batch["labels"] + 1000}]
        with pytest.raises(systola.Error, match=failure):
            model.train(5, iter([batch, batch, *bad]))
    twin.train(2)
    assert weights(model).equal(weights(twin))
    assert model.train(2) == twin.train(2)
