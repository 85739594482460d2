"""A whole training step as one program: the loss, its gradients, and AdamW."""

import contextlib
import functools
import math
import signal
import threading
from collections.abc import Hashable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from systola._executable import Executable
from systola._jax.function import Function
from systola._options import Options, native_options
from systola._torch import arrays
from systola._torch.module import check_options
from systola._torch.programs import SEED_SHAPE, Step, named
from systola._torch.trace import Call, Trace

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


def _adamw(
    weight: Any, gradient: Any, slots: Any, count: Any, is_sound: Any, rate: float, decay: float
) -> Any:
    """PyTorch's, in float32. Only matrices decay. `slots` are the two moments and, for a narrower
    weight, its float32 master, without which rounding would lose most updates."""
    # An unsound step changes nothing. Choosing the factors, and not the results, keeps one kernel.
    gradient = jnp.where(is_sound, gradient.astype(np.float32), 0)
    beta1, beta2 = jnp.where(is_sound, _BETA1, 1), jnp.where(is_sound, _BETA2, 1)
    size = jnp.where(is_sound, rate, 0)
    first = beta1 * slots["first"] + (1 - _BETA1) * gradient
    second = beta2 * slots["second"] + (1 - _BETA2) * gradient**2
    change = first / (1 - _BETA1**count) / (jnp.sqrt(second / (1 - _BETA2**count)) + _EPSILON)
    kept = slots.get("master", weight) * (1 - size * decay if weight.ndim > 1 else 1)
    master = kept - size * change
    new = {"first": first, "second": second, "master": master}
    return master.astype(weight.dtype), {name: new[name] for name in slots}


def _slot_names(tensor: Any) -> tuple[str, ...]:
    return ("first", "second", "master") if tensor.element_size() < 4 else ("first", "second")


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the end. Only the main thread ever gets it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)


class Trainer:
    """Keeps a module's weights on the device from step to step, and AdamW's state for good."""

    def __init__(self, module: Any, rate: float, decay: float) -> None:
        self._module = module
        self._update = jax.jit(functools.partial(_adamw, rate=rate, decay=decay))
        self._programs: dict[Hashable, tuple[Trace, Function]] = {}
        self._tensors: list[Any] = []
        # Both by place in `_tensors`. The module has the weights, except between steps.
        self._weights: list[Any] | None = None
        self._slots: dict[int, dict[str, Any]] = {}
        self._count = 0

    def _own_tensors(self) -> list[Any]:
        """Every call lists these first."""
        return Call(self._module, (), {}).tensors

    def _program(
        self, batch: dict[str, Any], options: Options
    ) -> tuple[Trace, Function, list[Any]]:
        """Also gives the tensors that the program takes besides the module's."""
        with torch.enable_grad():
            call = Call(self._module, (), batch)
        if (key := (call.key(), repr(options))) not in self._programs:
            native_options(options)
            check_options(call.name, options)
            trace = Trace(call)
            if trace.stopped_at:
                raise trace.refusal_to_read("and the zoo's training step is one program")
            step = Step(trace)

            def train(state: Any, others: list[Any], count: Any, seed: Any) -> Any:
                weights, slots = list(state[0]), dict(state[1])
                (loss,), gradients, updates = step([*weights, *others], seed)
                is_sound = jnp.isfinite(loss)  # If not, the step changes nothing.
                for i in sorted(updates.keys() & range(len(weights))):
                    weights[i] = jnp.where(is_sound, updates[i], weights[i])
                with jax.named_scope("adamw"):
                    for i in sorted(gradients.keys() & slots.keys()):
                        weights[i], slots[i] = self._update(
                            weights[i], gradients[i], slots[i], count, is_sound
                        )
                return (weights, slots), loss

            self._programs[key] = trace, named(train, call.name, options, donate_argnums=0)
        trace, function = self._programs[key]
        own = self._own_tensors() if self._weights is None else self._tensors
        return trace, function, [*call.tensors[len(own) :], *trace.graph.captured.values()]

    def executable(self, batch: dict[str, Any], options: Options) -> Executable:
        trace, function, others = self._program(batch, options)
        tensors = self._own_tensors()
        with trace.graph.settings():
            slots = {
                i: dict.fromkeys(_slot_names(t), jax.ShapeDtypeStruct(t.shape, np.float32))
                for i, t in enumerate(tensors)
                if t.requires_grad
            }
            state = list(map(arrays.shape_of, tensors)), slots
            arguments = state, list(map(arrays.shape_of, others)), np.float32(1), SEED_SHAPE
            return function.executable_for(arguments, {})

    def _take_weights(self, name: str) -> None:
        """The module's may have been written, frozen or replaced since the last step."""
        earlier = {id(self._tensors[i]): slots for i, slots in self._slots.items()}
        tensors = self._own_tensors()
        values = [arrays.from_torch(tensor, name) for tensor in tensors]
        slots = {
            i: _slots_for(t, values[i], earlier.get(id(t), {}))
            for i, t in enumerate(tensors)
            if t.requires_grad
        }
        weights = [jax.device_put(value.copy()) for value in values]
        self._tensors, self._slots, self._weights = tensors, slots, weights

    def step(self, batch: dict[str, Any], options: Options) -> tuple[float, Executable]:
        trace, function, others = self._program(batch, options)
        with trace.graph.settings():
            if self._weights is None:
                self._take_weights(trace.name)
            given = [arrays.from_torch(t, trace.name) for t in others]
            state, count = (self._weights, self._slots), np.float32(self._count + 1)
            arguments = state, given, count, arrays.new_seed()
            executable = function.executable_for(arguments, {})  # Ctrl-C may stop the compiler.
            with _uninterrupted():  # The call consumes the old state.
                (self._weights, self._slots), loss = function.call(arguments, {})
                self._count += math.isfinite(loss)
        return float(loss), executable

    def write_back(self) -> None:
        """Gives the module the weights that it has been trained to."""
        with _uninterrupted(), torch.no_grad():
            weights, self._weights = self._weights, None
            if weights is not None:
                for tensor, value in zip(self._tensors, weights, strict=True):
                    tensor.copy_(arrays.view(value))


def _slots_for(tensor: Any, value: Any, earlier: dict[str, Any]) -> dict[str, Any]:
    slots = {
        name: earlier[name]
        if name in earlier and earlier[name].shape == value.shape
        else jax.device_put(np.zeros(value.shape, np.float32))
        for name in _slot_names(tensor)
    }
    if "master" in slots:  # It holds only where it still rounds to the weight.
        master = np.asarray(slots["master"])
        is_current = master.astype(value.dtype) == value
        slots["master"] = jax.device_put(np.where(is_current, master, value.astype(np.float32)))
    return slots
