"""What `jit` gives for a PyTorch module. PyTorch is imported only by the caller."""

import functools
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from systola._error import needs
from systola._options import Options, native_options
from systola._report import Report

if TYPE_CHECKING:
    from systola._torch.module import ModuleRunner


class TorchModule(Protocol):
    def named_modules(self) -> Any: ...


def is_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


class JittedModule:
    """A `torch.nn.Module` whose `forward` and its gradients run on Systola. From `jit`.

    It is an instance of the original's class too, and the two share all their attributes.
    """

    __module__ = "systola"

    if TYPE_CHECKING:  # transformers evaluates the annotations of a model's class.
        _systola: ClassVar[ModuleRunner]

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...

    def estimate(self, /, *args: Any, **kwargs: Any) -> Report:
        """Device time and memory of a call without gradients. Only shapes matter."""
        return self._systola.executable(args, kwargs, training=False).estimate()

    def estimate_training(self, /, *args: Any, **kwargs: Any) -> Report:
        """The same for a call and the gradients of its loss, as one program."""
        return self._systola.executable(args, kwargs, training=True).estimate()

    @property
    def report(self) -> Report:
        """Of the last call that finished."""
        return self._systola.last_run("forward").report

    @property
    def backward_report(self) -> Report:
        """Of the last backward pass that finished."""
        return self._systola.last_run("backward").report

    def __reduce__(self) -> tuple[Any, ...]:
        return jit_module, (self._systola.module, self._systola.options)


def jit_module(module: Any, options: Options) -> JittedModule:
    native_options(options)  # Finds mistakes now, and not at the first call.
    if isinstance(module, JittedModule):
        if not options:
            return module
        module, options = module._systola.module, module._systola.options | options
    with needs("torch", "jax", "jaxlib", "torchax"):
        from systola._torch.module import ModuleRunner

        runner = ModuleRunner(module, options)
    original = type(module)

    @functools.wraps(original.forward)  # Libraries read its signature.
    def forward(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return runner.call(args, kwargs)

    # A subclass, so that methods such as `generate`, which call the module, call this `forward`.
    members = {
        "__module__": original.__module__,
        "__new__": lambda _, *args, **kwargs: original(*args, **kwargs),  # As a slice calls it.
        "_systola": runner,
        "forward": forward,
    }
    jitted: JittedModule = object.__new__(
        type(original.__name__, (JittedModule, original), members)
    )
    object.__setattr__(jitted, "__dict__", vars(module))
    return jitted
