import functools
import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen

import systola
from systola._jax import arrays


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=1e-4):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert jax.typeof(a) == jax.typeof(e)
        np.testing.assert_allclose(np.float64(a), np.float64(e), rtol=tolerance, atol=tolerance)


def assert_like_jax(f, *args, **kwargs):
    assert_close(systola.jit(f, precision="highest")(*args, **kwargs), jax.jit(f)(*args, **kwargs))


def test_trees_keywords_and_unused_arguments():
    def f(tree, unused, *, scale, nothing=None):
        return {"sum": tree["a"] @ tree["b"][0] * scale, "rest": (None, [tree["a"], 7])}

    assert_like_jax(f, {"a": normal(3, 4), "b": (jnp.ones((4, 2)),)}, normal(5), scale=2.0)


@pytest.mark.parametrize(
    "x",
    [
        1.5,
        3,
        True,
        1j,
        np.float32(2),
        np.arange(3.0),
        np.arange(3),
        np.ones((0, 2), np.float32),
        np.ones((3, 2), np.float32).T,
        jnp.asarray(1.5),
        jnp.arange(3, dtype=jnp.bfloat16),
        jnp.array([-3, 2], jnp.int4),
    ],
    ids=repr,
)
def test_types_are_those_of_jax(x):
    assert_like_jax(lambda x: (x + x).real if x.dtype == np.complex64 else x + x, x)


def test_weak_types_have_programs_of_their_own():
    f = systola.jit(lambda x: x * jnp.ones(2, jnp.bfloat16))
    weak = systola.jit(lambda x: x + 1)(1.0)
    assert (f(weak).dtype, f(np.float32(2)).dtype) == (jnp.bfloat16, jnp.float32)


def test_results_are_jax_arrays():
    y = systola.jit(jnp.cumsum)(np.ones(4, np.float32))
    assert isinstance(y, jax.Array)
    assert jax.jit(jnp.sum)(y.at[0].set(5)) == 14


def test_compiles_once_for_each_shape_and_static_value():
    traces = []

    @systola.jit(static_argnames="times")
    def f(x, times):
        traces.append(times)
        return x * times

    results = [f(np.ones(2), 2), f(jnp.ones(2), 2), f(np.ones(2), 3), f(np.ones(3), times=2)]
    assert [float(r.sum()) for r in results] == [4, 4, 6, 6]
    assert f(np.ones(3, np.int32), 2.0).dtype == np.float32
    assert f(np.ones(3, np.int32), 2).dtype == np.int32
    assert traces.count(3) == 1
    assert f.compile(np.ones(2), 2) is f.compile(np.zeros(2), 2)


def test_follows_jax_settings():
    f, x = systola.jit(jnp.matmul), np.full((2, 2), 1 + 2**-10, np.float32)
    assert f(x, np.eye(2))[0, 0] == 1
    with jax.default_matmul_precision("highest"):
        assert f(x, np.eye(2))[0, 0] == 1 + 2**-10
    with jax.enable_x64(True):
        assert systola.jit(jnp.negative)(np.float64(0.1)).item() == -0.1


def test_random_keys_go_in_and_come_out():
    def f(key):
        key, use = jax.random.split(key)
        return key, jax.random.bits(use, (3,))

    for key in (jax.random.key(1), jax.random.PRNGKey(1)):
        run = systola.jit(f, donate_argnums=0)
        expected = f(f(key)[0])
        next_key, bits = run(run(key)[0])
        assert jnp.all(next_key == expected[0]) and np.array_equal(bits, expected[1])


def test_large_constants_stay_out_of_the_text():
    outer, inner = normal(200, 200), jnp.asarray(normal(200, 200, seed=1))
    nested = jax.jit(lambda x: x @ inner)

    def f(x):
        return nested(nested(x @ outer) / 200) + np.arange(200, dtype=np.float32)

    x = normal(2, 200)
    assert_close(systola.jit(f, precision="highest", donate_argnums=0)(x), f(x), 1e-3)
    assert len(systola.jit(f).compile(x).hlo) < 50_000


def test_donation_updates_in_place():
    step = systola.jit(lambda x: x + 1, donate_argnums=0)
    first = jnp.zeros(1024)
    second = step(first)
    before = second.unsafe_buffer_pointer()
    third = step(second)
    assert third.unsafe_buffer_pointer() == before and third[0] == 2
    with pytest.raises(systola.Error, match="donated"):
        step(first)


def test_donation_spares_memory_that_the_caller_holds():
    step = systola.jit(lambda x, y: x + y, donate_argnums=0)
    host = np.ones(1024, np.float32)
    once = step(host, host)
    view = np.asarray(once)
    assert (step(once, once)[0], view[0], host[0]) == (4, 2, 1)


def test_jax_cannot_write_over_an_array_that_systola_reads():
    f = systola.jit(lambda x: x + 1)
    x = f(np.zeros(1024, np.float32))
    kept = arrays._residents[id(x)].tensor
    jax.jit(lambda x: x * 5, donate_argnums=0)(x).block_until_ready()
    assert np.frombuffer(kept.bytes(), np.float32)[0] == 1


def test_a_jax_array_keeps_one_tensor_for_as_long_as_it_lives():
    f, w = systola.jit(jnp.matmul), jnp.ones((64, 64), jnp.bfloat16)
    f(w, w)
    identity, tensor = id(w), arrays._residents[id(w)].tensor
    f(w, w)
    assert arrays._residents[identity].tensor is tensor
    assert np.frombuffer(tensor.bytes(), np.uint8).ctypes.data == w.unsafe_buffer_pointer()
    alive = weakref.ref(w)
    del w
    gc.collect()
    assert alive() is None and identity not in arrays._residents


