"""A module's cache of programs, and their place in PyTorch's autograd."""

import collections
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from systola._error import Error
from systola._executable import Executable
from systola._options import Options
from systola._shapes import as_numpy
from systola._torch import arrays, changes, decompositions, internals, state, trace
from systola._torch.graph import Graph, ancestors
from systola._torch.programs import Programs
from systola._torch.trace import Call, Trace
from systola._torch.trees import Tensors

# Each holds its programs' temporaries, so a module that meets ever new shapes drops the stalest.
_MOST_TRACES = 64
# Each read costs a trace and a run of all that comes before it.
_MOST_READS = 32
_QUIET_TRACES = 12


class _OnSystola(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, runner: "ModuleRunner", programs: Programs, call: Call, *tensors: Any
    ) -> Any:
        graph, name = programs.trace.graph, programs.trace.name
        given = dict(zip(graph.inputs, tensors, strict=True)) | graph.captured
        ctx.runner, ctx.programs = runner, programs
        ctx.watched = {}
        ctx.seed = call.seed if graph.is_random else None
        with graph.settings():
            program = programs.forward
            values = program(
                {x: arrays.from_torch(given[x], name) for x in program.given}, ctx.seed
            )
        runner.last["forward"] = program.last_run()
        # With the inputs as they were, in case a gradient must be differentiated in turn.
        ctx.call = call.with_tensors(
            [
                t.clone() if x in graph.updates and not t.requires_grad else t
                for x, t in zip(graph.inputs, tensors, strict=True)
            ]
        )
        for node, update in graph.updates.items():
            given[node].copy_(arrays.view(values[update]))
        ctx.save_for_backward(
            *(arrays.view(values[x]) if x in values else given[x] for x in programs.saved)
        )
        outputs = [arrays.to_torch(values[y], y.meta["val"].dtype) for y in graph.outputs]
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(
            *(y for y, has in zip(outputs, programs.trace.differentiable, strict=True) if not has)
        )
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        programs: Programs = ctx.programs
        graph, name = programs.trace.graph, programs.trace.name
        if programs.trace.backward_failure is not None:
            raise programs.trace.backward_failure
        present = frozenset(i for i in graph.cotangents if cotangents[i] is not None)
        _warn_of_partial_gradients(ctx, present)
        given = dict(zip(programs.saved, ctx.saved_tensors, strict=True))
        if torch.is_grad_enabled() and present:
            return None, None, None, *_differentiable_gradients(ctx, sorted(present), cotangents)
        given |= {graph.cotangents[i]: cotangents[i] for i in present}
        with graph.settings():
            program = programs.backward(present)
            values = program(
                {x: arrays.from_torch(given[x], name) for x in program.given}, ctx.seed
            )
        ctx.runner.last["backward"] = program.last_run()
        gradients = [values.get(graph.gradients.get(i)) for i in range(len(graph.inputs))]
        return (
            None,
            None,
            None,
            *(
                None if gradient is None else arrays.to_torch(gradient, x.meta["val"].dtype)
                for gradient, x in zip(gradients, graph.inputs, strict=True)
            ),
        )


def _differentiable_gradients(ctx: Any, roots: list[int], cotangents: Sequence[Any]) -> list[Any]:
    call = ctx.call.with_tensors([*ctx.call.tensors, *(cotangents[i] for i in roots)])
    programs = ctx.programs.differentiable_backward(call, roots)
    gradients = _OnSystola.apply(ctx.runner, programs, call, *call.tensors)
    found = dict(zip(programs.trace.inputs_reached, gradients, strict=True))
    return [found.get(i) for i in range(len(ctx.call.tensors))]


def _watch(outputs: Sequence[Any]) -> None:
    """Lets the backward pass see which of them have been asked for their gradients."""
    roots = {i: y for i, y in enumerate(outputs) if y.grad_fn is not None}
    if len(roots) > 1:
        for i, y in roots.items():
            y.grad_fn.watched[i] = weakref.ref(y), internals.gradient_hooks(y)


def _warn_of_partial_gradients(ctx: Any, present: frozenset[int]) -> None:
    """Autograd sees one op, and so not that one output is computed from another."""
    traced = ctx.programs.trace
    outputs = traced.graph.outputs
    for i, (output, hooks) in ctx.watched.items():
        is_asked = hooks or getattr(output(), "retains_grad", False)
        if is_asked and outputs[i] in ancestors(outputs[j] for j in present - {i}):
            warnings.warn(
                f"{traced.name} computes other outputs from one that has a hook or retain_grad, "
                "which sees only the gradient from outside the module; add a tensor of zeros to "
                "it inside forward, and read the gradient of that",
                stacklevel=1,
            )
            return


def _check_no_overlap(call: Call, graph: Graph) -> None:
    """A program's inputs are apart, so a write to one would not show in another."""
    if not graph.updates:
        return
    given = dict(zip(graph.inputs, call.tensors, strict=True)) | graph.captured
    by_storage = collections.defaultdict(list)
    for tensor in given.values():
        by_storage[tensor.untyped_storage().data_ptr()].append(tensor)
    for written in (given[node] for node in graph.updates if not given[node].is_meta):
        for other in by_storage[written.untyped_storage().data_ptr()]:
            if other is not written and np.shares_memory(as_numpy(written), as_numpy(other)):
                raise Error(
                    f"{call.name}: error: it writes a tensor of shape {list(written.shape)} that "
                    "shares memory with another of its tensors\n"
                    "hint: clone one of them, or take the view inside forward"
                )


