"""A whole training step as one program: the loss, its gradients, and AdamW."""

import functools
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from systola._executable import Executable
from systola._jax.function import Function
from systola._options import Options
from systola._torch import arrays
from systola._torch.programs import SEED_SHAPE, Step, named
from systola._torch.trace import Call, Trace

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


def _adamw(weight: Any, gradient: Any, moments: Any, count: Any, rate: float, decay: float) -> Any:
    """PyTorch's, in float32. Only matrices decay."""
    gradient = gradient.astype(np.float32)
    first = _BETA1 * moments[0] + (1 - _BETA1) * gradient
    second = _BETA2 * moments[1] + (1 - _BETA2) * gradient**2
    change = first / (1 - _BETA1**count) / (jnp.sqrt(second / (1 - _BETA2**count)) + _EPSILON)
    kept = weight.astype(np.float32) * (1 - rate * decay if weight.ndim > 1 else 1)
    return (kept - rate * change).astype(weight.dtype), (first, second)


class Trainer:
    """Keeps a module's weights and AdamW's moments on the device from step to step."""

    def __init__(self, module: Any, rate: float, decay: float, options: Options) -> None:
        self._module, self._options = module, options
        self._update = jax.jit(functools.partial(_adamw, rate=rate, decay=decay))
        # Every call lists the module's own tensors first.
        self._tensors = Call(module, (), {}).tensors
        self._programs: dict[Hashable, tuple[Trace, Function]] = {}
        self._state: Any = None
        self._count = 0

    def _initial_state(self, weight: Any, zeros: Any) -> Any:
        return [weight(t) for t in self._tensors], {
            i: (zeros(t.shape, np.float32), zeros(t.shape, np.float32))
            for i, t in enumerate(self._tensors)
            if t.requires_grad
        }

    def _program(self, batch: dict[str, Any]) -> tuple[Trace, Function, list[Any]]:
        """Also gives the tensors that the program takes besides the module's."""
        with torch.enable_grad():
            call = Call(self._module, (), batch)
        if (key := call.key()) not in self._programs:
            trace = Trace(call)
            if trace.stopped_at:
                raise trace.refusal_to_read("and the zoo's training step is one program")
            step = Step(trace)

            def train(state: Any, others: list[Any], count: Any, seed: Any) -> Any:
                weights, moments = state
                (loss,), gradients, updates = step([*weights, *others], seed)
                weights, moments = [updates.get(i, w) for i, w in enumerate(weights)], dict(moments)
                with jax.named_scope("adamw"):
                    for i in sorted(gradients.keys() & moments.keys()):
                        weights[i], moments[i] = self._update(
                            weights[i], gradients[i], moments[i], count
                        )
                return (weights, moments), loss

            self._programs[key] = trace, named(train, call.name, self._options, donate_argnums=0)
        trace, function = self._programs[key]
        return (
            trace,
            function,
            [*call.tensors[len(self._tensors) :], *trace.graph.captured.values()],
        )

    def executable(self, batch: dict[str, Any]) -> Executable:
        trace, function, others = self._program(batch)
        with trace.graph.settings():
            state = self._initial_state(arrays.shape_of, jax.ShapeDtypeStruct)
            arguments = state, list(map(arrays.shape_of, others)), np.float32(1), SEED_SHAPE
            return function.executable_for(arguments, {})

    def step(self, batch: dict[str, Any]) -> tuple[float, Executable]:
        trace, function, others = self._program(batch)
        self._count += 1
        with trace.graph.settings():
            if self._state is None:
                self._state = self._initial_state(
                    lambda t: jax.device_put(arrays.from_torch(t, trace.name).copy()),
                    lambda *shape: jax.device_put(np.zeros(*shape)),
                )
            given = [arrays.from_torch(t, trace.name) for t in others]
            arguments = self._state, given, np.float32(self._count), arrays.new_seed()
            self._state, loss = function.call(arguments, {})
        return float(loss), function.last_run()

    def write_back(self) -> None:
        """Gives the module the weights that it has been trained to."""
        if self._state is not None:
            with torch.no_grad():
                for tensor, value in zip(self._tensors, self._state[0], strict=True):
                    tensor.copy_(arrays.view(value))
