"""Holds a module on Systola to the same module in PyTorch."""

import copy

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import systola


class Of(torch.nn.Module):
    """A module whose forward is `function(self, ...)`."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def assert_close(actual, expected, what, tolerance, scale=0.0):
    """Within `tolerance` of the largest expected value, or of `scale` if that is larger."""
    assert (actual is None) == (expected is None), what
    if expected is not None:
        finite = expected.detach().nan_to_num(0, 0, 0) if expected.is_floating_point() else None
        largest = float(finite.abs().max()) if finite is not None and finite.numel() else 0.0
        torch.testing.assert_close(
            actual,
            expected,
            rtol=0,
            atol=tolerance * max(largest, scale),
            equal_nan=True,
            msg=lambda text: f"{what}: {text}",
        )


def _run(module, args, kwargs):
    def own(tensor):
        return tensor.detach().clone().requires_grad_(tensor.requires_grad)

    args, kwargs = tree_map_only(torch.Tensor, own, (args, kwargs))
    result = module(*args, **kwargs)
    outputs = [y for y in tree_leaves(result) if isinstance(y, torch.Tensor)]
    seeded = torch.Generator().manual_seed(1)
    if isinstance(result, dict) and "loss" in result:
        result["loss"].backward()
    elif terms := [
        (y * torch.randn(y.shape, generator=seeded)).sum().real for y in outputs if y.requires_grad
    ]:
        sum(terms).backward()
    inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    values = {f"output {i}": y for i, y in enumerate(outputs)} | dict(module.named_buffers())
    gradients = {f"gradient of {name}": p.grad for name, p in module.named_parameters()}
    return values, gradients | {f"gradient of input {i}": x.grad for i, x in enumerate(inputs)}


def assert_matches(module, /, *args, tolerance=2e-5, **kwargs):
    """In every output, buffer and gradient. Gives the module that ran on Systola."""
    jitted = systola.jit(copy.deepcopy(module), precision="highest")
    values, gradients = _run(jitted, args, kwargs)
    expected_values, expected_gradients = _run(module, args, kwargs)
    assert values and values.keys() == expected_values.keys()
    for name, value in values.items():
        assert_close(value, expected_values[name], name, tolerance)
    # A gradient that should cancel, as that of a bias before a norm does, is only rounding.
    found = [g for g in expected_gradients.values() if g is not None and g.numel()]
    largest = max((g.abs().max() for g in found), default=0)
    for name, gradient in gradients.items():
        assert_close(gradient, expected_gradients[name], name, tolerance, float(largest) / 50)
    return jitted