def check_options(name: str, options: Options) -> None:
    if options.get("devices") or options.get("topology"):
        raise Error(
            f"{name}: error: a module runs on one device\nhint: leave out devices= and topology="
        )


def _warn_of_hooks(module: Any) -> None:
    for name, child in list(module.named_modules())[1:]:
        owners = (str(getattr(hook, "__module__", "")) for hook in child._forward_hooks.values())
        if any(owner.partition(".")[0] not in ("torch", "transformers") for owner in owners):
            warnings.warn(
                f"the forward hook of {name} runs only while tracing, and a tensor that it keeps "
                "has no values; to get them, set an attribute of the module to that tensor",
                stacklevel=1,
            )
            return


class ModuleRunner:
    def __init__(self, module: Any, options: Options) -> None:
        name = type(module).__name__
        is_scripted = any(isinstance(m, torch.jit.ScriptModule) for m in module.modules())
        if is_scripted or "forward" in vars(module):
            raise Error(
                f"{name}: error: a forward was replaced, as by torch.compile or TorchScript\n"
                "hint: give systola.jit the original module"
            )
        if any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
            raise Error(
                f"{name}: error: it has lazy layers, whose sizes are not known yet\n"
                "hint: call it once before you give it to systola.jit"
            )
        check_options(name, options)
        decompositions.table()  # Finds now that torchax is missing.
        self.module = module
        self.options = options
        self.last: dict[str, Executable] = {}
        self._cache: dict[Hashable, Programs] = {}
        self._traces_by_shapes = collections.Counter[int]()

    def call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if trace.is_under_way():  # It becomes part of the outer module's program.
            return self.module.forward(*args, **kwargs)
        call = Call(self.module, args, kwargs)
        programs = self._programs(call)
        _check_no_overlap(call, programs.trace.graph)
        # An attribute may hold a result of an earlier call, whose graph autograd must not enter.
        trained = programs.trace.graph.gradients
        inputs = [
            x if i in trained or x.is_leaf else x.detach() for i, x in enumerate(call.tensors)
        ]
        outputs = _OnSystola.apply(self, programs, call, *inputs)
        _watch(outputs)
        for place, output in programs.trace.overwritten.items():
            call.tensors[place].copy_(outputs[output])
        returned, states, arguments = programs.trace.result.fill([*call.tensors, *outputs])
        for place, update in states.items():
            state.write(call.holders[place], changes.merged(call.survey.states[place], *update))
        changes.merged(call.arguments, *arguments)
        return returned

    def executable(self, args: Sequence[Any], kwargs: dict[str, Any], training: bool) -> Executable:
        with torch.set_grad_enabled(training):
            call = Call(self.module, args, kwargs)
        programs = self._programs(call)
        with programs.trace.graph.settings():
            return programs.training() if training else programs.forward.executable()

    def for_batch(self, args: Sequence[Any], batch: Any) -> tuple[Executable, int]:
        """The program that takes one batch of a `DataLoader`, and the batch's bytes."""
        kwargs = dict(batch) if isinstance(batch, Mapping) else {}
        items = [] if kwargs else batch if isinstance(batch, tuple | list) else [batch]
        executable = self.executable([*args, *items], kwargs, self.module.training)
        found = Tensors()
        found.split((items, kwargs))
        return executable, sum(t.numel() * arrays.dtype_of(t.dtype).itemsize for t in found.all())

    def last_run(self, direction: str) -> Executable:
        if direction not in self.last:
            raise Error(
                f"{type(self.module).__name__}: error: no {direction} pass has run yet\n"
                "hint: run one, or estimate it"
            )
        return self.last[direction]

    def _programs(self, call: Call) -> Programs:
        key, answers, last_read = call.key(), call.answers, None
        while True:
            programs, is_new = self._cached((key, repr(answers)), call)
            if programs.trace.stopped_at is None:
                break
            if len(answers) == _MOST_READS:
                raise programs.trace.refusal_to_read(f"and a call may read {_MOST_READS} at most")
            last_read = programs.trace.stopped_at
            answers.append(programs.answer(call))
        if is_new:
            _warn_of_hooks(self.module)
            self._warn_of_many_traces(call, programs.trace, last_read)
        return programs

    def _cached(self, key: Hashable, call: Call) -> tuple[Programs, bool]:
        """Also says whether they are new."""
        with trace.lock:
            found = self._cache.pop(key, None)
            programs = found or Programs(Trace(call), self.options)
            if programs.trace.is_reusable:
                self._cache[key] = programs
            if len(self._cache) > _MOST_TRACES:
                del self._cache[next(iter(self._cache))]
            return programs, found is None

    def _warn_of_many_traces(self, call: Call, last: Trace, last_read: str | None) -> None:
        shapes = hash(tuple(tensor.shape for tensor in call.tensors))
        self._traces_by_shapes[shapes] += 1
        if self._traces_by_shapes[shapes] != _QUIET_TRACES:
            return
        if not last.is_reusable:
            cause = "it draws from Python's or NumPy's generator; use torch.rand"
        elif last_read:
            cause = f"it reads values that change, as at {last_read}; use torch.where"
        else:
            cause = "a number that it holds or is given keeps changing; make that a tensor"
        warnings.warn(f"{call.name} is compiled again and again, since {cause}", stacklevel=1)
