"""Runs a module's Python once, on tensors without values, and records all that it does."""

import copy
import functools
import pickle
import random
import threading
import traceback
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from systola._error import Error
from systola._torch import arrays, decompositions, internals, reads, scopes, stand_ins, state
from systola._torch.changes import Snapshot
from systola._torch.graph import Graph
from systola._torch.sources import COTANGENT
from systola._torch.trees import Skeleton, Tensors

# Tracing lends a module other tensors, and changes settings that PyTorch keeps for all threads.
lock = threading.RLock()

_LIBRARIES = (Path(torch.__file__).parent, Path(__file__).parent)
_LAYERS = Path(torch.nn.__file__).parent


def is_under_way() -> bool:
    return internals.graph_being_recorded() is not None


def _split(tensors: Tensors, value: Any, name: str, what: str) -> Skeleton:
    try:
        return tensors.split(value)
    except (pickle.PicklingError, TypeError, RecursionError) as error:
        raise Error(
            f"{name}: error: cannot find the tensors in its {what}: {error}\n"
            "hint: use tensors and objects that can be pickled"
        ) from error


class Call:
    """A module as it is now, and its arguments."""

    def __init__(self, module: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.name = type(module).__name__
        self.module = module
        self.arguments = dict(enumerate(args)) | kwargs
        found = Tensors()
        with lock:
            self.survey = state.Survey(module)
        self.holders = self.survey.holders
        self.skeleton = _split(found, (self.survey.states, self.arguments), self.name, "arguments")
        self.tensors = found.all()
        self.with_gradients = torch.is_grad_enabled()
        self.autocast = (
            torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
        )
        # What its reads of values have given.
        self.answers: list[Any] = []
        for tensor in self.tensors:
            if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
                raise Error(
                    f"{self.name}: error: it has a sparse, nested or quantised tensor\n"
                    "hint: give dense tensors, padded to one shape"
                )

    @functools.cached_property
    def seed(self) -> Any:
        return arrays.new_seed()

    def with_tensors(self, tensors: Sequence[Any]) -> "Call":
        other = copy.copy(self)
        other.tensors, other.arguments = list(tensors), {}
        return other

    def key(self) -> Hashable:
        """Equal for two calls that trace alike."""
        return (
            self.skeleton.key,
            tuple((t.shape, t.dtype, t.requires_grad, t.is_leaf) for t in self.tensors),
            self.survey.key,
            self.with_gradients,
            self.autocast,
            torch.get_default_dtype(),
        )


def _origin(error: BaseException, name: str) -> tuple[str, str]:
    """The innermost line that is neither PyTorch's nor this package's, and the
    part of torch.nn that this line called."""
    place, culprit = name, "this"
    for frame, line in traceback.walk_tb(error.__traceback__):
        code, path = frame.f_code, Path(frame.f_code.co_filename)
        if code.co_filename != "<string>" and not any(map(path.is_relative_to, _LIBRARIES)):
            place, culprit = f"{path}:{line}", "this"
        elif path.is_relative_to(_LAYERS) and path.name != "module.py":
            culprit = f"PyTorch's {code.co_qualname}"
    return place, culprit


def _host_generators() -> Any:
    return random.getstate(), np.random.get_state()


def _like(tensor: Any) -> Any:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")


class _Replay(torch.fx.Interpreter):
    def run_node(self, node: Any) -> Any:
        value = super().run_node(node)
        scopes.label(scopes.of(node))
        return value


def _without_writes(traced: Any, tensors: list[Any]) -> Any:
    """The same graph with no op in place, but for a last `copy_` into each input that changes."""
    if not any(
        getattr(n.target, "_schema", None) and n.target._schema.is_mutable
        for n in traced.graph.nodes
    ):
        return traced
    replay = _Replay(traced)
    replay.extra_traceback = False
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        pure = torch.func.functionalize(lambda inputs: replay.run(*inputs))
        return internals.record(pure, list(map(_like, tensors)), decompositions.table())


class Trace:
    """`result` is filled with the call's tensors and then the graph's outputs. It holds what the
    module returned, its changed attributes, and its changed arguments, both with their `Survivors`.

    If the module reads more values than the call has answers, there is no result. The graph's output
    is then the tensor that is read next, and `stopped_at` the place of that read.
    """

    result: Skeleton
    orders: Sequence[Sequence[int]] = ()

    def __init__(self, call: Call) -> None:
        self.name = call.name
        self.stopped_at: str | None = None
        # Each input with a gradient that is written in place, and the output that is its new value.
        self.overwritten: dict[int, int] = {}
        self.backward_failure: Exception | None = None
        self._keep_alive = call.skeleton, call.survey  # The key holds their addresses.
        generators = _host_generators()
        try:
            with (
                lock,
                state.restored(call.holders),
                torch.inference_mode(False),
                torch.set_grad_enabled(call.with_gradients),
                torch.autocast("cpu", call.autocast, enabled=call.autocast is not None),
                internals.shapes_only(),
                stand_ins.in_place(),
                reads.answered_with(call.answers),
            ):
                leaves = [_like(t).requires_grad_(t.requires_grad) for t in call.tensors]
                run = functools.partial(self._run_or_stop, call)
                traced = internals.record(run, leaves, decompositions.table())
                self.graph = Graph(_without_writes(traced, leaves), self.name)
        except RuntimeError as error:
            if not internals.needs_values(error):
                raise
            place, culprit = _origin(error, self.name)
            raise Error(
                f"{place}: error: {culprit} needs a tensor's values, which are not known while "
                f"{self.name} is compiled\n"
                "hint: stay in tensors, as with torch.stack, or move that step out of the module"
            ) from error
        self._check_captured(call)
        # What Python or NumPy drew is a constant of this trace, which so serves only one call.
        self.is_reusable = pickle.dumps(generators) == pickle.dumps(_host_generators())
        if self.stopped_at and not self.is_reusable:  # The next trace must draw the same.
            random.setstate(generators[0])
            np.random.set_state(generators[1])

    def refusal_to_read(self, cause: str) -> Error:
        return Error(
            f"{self.stopped_at}: error: this needs a tensor's values, {cause}\nhint: use torch.where "
            "in place of `if` or a boolean index, and call .item() outside the module"
        )

    def _check_captured(self, call: Call) -> None:
        for node, tensor in self.graph.captured.items():
            if (
                isinstance(tensor, internals.FakeTensor)
                or node in self.graph.updates
                or (tensor.requires_grad and call.with_gradients)
            ):
                raise Error(
                    f"{self.name}: error: it trains or changes a tensor of shape "
                    f"{list(tensor.shape)} that is neither its own nor an argument\n"
                    "hint: register the tensor as a parameter or a buffer, or pass it in"
                )

    def _run_or_stop(self, call: Call, leaves: Sequence[Any]) -> list[Any]:
        try:
            return self._run(call, leaves)
        except reads.Unanswered as read:
            self.stopped_at = _origin(read, self.name)[0]
            return [read.tensor, *[None] * len(leaves)]

    def _run(self, call: Call, leaves: Sequence[Any]) -> list[Any]:
        # Autograd lets an op write in place only what is not a leaf.
        inputs = [x if t.is_leaf else x.clone() for x, t in zip(leaves, call.tensors, strict=True)]
        names = scopes.Scopes()
        outputs = self._outputs(call, inputs, names)
        self.differentiable = [y.requires_grad and call.with_gradients for y in outputs]
        return [*outputs, *self._backward(outputs, leaves, names)]

    def _outputs(self, call: Call, inputs: list[Any], names: scopes.Scopes) -> list[Any]:
        before = [(x._version, internals.storage_of(x)) for x in inputs]
        with names.forward(call.module):
            result = self._forward(call, inputs)
        found = Tensors(inputs)
        self.result = _split(found, result, self.name, "result")
        outputs = found.all()[len(inputs) :]
        for i, (x, (version, storage)) in enumerate(zip(inputs, before, strict=True)):
            if internals.storage_of(x) != storage:
                raise Error(
                    f"{self.name}: error: it replaces a tensor's storage\n"
                    "hint: use tensor.copy_(value) under torch.no_grad()"
                )
            if x._version != version and x.grad_fn is not None:
                self.overwritten[i] = len(outputs)
                outputs.append(x)
        return outputs

    def _forward(self, call: Call, inputs: list[Any]) -> Any:
        states, arguments = call.skeleton.fill(inputs)
        known = Tensors(inputs)

        def contents(values: dict[Any, Any]) -> dict[Any, Hashable]:
            return {name: known.split(value).key for name, value in values.items()}

        def changes(values: dict[Any, Any], before: dict[Any, Hashable]) -> dict[Any, Any]:
            now = contents({name: values[name] for name in before if name in values})
            return {name: values[name] for name in now if now[name] != before[name]}

        for holder, fields in zip(call.holders, states, strict=True):
            state.write(holder, fields)
        old_fields = list(map(state.everything, call.holders))
        old_states, old_arguments = list(map(contents, states)), contents(arguments)
        *snapshots, given = (
            Snapshot(values, lambda value: known.split(value).key)
            for values in (*states, arguments)
        )
        returned = call.module.forward(
            *(value for name, value in arguments.items() if isinstance(name, int)),
            **{name: value for name, value in arguments.items() if isinstance(name, str)},
        )
        changed = {}
        for i, holder in enumerate(call.holders):
            fields, old = state.everything(holder), old_fields[i]
            assigned = {
                name: value
                for name, value in fields.items()
                if name not in old_states[i] and (name not in old or value is not old[name])
            }
            if update := assigned | changes(fields, old_states[i]):
                changed[i] = update, snapshots[i].survivors(update)
        update = changes(arguments, old_arguments)
        return returned, changed, (update, given.survivors(update))

    def _backward(
        self, outputs: list[Any], leaves: Sequence[Any], names: scopes.Scopes
    ) -> list[Any]:
        roots = {i: y for i, y in enumerate(outputs) if self.differentiable[i]}
        trained = [x for x in leaves if x.requires_grad]
        if not roots or not trained:
            return [None] * len(leaves)
        cotangents = [COTANGENT(i, list(map(int, y.shape)), y.dtype) for i, y in roots.items()]
        try:
            with names.backward(list(roots.values())), torch.autocast("cpu", enabled=False):
                gradients = iter(
                    torch.autograd.grad(
                        list(roots.values()), trained, cotangents, allow_unused=True
                    )
                )
        except RuntimeError as error:  # As in PyTorch, only a call of `backward` fails.
            self.backward_failure = error
            return [None] * len(leaves)
        return [next(gradients) if x.requires_grad else None for x in leaves]


class GradientTrace(Trace):
    """Its outputs are the gradients of another trace's inputs, and can be differentiated in turn.

    Each of `orders` lists the outputs that one differentiation starts from. Their gradients are the
    call's last tensors.
    """

    def __init__(self, call: Call, orders: Sequence[Sequence[int]]) -> None:
        self.orders = orders
        super().__init__(call)

    def _run(self, call: Call, leaves: Sequence[Any]) -> list[Any]:
        count = len(leaves) - sum(map(len, self.orders))
        names = scopes.Scopes()
        outputs = self._outputs(call, [x.clone() for x in leaves[:count]], names)
        self.overwritten = {}
        for roots in self.orders:
            trained = [i for i in range(count) if leaves[i].requires_grad]
            with torch.autocast("cpu", enabled=False):
                gradients = torch.autograd.grad(
                    [outputs[i] for i in roots],
                    [leaves[i] for i in trained],
                    leaves[count : count + len(roots)],
                    create_graph=True,
                    allow_unused=True,
                )
            found = {i: g.clone() for i, g in zip(trained, gradients, strict=True) if g is not None}
            self.inputs_reached, outputs = list(found), list(found.values())
            count += len(roots)
        self.differentiable = [y.requires_grad for y in outputs]
        return [*outputs, *self._backward(outputs, leaves, names)]
