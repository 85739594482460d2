"""A traced call and its gradients, as one graph of pure ops whose parts can be run in JAX."""

import contextlib
import operator
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import torch

from systola._error import Error
from systola._jax.internals import source_lines
from systola._torch import arrays, ops, scopes
from systola._torch.sources import COTANGENT, RANDOM

aten = torch.ops.aten
Node = Any

_WIDE = (torch.float64, torch.complex128)


def ancestors(nodes: Iterable[Node], stop: Callable[[Node], bool] = lambda _: False) -> set[Node]:
    """The nodes and all that they are computed from, going no further than those that `stop`."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            if not stop(node):
                pending += node.all_input_nodes
    return found


def shape_of(node: Node) -> Any:
    return _shapes(node.meta["val"])


def _shapes(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_shapes(part) for part in value]
    return None if value is None else arrays.shape_of(value)


def _has_fixed_shape(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(part is None or _has_fixed_shape(part) for part in value)
    return isinstance(value, torch.Tensor) and all(type(size) is int for size in value.shape)


def _is_wide(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_is_wide, value))
    return isinstance(value, torch.Tensor) and value.dtype in _WIDE


def _depends_on_layout(node: Node) -> bool:
    """Arrays here are all dense and row-major, whatever strides PyTorch gave them."""
    if not str(node.target).startswith("aten.as_strided"):
        return False
    base = node.args[0].meta["val"]
    return bool(base.storage_offset()) or not base.is_contiguous()


def _conform(value: Any, shape: Any) -> Any:
    """PyTorch's own rules give each result its type."""
    if shape is None:
        return None
    if isinstance(shape, list):
        return [_conform(*pair) for pair in zip(value, shape, strict=True)]
    if jnp.shape(value) != shape.shape:
        raise ValueError(f"its lowering gives the shape {jnp.shape(value)} for {shape.shape}")
    if isinstance(value, jax.Array) and value.dtype == shape.dtype and not value.weak_type:
        return value
    return jnp.asarray(value).astype(shape.dtype)


class Graph:
    """`traced` maps its inputs to a list of outputs, and a gradient or None for each input."""

    def __init__(self, traced: Any, name: str) -> None:
        self._name = name
        self._traced = traced
        self._nodes: list[Node] = list(traced.graph.nodes)
        for node in self._nodes:
            if (unread := ops.unread_argument(node.target, node.args)) is not None:
                node.update_arg(unread, None)
        self.inputs = [node for node in self._nodes if node.op == "placeholder"]
        results = self._nodes[-1].args[0]
        self.outputs: list[Node] = list(results[: len(results) - len(self.inputs)])
        gradients = results[len(self.outputs) :]
        self.gradients = {i: node for i, node in enumerate(gradients) if node is not None}
        self.cotangents = {n.args[0]: n for n in self._nodes if n.target is COTANGENT}
        # The new value of each input that is written in place.
        self.updates = {n.args[0]: n.args[1] for n in self._nodes if n.target is aten.copy_.default}
        self.is_random = any(node.target is RANDOM for node in self._nodes)
        self._is_wide = any(_is_wide(node.meta.get("val")) for node in self._nodes)
        # Tensors that the module reaches some other way, and not those that it writes as literals.
        self.captured = {
            node: getattr(traced, node.target)
            for node in self._nodes
            if node.op == "get_attr"
            and any(user.target is not aten.lift_fresh_copy.default for user in node.users)
        }

    @contextlib.contextmanager
    def settings(self) -> Iterator[None]:
        """For all work in JAX. A model that uses float64 keeps its 64 bits, and reports cite no
        lines of Python, which would be those of the lowerings."""
        with jax.enable_x64(self._is_wide or jax.enable_x64.value), source_lines(0):
            yield

    def in_order(self, nodes: Collection[Node]) -> list[Node]:
        return [node for node in self._nodes if node in nodes]

    def sources(self, wanted: Iterable[Node]) -> list[Node]:
        """The inputs and captured tensors that `wanted` needs."""
        needed = ancestors(wanted)
        return [node for node in (*self.inputs, *self.captured) if node in needed]

    def saved_for_backward(self) -> list[Node]:
        """What the gradients need of the forward pass. Views and constants are made again."""
        forward = ancestors([*self.outputs, *self.updates.values()])

        def is_saved(node: Node) -> bool:
            if node.op == "placeholder" or node in self.captured:
                return True
            if node.target is operator.getitem:
                return node.args[0] in forward
            is_view = getattr(node.target, "is_view", False)
            return node in forward and bool(node.all_input_nodes) and not is_view

        needed = ancestors(self.gradients.values(), is_saved)
        return [node for node in self.in_order(needed) if is_saved(node)]

    def zeros_without(self, given: Collection[int]) -> set[Node]:
        """The nodes that autograd would skip if only the outputs in `given` had gradients."""
        live = {node: index in given for index, node in self.cotangents.items()}
        for node in self._nodes:
            if reached := [live[source] for source in node.all_input_nodes if source in live]:
                live[node] = any(reached)
        return {node for node, is_live in live.items() if not is_live}

    def evaluate(
        self,
        known: dict[Node, Any],
        wanted: Sequence[Node],
        seed: Any,
        zeros: Collection[Node] = (),
    ) -> list[Any]:
        values = dict(known)
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Explicitly requested dtype"
            )  # torchax asks for int64.
            for node in self.in_order(ancestors(wanted, lambda n: n in known or n in zeros)):
                if node in zeros:
                    values[node] = jax.tree.map(jnp.zeros_like, shape_of(node))
                elif node not in known:
                    with jax.named_scope(scopes.of(node)):
                        values[node] = self._compute(node, values, seed)
        return [values[node] for node in wanted]

    def _compute(self, node: Node, values: dict[Node, Any], seed: Any) -> Any:
        if node.op == "get_attr":
            return arrays.from_torch(getattr(self._traced, node.target), self._name)
        op = node.target
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        if op is operator.getitem:
            return args[0][args[1]]
        if not _has_fixed_shape(node.meta.get("val")):
            raise self._refusal(
                node,
                "gives a size or a Python number that depends on a tensor's values",
                "a TPU program has fixed shapes; use other ops, or move it out of the module",
            )
        shape = shape_of(node)
        if op is RANDOM:
            return _conform(ops.random(shape, seed, args[0], args[2]), shape)
        hint = "write it with other ops, or move it out of the module that is given to systola.jit"
        if "sparse" in str(op):
            hint = "tensors are dense here; make an embedding with sparse=False"
        if not ops.has(op) or _depends_on_layout(node):
            raise self._refusal(node, "is not supported", hint)
        # Some of torchax's lowerings change the lists that they are given, which FX has frozen.
        args = [list(arg) if isinstance(arg, list) else arg for arg in args]
        try:
            return _conform(ops.lower(op, shape, args, kwargs), shape)
        except Exception as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            problem = f"is not supported with these arguments: {cause}"
            raise self._refusal(node, problem, hint) from error

    def _refusal(self, node: Node, problem: str, hint: str) -> Error:
        place = f", in {scope}," if (scope := scopes.of(node)) else ""
        return Error(f"{self._name}: error: {node.target}{place} {problem}\nhint: {hint}")
