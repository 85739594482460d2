"""Two ops that stand, in a traced graph, for values that come from outside it."""

import torch

_library = torch.library.Library("systola", "DEF")

# The gradient that will be given for the module's output of this index.
_library.define("cotangent(int index, int[] size, ScalarType dtype) -> Tensor")
torch.library.register_fake(
    "systola::cotangent", lambda index, size, dtype: torch.empty(size, dtype=dtype), lib=_library
)
COTANGENT = torch.ops.systola.cotangent.default

# "uniform", "normal" or 31 "bits", which depend only on the salt and on the call's seed.
_library.define("random(str kind, int[] size, int salt) -> Tensor")
torch.library.register_fake(
    "systola::random",
    lambda kind, size, salt: torch.empty(
        size, dtype=torch.int32 if kind == "bits" else torch.float32
    ),
    lib=_library,
)
RANDOM = torch.ops.systola.random.default
