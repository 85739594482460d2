"""Everything that is used of PyTorch and torchax beyond their public interfaces."""

import contextlib
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import _decomp
from torch._dispatch import python as python_dispatch
from torch._export.utils import _compiling_state_context
from torch._subclasses import fake_tensor
from torch.fx.experimental import proxy_tensor, symbolic_shapes
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import _disable_current_modes

Table = dict[Any, Callable[..., Any]]

_NEEDS_VALUES = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    symbolic_shapes.GuardOnDataDependentSymNode,
)

untraced: Callable[[], contextlib.AbstractContextManager[None]] = _disable_current_modes
no_python_dispatcher = python_dispatch.no_python_dispatcher
FakeTensor = fake_tensor.FakeTensor
grid_sampler_2d: Callable[..., Any] = _decomp.decompositions._grid_sampler_2d


@functools.cache
def torchax_lowerings() -> Table:
    """A JAX function for each ATen op, or for all its overloads."""
    if "torchax" in sys.modules:
        return dict(importlib.import_module("torchax.ops").all_aten_jax_ops())
    spec = importlib.util.find_spec("torchax")
    if spec is None:
        raise ModuleNotFoundError(name="torchax")
    # Its __init__ would make "jax" the accelerator of the user's whole program, so it is not run.
    sys.modules["torchax"] = importlib.util.module_from_spec(spec)
    try:
        return dict(importlib.import_module("torchax.ops").all_aten_jax_ops())
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "torchax"]:
            del sys.modules[name]


def core_decompositions() -> Table:
    return dict(_decomp.core_aten_decompositions())


def decompositions_of(ops: list[Any]) -> Table:
    return dict(_decomp.get_decompositions(ops))


def other_decompositions() -> Table:
    """Those that give ATen ops. The rest give `prims`, which torchax does not lower."""
    return {
        op: function
        for op, function in _decomp.decomposition_table.items()
        if function.__module__ == "torch._decomp.decompositions"
        and isinstance(op, torch._ops.OpOverload)
        and not (op._schema.is_mutable or op.is_view)
    }


def custom_op_bodies() -> Table:
    """The Python function behind each `torch.library.custom_op` of another library."""
    definitions = list(torch._library.custom_ops.OPDEFS.values())
    return {d._opoverload: d._init_fn for d in definitions if hasattr(d, "_init_fn")}


def needs_values(error: Exception) -> bool:
    phrases = "not supported for tensor subclasses", "its data is not allocated yet"
    return isinstance(error, _NEEDS_VALUES) or any(phrase in str(error) for phrase in phrases)


def is_constant(tensor: Any) -> bool:
    """Whether the tracer has followed its value, as it does for single numbers from literals."""
    slot = proxy_tensor.get_proxy_slot(tensor, proxy_tensor.get_proxy_mode().tracer, None)
    return any(getattr(x, "constant", None) is not None for x in (tensor, slot))


@contextlib.contextmanager
def shapes_only() -> Iterator[None]:
    """As in `torch.export`: new tensors have no values, and ops take no path of the CPU's own."""
    with (
        torch.random.fork_rng(devices=[]),
        _compiling_state_context(),
        mock.patch.object(torch.distributions.Distribution, "_validate_args", False),
        mock.patch.object(fake_tensor.log, "disabled", True),  # It would repeat each error.
        python_dispatch.enable_python_dispatcher(),
        torch.autograd._force_original_view_tracking(True),
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        fake_tensor.FakeTensorMode(
            allow_non_fake_inputs=True, shape_env=symbolic_shapes.ShapeEnv()
        ),
    ):
        torch.default_generator.manual_seed(0)
        try:
            yield
        finally:
            torch.clear_autocast_cache()


def record(function: Callable[..., Any], tensors: list[Any], decompositions: Table) -> Any:
    """The `GraphModule` of `function(tensors)`, by the tracer that `torch.export` is built on."""
    return proxy_tensor.make_fx(lambda *all: function(all), decompositions)(*tensors)


def graph_being_recorded() -> Any:
    mode = proxy_tensor.get_proxy_mode()
    return mode and mode.tracer.graph


def next_autograd_number() -> int:
    return int(torch.autograd._get_sequence_nr())


def autograd_number(grad_fn: Any) -> int:
    return int(grad_fn._sequence_nr())


def storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def hooks_of(module: Any) -> tuple[int, ...]:
    """A number for each of its hooks, which no other hook ever has."""
    return (
        *module._forward_pre_hooks,
        *module._forward_hooks,
        *module._backward_pre_hooks,
        *module._backward_hooks,
    )


def global_hooks() -> tuple[int, ...]:
    """The same for the hooks that all modules have."""
    every = torch.nn.modules.module
    return (
        *every._global_forward_pre_hooks,
        *every._global_forward_hooks,
        *every._global_backward_pre_hooks,
        *every._global_backward_hooks,
    )


def gradient_hooks(tensor: Any) -> Any:
    """The table that `register_hook` will add to, which outlives the tensor."""
    tensor.register_hook(lambda _: None).remove()
    return tensor._backward_hooks
