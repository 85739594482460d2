"""A TPU in software: runs HLO, JAX and PyTorch at a TPU's precision, and gives a TPU's time."""

from systola._array import Array, device_put
from systola._error import Error
from systola._executable import Executable, compile, load
from systola._jit import Jitted, estimate, jit, overlap
from systola._jitted_module import JittedModule
from systola._native import VERSION as __version__
from systola._profile import Profile
from systola._report import Report

__all__ = [
    "Array",
    "Error",
    "Executable",
    "Jitted",
    "JittedModule",
    "Profile",
    "Report",
    "__version__",
    "compile",
    "device_put",
    "estimate",
    "jit",
    "load",
    "overlap",
]
