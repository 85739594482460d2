import copy
import csv
import html
import json
import pickle
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import systola

EXAMPLES = Path(__file__).parents[2] / "examples"


def layer(x, w):
    with jax.named_scope("block"), jax.named_scope("dense"):
        return jnp.tanh(x @ w)


def kinds(profile):
    return [found["kind"] for found in profile["diagnoses"]]


def test_an_estimate_has_the_reports_totals_and_no_wall_time():
    program = systola.load(EXAMPLES / "mlp.hlo")
    report = program.estimate()
    profile = report.profile(tokens=128)
    for key in ("device_seconds", "peak_hbm_bytes", "array_cycles", "bound"):
        assert profile["totals"][key] == report[key]
    assert profile["summary"]["device_tokens_per_second"] == 128 / report.device_seconds
    assert list(profile["timelines"]) == ["device"]
    assert program.profile()["totals"] == profile["totals"]
    assert repr(profile).startswith(f"{report.bound}-bound on tpu-v4")


def test_only_a_profiled_call_times_its_kernels():
    program = systola.load(EXAMPLES / "mlp.hlo")
    arguments = [np.ones(shape.shape, shape.dtype) for shape in program.parameters]
    profile = program.profile(*arguments)
    assert all(kernel["wall_seconds_per_step"] > 0 for kernel in profile["kernels"])
    assert profile["totals"]["wall_seconds"] == program.report.wall_seconds
    program(*arguments)
    assert all(k["wall_seconds_per_step"] == 0 for k in program.report.profile()["kernels"])


def test_a_feed_is_profiled_in_a_run_and_in_a_prediction():
    program = systola.load(EXAMPLES / "infeed_loop.hlo")
    (shape,) = program.parameters
    batches = [np.ones((128, 1024), np.float32)] * 64
    ran = program.profile(np.ones(shape.shape, shape.dtype), infeed=batches)
    assert ran["kernels"][0]["wall_seconds_per_step"] > 0
    for profile in (ran, program.overlap(batches).profile()):
        assert profile["totals"]["steps"] >= 64
        assert profile["summary"]["verdict"] in ("host", "transfer")
        assert "infeed" in kinds(profile)


def test_a_function_shows_its_scopes_and_its_source_line():
    x, w = jnp.ones((64, 256)), jnp.ones((256, 256))
    profile = systola.jit(layer).profile(x, w)
    (kernel,) = profile["kernels"]
    assert kernel["name"] == "block/dense/dot_general"
    assert kernel["wall_seconds_per_step"] > 0
    assert profile["sources"][kernel["sources"][0]]["text"] == "return jnp.tanh(x @ w)"
    shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype) for a in (x, w)]
    for estimated in (systola.jit(layer).profile(*shapes), systola.estimate(layer, x, w).profile()):
        assert "wall_seconds" not in estimated["totals"]
        assert estimated["totals"]["device_seconds"] == profile["totals"]["device_seconds"]


def test_numpy_arguments_cross_pcie_until_they_are_put_on_the_device():
    x, w = np.ones((8, 1024), np.float32), np.ones((1024, 1024), np.float32)
    function = systola.jit(layer)
    assert "pcie" in kinds(function.profile(x, w))
    assert "pcie" not in kinds(function.profile(x, jax.device_put(w)))
    program = function.compile(x, w)
    assert "pcie" in kinds(program.profile(x, w))
    assert "pcie" not in kinds(program.profile(x, systola.device_put(w)))


def test_a_sharded_function_has_a_pod():
    mesh = jax.make_mesh((4,), ("data",), (jax.sharding.AxisType.Auto,))
    x = jax.device_put(jnp.ones((512, 256)), jax.NamedSharding(mesh, jax.P("data")))
    profile = systola.jit(lambda x: x.T @ x).profile(x)
    assert profile["pod"]["devices"] == 4
    assert profile["pod"]["bytes_per_step"] > 0


def test_saves_and_shows_itself(tmp_path):
    profile = systola.load(EXAMPLES / "mlp.hlo").profile()
    profile.save(tmp_path / "report.html")
    profile.save(tmp_path / "report.json")
    profile.save_trace(tmp_path / "trace.json")
    profile.save_tables(tmp_path / "tables")
    assert json.loads((tmp_path / "report.json").read_text()) == dict(profile)
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    with open(tmp_path / "tables" / "kernels.csv") as table:
        assert [row["name"] for row in csv.DictReader(table)] == ["product1", "product2"]
    frame = re.fullmatch(r'<iframe ([^<>]*) srcdoc="([^"<>]*)"></iframe>', profile._repr_html_())
    assert 'sandbox="allow-scripts allow-downloads"' in frame[1]
    assert html.unescape(frame[2]) == (tmp_path / "report.html").read_text()
    with pytest.raises(systola.Error, match="cannot write"):
        profile.save(tmp_path / "absent" / "report.html")
    with pytest.raises(systola.Error, match="neither a page nor JSON"):
        profile.save(tmp_path / "report.pdf")


def test_a_report_can_still_be_copied():
    report = systola.load(EXAMPLES / "mlp.hlo").estimate()
    for twin in (pickle.loads(pickle.dumps(report)), copy.deepcopy(report)):
        assert dict(twin) == dict(report)
        with pytest.raises(systola.Error, match="profile the original"):
            twin.profile()


def pcie_remark(profile):
    return next(check["remark"] for check in profile["checks"] if check["kind"] == "pcie")


def test_results_cross_pcie_for_a_caller_that_works_on_the_host():
    x = np.ones(1024, np.float32)
    outer = systola.jit(lambda x: x[:, None] * x)
    (found,) = [each for each in outer.profile(x)["diagnoses"] if each["kind"] == "pcie"]
    assert "gives back 4.0 MiB" in found["evidence"]
    assert "--" not in found["remedy"]
    assert "4.0 MiB of results are not counted" in pcie_remark(outer.profile(jax.device_put(x)))
    for unknown in (outer.report.profile(), outer.profile(jax.ShapeDtypeStruct(x.shape, x.dtype))):
        assert pcie_remark(unknown).startswith("Not checked")
