"""What Python and JAX add to Systola's wall time. Usage: python_benchmark.py [call] [prefill]

call     a small cached function, from the call to its result
prefill  GPT-2 small written in JAX, beside `systola bench --workload prefill`
"""

import json
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import systola

LAYERS, WIDTH, HEADS, VOCABULARY, CONTEXT, TOKENS = 12, 768, 12, 50257, 1024, 512
BINARY = Path(systola.__file__).parent / "_bundle" / "bin" / "systola"


def median_seconds(work: Callable[[], object], runs: int, calls: int = 1) -> float:
    work()
    return statistics.median(timeit.repeat(work, repeat=runs, number=calls)) / calls


def call() -> None:
    function, x = systola.jit(lambda x, w: jnp.tanh(x @ w)), np.ones((8, 8), np.float32)
    executable, on_device, in_jax = function.compile(x, x), systola.device_put(x), jnp.asarray(x)
    for name, work in {
        "systola.jit, JAX arrays": lambda: function(in_jax, in_jax),
        "systola.jit, NumPy arrays": lambda: function(x, x),
        "Executable, device arrays": lambda: executable(on_device, on_device),
        "Executable, NumPy arrays": lambda: executable(x, x),
    }.items():
        print(f"{name:28}{1e6 * median_seconds(work, 51, 200):8.1f} us a call, wall time")


def gpt2_weights() -> dict[str, Any]:
    random = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> jax.Array:
        values = 0.02 * random.standard_normal((rows, columns), np.float32)
        return jnp.asarray(values.astype(jnp.bfloat16))

    def layer() -> dict[str, Any]:
        sizes = {"qkv": (1, 3), "mix": (1, 1), "widen": (1, 4), "narrow": (4, 1)}
        dense = {
            name: (matrix(i * WIDTH, o * WIDTH), jnp.zeros(o * WIDTH))
            for name, (i, o) in sizes.items()
        }
        return dense | {"norms": [(jnp.ones(WIDTH), jnp.zeros(WIDTH)) for _ in range(2)]}

    return {
        "tokens": matrix(VOCABULARY, WIDTH),
        "positions": matrix(CONTEXT, WIDTH),
        "layers": [layer() for _ in range(LAYERS)],
        "norm": (jnp.ones(WIDTH), jnp.zeros(WIDTH)),
    }


def normalise(x: Any, scale: Any, shift: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * scale + shift


def affine(x: Any, matrix: Any, bias: Any) -> Any:
    return x @ matrix + bias


def gpt2_prefill(weights: dict[str, Any], ids: Any) -> Any:
    """The last position's logits, and each layer's keys and values."""
    x = weights["tokens"][ids].astype(jnp.float32) + weights["positions"][: len(ids)]
    earlier = jnp.tri(len(ids), dtype=bool)
    cache = []
    for layer in weights["layers"]:
        qkv = affine(normalise(x, *layer["norms"][0]), *layer["qkv"])
        q, k, v = (part.reshape(len(ids), HEADS, -1) for part in jnp.split(qkv, 3, -1))
        scores = jnp.einsum("qhd,khd->hqk", q, k) * (WIDTH // HEADS) ** -0.5
        attention = jax.nn.softmax(jnp.where(earlier, scores, -1e30))
        x += affine(jnp.einsum("hqk,khd->qhd", attention, v).reshape(x.shape), *layer["mix"])
        wide = affine(normalise(x, *layer["norms"][1]), *layer["widen"])
        x += affine(jax.nn.gelu(wide), *layer["narrow"])
        cache.append((k.astype(jnp.bfloat16), v.astype(jnp.bfloat16)))
    return normalise(x[-1:], *weights["norm"]) @ weights["tokens"].T, cache


def prefill() -> None:
    function, weights = systola.jit(gpt2_prefill), gpt2_weights()
    ids = np.random.default_rng(0).integers(VOCABULARY, size=TOKENS)
    through_jax = built_in = 0.0
    for _ in range(3):  # Each keeps its best of the alternating rounds.
        through_jax = max(through_jax, TOKENS / median_seconds(lambda: function(weights, ids), 5))
        bench = subprocess.check_output([BINARY, "bench", "--workload", "prefill", "--json"])
        built_in = max(built_in, json.loads(bench)["results"][0]["value"])
    print(f"{'prefill, systola.jit':28}{through_jax:8.1f} tokens/s, wall time")
    print(f"{'prefill, systola bench':28}{built_in:8.1f} tokens/s, wall time")
    print(f"{'ratio':28}{through_jax / built_in:8.2f}")


if __name__ == "__main__":
    workloads = {"call": call, "prefill": prefill}
    if not workloads.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for name in sys.argv[1:] or workloads:
        workloads[name]()
