"""`jit` and `estimate`. JAX is imported only when one of them is called."""

import functools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast, overload

from systola._error import needs
from systola._executable import Executable
from systola._jitted_module import JittedModule, TorchModule, is_module, jit_module
from systola._options import Options, native_options
from systola._pace import drain
from systola._profile import Profile
from systola._report import Report

if TYPE_CHECKING:
    from systola._jax.function import Function


class JaxOptions(TypedDict, total=False):
    """As for `jax.jit`."""

    static_argnums: int | Sequence[int] | None
    static_argnames: str | Iterable[str] | None
    donate_argnums: int | Sequence[int] | None
    donate_argnames: str | Iterable[str] | None
    in_shardings: Any
    out_shardings: Any


class JitOptions(Options, JaxOptions, total=False):
    pass


def _jax_function(function: Callable[..., Any], options: dict[str, Any]) -> "Function":
    with needs("jax", "jaxlib"):
        from systola._jax.function import Function
    for_jax = {k: v for k, v in options.items() if k in JaxOptions.__annotations__}
    own = {k: v for k, v in options.items() if k not in for_jax}
    native_options(own)  # Finds mistakes now, and not at the first call.
    return Function(function, for_jax, cast(Options, own))


class Jitted:
    """A JAX function that runs on Systola, compiled once for each set of shapes. From `jit`.

    Each method takes the function's own arguments, and all but the call take a
    `jax.ShapeDtypeStruct` in place of any array.
    """

    __module__ = "systola"

    def __init__(self, function: Callable[..., Any], options: JitOptions) -> None:
        functools.update_wrapper(self, function, updated=())
        self._original = function
        self._options = options
        self._function = _jax_function(function, dict(options))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function.call(args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def compile(self, /, *args: Any, **kwargs: Any) -> Executable:
        """The program for these arguments. It takes the large arrays that the function closes
        over, and then the leaves of the arguments that are not static."""
        return self._function.executable_for(args, kwargs)

    def estimate(self, /, *args: Any, **kwargs: Any) -> Report:
        """Device time and memory for these arguments, without running."""
        return self.compile(*args, **kwargs).estimate()

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Makes a call with each kernel timed, drops its results, and says where the time went.
        If any argument is only a shape, it is the profile of an estimate."""
        return self._function.profile(args, kwargs)

    @property
    def report(self) -> Report:
        """Of the last call that finished."""
        return self._function.last_run().report


@overload
def jit(function: TorchModule, /, **options: Unpack[Options]) -> JittedModule: ...
@overload
def jit(function: Callable[..., Any], /, **options: Unpack[JitOptions]) -> Jitted: ...
@overload
def jit(**options: Unpack[JitOptions]) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Any = None, /, **options: Unpack[JitOptions]) -> Any:
    """As `jax.jit`, but lowers for a TPU and runs on Systola. Also a decorator, with or without
    options. Given a function from `jit`, it keeps the options that are not given again.

    Given a `torch.nn.Module`, it gives a module that runs and trains on Systola."""
    if function is None:
        return functools.partial(jit, **options)
    if is_module(function):
        return jit_module(function, cast(Options, options))
    if isinstance(function, Jitted):
        return Jitted(function._original, function._options | options) if options else function
    return Jitted(function, options)


def estimate(function: Callable[..., Any], /, *args: Any, **options: Unpack[JitOptions]) -> Report:
    """Device time and memory of `function(*args)`. Only the arguments' shapes matter."""
    return jit(function, **options).estimate(*args)


def overlap(
    step: Callable[..., Any],
    /,
    *args: Any,
    batches: Iterable[Any],
    queue_depth: int = 2,
    host_workers: int = 1,
    **options: Unpack[JitOptions],
) -> Report:
    """Whether `for batch in batches: step(*args, batch)` would leave the chip waiting for input.

    The iterator really runs, for about three seconds, and the step is only priced. A PyTorch
    module takes a batch's items as its arguments, and is priced with its gradients if in training.
    """
    function: Jitted | JittedModule = jit(step, **options)
    pace = drain(batches)
    if isinstance(function, JittedModule):
        executable, batch_bytes = function._systola.for_batch(args, pace.first_batch)
    else:
        executable = function.compile(*args, pace.first_batch)
        batch_bytes = function._function.device_bytes(pace.first_batch)
    return executable._overlap(pace.seconds, batch_bytes, queue_depth, host_workers)