def test_sees_a_numpy_array_change_between_calls():
    f, w = systola.jit(jnp.matmul), np.ones((64, 64), np.float32)
    assert f(w, w)[0, 0] == 64
    w *= 2
    assert f(w, w)[0, 0] == 256


def test_gradients_control_flow_and_linear_algebra():
    def loss(w, x, index):
        x, _ = jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, w)
        return jnp.linalg.cholesky(x @ x.T + jnp.eye(3))[index].sum()

    assert_like_jax(jax.value_and_grad(loss), normal(2, 4, 4), normal(3, 4), 1)
    no_gradient = systola.jit(jax.grad(loss, 2, allow_int=True))(normal(2, 4, 4), normal(3, 4), 1)
    assert no_gradient.dtype == jax.dtypes.float0


def test_sorts_nan_last():
    assert_like_jax(jnp.argsort, np.array([2, np.nan, -1, np.inf, 0], np.float32))


def test_trains_a_linen_model_with_optax():
    model = linen.Sequential([linen.Conv(4, (3, 3)), linen.LayerNorm(), linen.gelu, linen.Dense(3)])
    x, labels, optimiser = normal(2, 5, 5, 2), np.array([0, 2]), optax.adamw(1e-2)

    def step(weights, state):
        def loss(weights):
            logits = model.apply(weights, x).mean((1, 2))
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        updates, state = optimiser.update(jax.grad(loss)(weights), state, weights)
        return optax.apply_updates(weights, updates), state

    def train(step):
        weights = systola.jit(model.init)(jax.random.key(0), x)
        return step(*step(weights, optimiser.init(weights)))

    ours = systola.jit(step, precision="highest", donate_argnums=(0, 1))
    assert_close(train(ours), train(jax.jit(step)), 1e-3)


def test_runs_an_nnx_model():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)  # It can lag behind a new JAX.
    graph, state = nnx.split(nnx.Linear(4, 3, rngs=nnx.Rngs(0)))
    assert_like_jax(
        jax.grad(lambda state, x: nnx.merge(graph, state)(x).sum()), state, normal(2, 4)
    )


def test_methods_and_partials():
    class Scaler:
        @systola.jit(static_argnums=0)
        def double(self, x):
            return 2 * x

    assert Scaler().double(2) == 4
    assert systola.jit(functools.partial(jnp.add, 1))(systola.device_put(np.int32(2))) == 3


def test_nested_functions_make_one_program():
    inner = systola.jit(jnp.sin)
    assert_close(systola.jit(jax.grad(inner))(np.float32(1)), jnp.cos(np.float32(1)))


def test_a_nested_function_keeps_its_precision():
    inner, x = systola.jit(lambda x: x @ x, precision="highest"), normal(8, 8)
    assert np.array_equal(systola.jit(lambda x: inner(x))(x), inner(x))


def test_takes_jaxs_own_precision_and_refuses_a_list_of_chips():
    x = normal(8, 8)
    assert_close(systola.jit(jnp.dot, precision=jax.lax.Precision.HIGHEST)(x, x), x @ x, 1e-5)
    with pytest.raises(systola.Error, match="loop to sweep"):
        systola.jit(jnp.sin, chip=["v4", "v5e"])


def test_says_that_a_pytorch_function_needs_a_module():
    torch = pytest.importorskip("torch")
    with pytest.raises(systola.Error, match="Module itself"):
        systola.jit(torch.nn.Linear(2, 2).forward)(torch.ones(2))


def test_a_profile_uses_up_no_argument():
    step, x = systola.jit(lambda x: x + 1, donate_argnums=0), jnp.zeros(256)
    x = step(x)
    step.profile(x)
    assert step(x)[0] == 2


@pytest.mark.parametrize("transform", [jax.grad, jax.jit, lambda f: lambda x: jax.vmap(f)(x[None])])
def test_says_why_it_cannot_run_under_a_transformation(transform):
    for f in (systola.jit(jnp.sin), lambda x: systola.jit(lambda y: x * y)(2.0)):
        with pytest.raises(systola.Error, match="put systola.jit outermost"):
            transform(f)(np.float32(1))


def test_mistakes_are_errors():
    with pytest.raises(systola.Error, match="calls back to Python"):
        systola.jit(lambda x: jax.debug.print("{}", x))(1)
    ref = jax.new_ref(jnp.ones(2))
    with pytest.raises(systola.Error, match="jax.Ref"):
        systola.jit(lambda: ref[...])()
    with pytest.raises(TypeError, match="static_argnums"):
        systola.jit(lambda x: 1)("text")
    with pytest.raises(TypeError, match="chpi"):
        systola.jit(jnp.sin, chpi="v5e")
    with pytest.raises(systola.Error, match="has no values"):
        systola.jit(jnp.sin)(jax.ShapeDtypeStruct((2,), np.float32))


def test_estimates_what_no_machine_could_hold():
    def product(a, b):
        with jax.named_scope("huge"):
            return a @ b

    a = jax.ShapeDtypeStruct((2**20, 2**20), jnp.bfloat16)
    report = systola.estimate(product, a, a, chip="v5e")
    assert (report.chip, report.fits, report.flops) == ("tpu-v5e", False, 2 * 2**60)
    line = product.__code__.co_firstlineno + 2
    assert "huge/dot_general" in report.kernels[0]["from"]
    assert report.kernels[0]["from"].endswith(f"jit_test.py:{line}")


def test_a_call_has_a_report():
    f = systola.jit(jnp.matmul, chip="v6e")
    f(normal(8, 8), normal(8, 8))
    assert f.report.device_seconds == systola.estimate(f, normal(8, 8), normal(8, 8)).device_seconds
