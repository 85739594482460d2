"""PyTorch's tensors to the arrays of a JAX function, and back."""

from typing import Any

import jax
import numpy as np
import torch

from systola._error import Error
from systola._shapes import as_numpy


def dtype_of(dtype: Any) -> Any:
    """As on a TPU, 64-bit types become 32-bit ones, unless JAX is told to keep them."""
    return jax.dtypes.canonicalize_dtype(jax.numpy.dtype(str(dtype).removeprefix("torch.")))


def shape_of(tensor: Any) -> Any:
    return jax.ShapeDtypeStruct(tuple(tensor.shape), dtype_of(tensor.dtype))


def from_torch(tensor: Any, name: str) -> Any:
    """A NumPy view if there can be one. PyTorch may write it, so no call keeps it packed."""
    if tensor.is_meta:
        raise Error(
            f"{name}: error: a weight or an argument is on the meta device, and has no values\n"
            "hint: load the weights, or call `estimate`, which needs none"
        )
    array, dtype = as_numpy(tensor), dtype_of(tensor.dtype)
    narrowed = array.astype(dtype, copy=False)
    if narrowed is not array and dtype.kind in "iu" and not np.array_equal(narrowed, array):
        raise Error(
            f"{name}: error: a tensor holds {array[narrowed != array].flat[0]}, and integers have "
            "32 bits here\nhint: jax.config.update('jax_enable_x64', True) gives them 64"
        )
    return narrowed


def view(array: Any) -> Any:
    """A tensor that nothing may write."""
    return torch.from_dlpack(array)


def to_torch(array: Any, dtype: Any) -> Any:
    return view(array).to(dtype, copy=True)


def new_seed() -> Any:
    """From PyTorch's generator, so that `torch.manual_seed` fixes it."""
    return torch.randint(2**32, (2,), device="cpu").numpy().astype(np.uint32)
