"""Everything that is used of JAX beyond its public interface, which lacks it or is too slow."""

import copy
from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax._src import config, core, pjit, sharding_impls
from jax._src.lib import xla_client

# A constant up to this size goes into the program's text, where the compiler can fold it.
_LARGEST_EMBEDDED_BYTES = 1024

# Gone from the releases of JAX that always do it.
_hoists_constants = getattr(config, "use_simplified_jaxpr_constants", None)

# The settings that change what a function traces to, such as the default precision.
trace_context: Callable[[], Hashable] = config.trace_context

# A context in which each op records so many lines of its Python stack.
source_lines: Callable[[int], Any] = config.traceback_in_locations_limit

# Makes an array over NumPy's memory, in a tenth of the time of jax.device_put.
array_from_buffers: Callable[..., Any] = xla_client.batched_device_put

# Lets go of the NumPy memory under deleted arrays, which JAX would otherwise do later.
collect_garbage: Callable[[], None] = xla_client._xla.collect_garbage


def key_data(key: Any) -> Any:
    return key._base_array


def key_from_data(dtype: Any, data: Any) -> Any:
    return jax.random.wrap_key_data(data, impl=dtype._impl)


def sharded_aval(shape: tuple[int, ...], dtype: Any, weak_type: bool, sharding: Any) -> Any:
    aval = core.ShapedArray(shape, dtype, weak_type=weak_type)
    return core.update_aval_with_sharding(aval, sharding)


def has_devices(lowered: Any) -> bool:
    return lowered._lowering._device_list is not None


def placement(compiled: Any) -> tuple[list[Any], list[Any], list[Any]]:
    """The devices in order, and the shardings of all the parameters and of the results."""
    executable = compiled._executable
    devices = compiled.runtime_executable().local_devices()
    return list(devices), list(executable._in_shardings), list(executable._out_shardings)


def closed_over(traced: Any) -> list[Any]:
    return [*traced._consts, *traced.jaxpr.consts]


def lower_for_tpu(traced: Any) -> tuple[Any, list[Any]]:
    """The lowered function, and the large constants, which became its first parameters."""
    constants: list[Any] = []
    if _hoists_constants is not None and not _hoists_constants.value:
        traced = copy.copy(traced)
        traced._params, constants = _hoist_constants(traced._params)
        traced._consts = constants
        traced._meta_tys_flat = [*map(pjit.convert_to_metaty, constants), *traced._meta_tys_flat]
    lowered = traced.lower(lowering_platforms=("tpu",))
    return lowered, [*lowered._lowering.const_args, *constants]


def _hoist_constants(call: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """What later releases of JAX do themselves. `call` holds the parameters of one `jit`."""
    jaxpr = call["jaxpr"].jaxpr
    small: dict[Any, Any] = {}
    large: dict[Any, Any] = {}
    for variable, value in zip(jaxpr.constvars, call["jaxpr"].consts, strict=True):
        size = variable.aval.size * variable.aval.dtype.itemsize
        (large if size > _LARGEST_EMBEDDED_BYTES else small)[variable] = value
    variable_of = {id(value): variable for variable, value in large.items()}
    equations = []
    for equation in jaxpr.eqns:
        if equation.primitive is pjit.jit_p:
            inner, constants = _hoist_constants(equation.params)
            for value, aval in zip(constants, inner["jaxpr"].in_avals, strict=False):
                large[variable_of.setdefault(id(value), core.Var(aval))] = value
            passed = [variable_of[id(value)] for value in constants]
            equation = equation.replace(params=inner, invars=[*passed, *equation.invars])
        equations.append(equation)
    if not large:
        return call, []
    count = len(large)
    names = ("constant",) * count + jaxpr.debug_info.safe_arg_names(len(jaxpr.invars))
    jaxpr = jaxpr.replace(
        constvars=list(small),
        invars=[*large, *jaxpr.invars],
        eqns=equations,
        debug_info=jaxpr.debug_info._replace(arg_names=names),
    )
    return call | {
        "jaxpr": call["jaxpr"].replace(jaxpr=jaxpr, consts=list(small.values())),
        "in_shardings": (sharding_impls.UNSPECIFIED,) * count + tuple(call["in_shardings"]),
        "in_layouts": (None,) * count + tuple(call["in_layouts"]),
        "donated_invars": (False,) * count + tuple(call["donated_invars"]),
    }, list(large.values())
