"""Files of tensors: examples in, and outputs out."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from systola._error import Error
from systola.zoo import _files
from systola.zoo._batches import Batch
from systola.zoo._checkpoints import cause_of


def read(path: Path, module: Any, like: Batch, training: bool) -> Batch:
    """The file's tensors: arguments of the module, with a row an example and the ranks of `like`'s.
    Masks may be left out, and so may labels unless it is for training."""
    takes = inspect.signature(module.forward).parameters
    needed = [
        name
        for place, name in enumerate(like)
        if place == 0 or takes[name].default is not None or (training and "label" in name)
    ]
    wanted = ", ".join(f"{name} {['N', *t.shape[1:]]}".replace("'", "") for name, t in like.items())

    def refusal(problem: str) -> Error:
        return Error(
            f"{path}: error: {problem}\nhint: give a .npz or .safetensors file with {wanted}"
        )

    try:
        if path.suffix.lower() == ".safetensors":
            found = safetensors.torch.load_file(path)
        else:
            found = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    except Exception as error:  # Each library has its own kinds.
        cause = cause_of(error).partition(". ")[0]
        # NumPy takes any file that it does not know for a pickle.
        raise refusal(
            "it is not a file of tensors" if "pickled" in cause else f"cannot read it: {cause}"
        ) from error
    tensors = {name.lower(): tensor for name, tensor in found.items()}
    for name in needed:
        if name not in tensors:
            raise refusal(f"it has no {name}")
    for name, tensor in tensors.items():
        if name not in takes:
            raise refusal(f"the model takes no {name}")
        if tensor.ndim != like.get(name, tensor).ndim or not tensor.ndim or not tensor.numel():
            raise refusal(f"{name} has the shape {list(tensor.shape)}")
        if tensor.is_floating_point() != like.get(name, tensor).is_floating_point():
            kind = "floats" if like[name].is_floating_point() else "integers"
            raise refusal(f"{name} is {tensor.dtype}, and the model takes {kind}")
    if len({len(tensor) for tensor in tensors.values()}) > 1:
        raise refusal("its tensors have different numbers of rows")
    return tensors


def batches(examples: Batch, size: int) -> Any:
    """Shuffled anew for each pass. Only whole batches, since another size is another program."""
    rows = torch.utils.data.StackDataset(**examples)
    return torch.utils.data.DataLoader(rows, min(size, len(rows)), shuffle=True, drop_last=True)


def tensors_of(outputs: Any) -> Batch:
    found = {name: value for name, value in outputs.items() if isinstance(value, torch.Tensor)}
    for name, tensor in found.items():
        if tensor.isnan().any():
            raise Error(f"error: {name} has a NaN\nhint: check that tokens and labels are in range")
    return found


def write(tensors: Batch, path: Path) -> None:
    if path.suffix.lower() != ".safetensors":
        raise Error(
            f"{path}: error: outputs are written as safetensors\nhint: end its name with .safetensors"
        )
    try:
        with _files.whole(path) as draft:
            draft.write_bytes(
                safetensors.torch.save({name: t.clone() for name, t in tensors.items()})
            )
    except OSError as error:
        raise Error(
            f"{path}: error: cannot write it: {error.strerror}\nhint: check its folder"
        ) from None
