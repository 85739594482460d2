"""A JAX function and its cache of programs."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np

from systola._error import Error
from systola._executable import Executable
from systola._jax import arrays, internals
from systola._jax.specialisation import Specialisation, under_transformation
from systola._jax.statics import Args, Kwargs, Statics
from systola._options import Options
from systola._profile import Profile

# Each holds its program's temporaries, so a function that meets ever new shapes drops the oldest.
_MOST_SPECIALISATIONS = 256

_tracing = jax.make_user_context(False)
_flatten = jax.tree_util.default_registry.flatten


class Function:
    def __init__(
        self, function: Callable[..., Any], jax_options: dict[str, Any], options: Options
    ) -> None:
        self._name = getattr(getattr(function, "func", function), "__name__", "function")
        self._options = options
        self._jitted = jax.jit(function, keep_unused=True, **jax_options)
        self._statics = Statics(
            function, jax_options.get("static_argnums"), jax_options.get("static_argnames")
        )
        self._cache: dict[Hashable, Specialisation] = {}
        self._compiling = threading.RLock()
        self._last: Executable | None = None

    def call(self, args: Args, kwargs: Kwargs) -> Any:
        if _tracing.value:
            return self._join_outer(args, kwargs)
        specialisation, leaves = self._specialise(args, kwargs)
        results = specialisation(leaves)
        self._last = specialisation.executable
        return results

    def executable_for(self, args: Args, kwargs: Kwargs) -> Executable:
        return self._specialise(args, kwargs)[0].executable

    def profile(self, args: Args, kwargs: Kwargs) -> Profile:
        specialisation, leaves = self._specialise(args, kwargs)
        is_abstract = any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in leaves)
        on_host = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]
        return specialisation.executable._profile(
            None if is_abstract else lambda: self.call(args, kwargs), self.device_bytes(on_host)
        )

    def last_run(self) -> Executable:
        if self._last is None:
            raise Error(f"{self._name}: error: it has not run yet\nhint: call it, or estimate it")
        return self._last

    @staticmethod
    def device_bytes(tree: Any) -> int:
        """After JAX has narrowed its 64-bit types."""
        avals = [jax.typeof(arrays.traceable(leaf)) for leaf in jax.tree.leaves(tree)]
        return sum(aval.size * aval.dtype.itemsize for aval in avals)

    def _join_outer(self, args: Args, kwargs: Kwargs) -> Any:
        """It becomes part of the program that is being traced, and keeps only its precision."""
        precision = str(self._options.get("precision") or "default").lower()
        if precision == "default":
            return self._jitted(*args, **kwargs)
        with jax.default_matmul_precision(precision):
            return self._jitted(*args, **kwargs)

    def _specialise(self, args: Args, kwargs: Kwargs) -> tuple[Specialisation, list[Any]]:
        others, statics = self._statics.split(args, kwargs)
        leaves, tree = _flatten(others)
        try:
            signatures = tuple(map(arrays.signature_of, leaves))
            key = tree, signatures, statics, internals.trace_context()
            specialisation = self._cache.get(key)
        except TypeError as error:
            raise TypeError(
                f"{self._name}: {error}\nhint: each argument must be a tree of arrays, or be "
                "hashable and named in static_argnums or static_argnames"
            ) from None
        if specialisation is not None:
            return specialisation, leaves
        if None in signatures:
            raise under_transformation(self._name)
        others = tree.unflatten(map(arrays.traceable, leaves))
        return self._compile(key, *self._statics.join(others, args, kwargs)), leaves

    def _trace(self, args: Args, kwargs: Kwargs) -> Any:
        try:
            return self._jitted.trace(*args, **kwargs)
        except TypeError as error:
            if "must be Tensor" not in str(error):
                raise
            raise Error(
                f"{self._name}: error: it calls PyTorch, but a function is traced with JAX\n"
                "hint: give systola.jit the torch.nn.Module itself, or put the function in one"
            ) from error

    def _compile(self, key: Hashable, args: Args, kwargs: Kwargs) -> Specialisation:
        with self._compiling:
            if key not in self._cache:
                with _tracing(True):
                    traced = self._trace(args, kwargs)
                    self._cache[key] = Specialisation(traced, self._name, self._options)
                if len(self._cache) > _MOST_SPECIALISATIONS:
                    del self._cache[next(iter(self._cache))]
            return self._cache[key]
