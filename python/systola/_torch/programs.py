"""The programs that are cut from one trace: forward, backward, and both at once."""

import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from systola._error import Error
from systola._executable import Executable
from systola._jax.function import Function
from systola._options import Options
from systola._torch import arrays
from systola._torch import graph as graphs
from systola._torch.graph import Graph, Node
from systola._torch.trace import Call, GradientTrace, Trace

SEED_SHAPE = jax.ShapeDtypeStruct((2,), np.uint32)


def named(function: Callable[..., Any], name: str, options: Options, **for_jax: Any) -> Function:
    function.__name__ = name
    return Function(function, for_jax, options)


class Program:
    """Computes the nodes `wanted` from those `given`."""

    def __init__(
        self,
        graph: Graph,
        given: Sequence[Node],
        wanted: Sequence[Node],
        name: str,
        options: Options,
        zeros: Collection[Node] = (),
    ) -> None:
        def run(values: list[Any], seed: Any) -> list[Any]:
            return graph.evaluate(dict(zip(given, values, strict=True)), wanted, seed, zeros)

        self.given = given
        self.wanted = wanted
        self._is_random = graph.is_random
        self._function = named(run, name, options)

    def __call__(self, values: dict[Node, Any], seed: Any) -> dict[Node, Any]:
        results = self._function.call(([values[node] for node in self.given], seed), {})
        return dict(zip(self.wanted, results, strict=True))

    def executable(self) -> Executable:
        shapes = list(map(graphs.shape_of, self.given))
        return self._function.executable_for((shapes, SEED_SHAPE if self._is_random else None), {})

    def last_run(self) -> Executable:
        return self._function.last_run()


def loss_of(trace: Trace, inputs: int) -> list[int]:
    """The outputs that training starts from: the one named `loss`, or else those that are single
    numbers, or else all."""
    if trace.backward_failure is not None:
        raise trace.backward_failure
    roots = list(trace.graph.cotangents)
    if not roots:
        raise Error(
            f"{trace.name}: error: no output depends on a tensor that requires a gradient\n"
            "hint: check requires_grad on its parameters"
        )
    returned = trace.result.fill(range(-inputs, len(trace.graph.outputs)))[0]
    loss = returned.get("loss") if isinstance(returned, dict) else getattr(returned, "loss", None)
    if isinstance(loss, int) and loss in roots:
        return [loss]
    return [i for i in roots if not graphs.shape_of(trace.graph.outputs[i]).shape] or roots


class Programs:
    def __init__(self, trace: Trace, options: Options) -> None:
        self.trace = trace
        self._options = options
        self._backward: dict[frozenset[int], Program] = {}
        self._differentiable_backward: dict[Hashable, Programs] = {}

    @functools.cached_property
    def saved(self) -> list[Node]:
        return self.trace.graph.saved_for_backward()

    @functools.cached_property
    def forward(self) -> Program:
        graph = self.trace.graph
        unchanged = {*graph.inputs, *graph.captured} - set(graph.updates)
        residuals = [node for node in self.saved if node not in unchanged]
        wanted = list(dict.fromkeys([*graph.outputs, *graph.updates.values(), *residuals]))
        return Program(graph, graph.sources(wanted), wanted, self.trace.name, self._options)

    def answer(self, call: Call) -> Any:
        """The values that the trace stopped for, as `tolist` gives them. It changes no tensor."""
        graph = self.trace.graph
        given = dict(zip(graph.inputs, call.tensors, strict=True)) | graph.captured
        with graph.settings():
            program = self._question
            if any(given[x].is_meta for x in program.given):
                raise self.trace.refusal_to_read("and those on the meta device have none")
            values = {x: arrays.from_torch(given[x], call.name) for x in program.given}
            (answer,) = program(values, call.seed if graph.is_random else None).values()
        return arrays.view(answer).tolist()

    @functools.cached_property
    def _question(self) -> Program:
        graph = self.trace.graph
        sources = graph.sources(graph.outputs)
        return Program(graph, sources, graph.outputs, self.trace.name, self._options)

    def backward(self, outputs: frozenset[int]) -> Program:
        """From the gradients of these outputs."""
        if outputs not in self._backward:
            graph = self.trace.graph
            zeros = graph.zeros_without(outputs)
            wanted = [node for node in graph.gradients.values() if node not in zeros]
            known = {*self.saved, *(graph.cotangents[i] for i in outputs)}
            needed = graphs.ancestors(wanted, lambda node: node in known or node in zeros)
            name = f"{self.trace.name}.backward"
            self._backward[outputs] = Program(
                graph, graph.in_order(needed & known), wanted, name, self._options, zeros
            )
        return self._backward[outputs]

    def differentiable_backward(self, call: Call, roots: Sequence[int]) -> "Programs":
        """For `create_graph=True`. Their forward pass is this one and its gradients."""
        if not self.trace.is_reusable:
            raise Error(
                f"{call.name}: error: create_graph=True cannot repeat a draw from "
                "Python's or NumPy's generator\n"
                "hint: use torch.rand"
            )
        key = *roots, tuple(tensor.requires_grad for tensor in call.tensors)
        if key not in self._differentiable_backward:
            trace = GradientTrace(call, [*self.trace.orders, roots])
            self._differentiable_backward[key] = Programs(trace, self._options)
        return self._differentiable_backward[key]

    def training(self) -> Executable:
        """The loss and the gradients, for an estimate."""
        step = Step(self.trace)
        shapes = list(map(graphs.shape_of, step.sources))
        seed = SEED_SHAPE if self.trace.graph.is_random else None
        function = named(functools.partial(step), self.trace.name, self._options)
        return function.executable_for((shapes, seed), {})


class Step:
    """A JAX function from the values of `sources` to the losses, and to the gradients and the new
    values of inputs, both by their places in `sources`."""

    def __init__(self, trace: Trace) -> None:
        self._graph = graph = trace.graph
        roots = loss_of(trace, len(graph.inputs))
        self._cotangents = [graph.cotangents[i] for i in roots]
        self._losses = [graph.outputs[i] for i in roots]
        self._zeros = graph.zeros_without(roots)
        self.sources = [*graph.inputs, *graph.captured]
        self.gradients = {i: g for i, g in graph.gradients.items() if g not in self._zeros}
        self.updates = {
            i: graph.updates[x] for i, x in enumerate(graph.inputs) if x in graph.updates
        }

    def __call__(
        self, values: Sequence[Any], seed: Any
    ) -> tuple[list[Any], dict[int, Any], dict[int, Any]]:
        known = dict(zip(self.sources, values, strict=True))
        known |= {node: jnp.ones_like(graphs.shape_of(node)) for node in self._cotangents}
        wanted = [*self._losses, *self.gradients.values(), *self.updates.values()]
        results = iter(self._graph.evaluate(known, wanted, seed, self._zeros))
        return (
            [next(results) for _ in self._losses],
            {i: next(results) for i in self.gradients},
            {i: next(results) for i in self.updates},
        )
