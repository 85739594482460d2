"""Names each traced op after the submodule that it belongs to, for reports and errors."""

import bisect
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from systola._torch import internals


def of(node: Any) -> str:
    return str(node.meta.get("scope", ""))


def label(scope: str) -> None:
    """Gives `scope` to the ops that were recorded since the last call."""
    graph = internals.graph_being_recorded()
    for node in reversed(graph.nodes) if graph is not None else ():
        if "scope" in node.meta:
            break
        node.meta["scope"] = scope


class Scopes:
    def __init__(self) -> None:
        self._stack = [""]
        # The scope that was entered when autograd had made each count of nodes.
        self._counts = [0]
        self._entered = [""]

    def _switch(self, stack: list[str]) -> None:
        label(self._stack[-1])
        self._stack = stack
        self._counts.append(internals.next_autograd_number())
        self._entered.append(stack[-1])

    @contextlib.contextmanager
    def forward(self, module: Any) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for name, child in list(module.named_modules())[1:]:
                enter = child.register_forward_pre_hook(
                    lambda *_, name=name: self._switch([*self._stack, name]), prepend=True
                )
                leave = child.register_forward_hook(
                    lambda *_: self._switch(self._stack[:-1]), always_call=True
                )
                hooks.callback(enter.remove)
                hooks.callback(leave.remove)
            yield
        self._switch(["backward"])

    @contextlib.contextmanager
    def backward(self, outputs: Sequence[Any]) -> Iterator[None]:
        pending, seen = [output.grad_fn for output in outputs], {None}
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                pending += [earlier for earlier, _ in node.next_functions]
                place = bisect.bisect(self._counts, internals.autograd_number(node)) - 1
                scope = f"backward/{self._entered[place]}".rstrip("/")
                node.register_prehook(lambda _, scope=scope: self._switch([scope]))
        yield
        label(self._stack[-1])
