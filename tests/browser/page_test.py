"""Drives the profiler's page in headless Chromium. `.ci/browser` sets that up, and runs this."""

import csv
import html
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from open_pages import MOST_BYTES, WINDOW, chromium, settle, views
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
VIEWS = ["summary", "diagnoses", "timeline", "kernels", "roofline", "memory", "host", "pod"]
TRAIN = "train --model examples/tiny-gpt2.json --data LICENSE --batch 1 --sequence 8"
HOSTILE = """=1+1</script><img src=x onerror="alert(1)">'&amp;<!--"""


def systola(*arguments):
    command = [ROOT / "bazel-bin/cli/systola", *arguments, "--json"]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


@dataclass
class Profiled:
    report: dict
    profile: dict
    page: Path
    tables: Path


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    def run(*command):
        folder = tmp_path_factory.mktemp("profile")
        page, data, tables = folder / "page.html", folder / "data.json", folder / "tables"
        report = systola(*command, "--profile", page, "--profile", data, "--tables", tables)
        return Profiled(report, json.loads(data.read_text()), page, tables)

    return run


@pytest.fixture(scope="module")
def training(profiled):
    return profiled(*TRAIN.split(), "--steps", "6", "--devices", "4")


@pytest.fixture(scope="module")
def layer(profiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layer")
    (folder / "model.py").write_text("def dense(x, w):\n    y = x @ w\n    return tanh(y)\n")

    def at(name, line):
        return f'metadata={{op_name="{name}" source_file="{folder}/model.py" source_line={line}}}'

    (folder / "layer.hlo").write_text(f"""ENTRY main {{
      x = f32[512,1024] parameter(0)
      w = f32[1024,1024] parameter(1)
      v = f32[1024,128] parameter(2)
      y = f32[512,1024] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}},
          operand_precision={{highest,highest}}, {at("jit(f)/block/up/dot_general", 2)}
      z = f32[512,1024] tanh(y), {at("jit(f)/block/up/tanh", 3)}
      ROOT out = f32[512,128] dot(z, v), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}},
          {at("jit(f)/block/down/dot_general", 2)}
    }}""")
    return profiled("run", folder / "layer.hlo")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a file, offline. Any message, error, dialog or other request fails the test."""
    context = browser.new_context(viewport=WINDOW, offline=True)
    context.set_default_timeout(20_000)
    faults = []

    def visit(path):
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert faults == []


def shown(page):
    return page.locator(".view:not([hidden])")


def open_view(page, name):
    page.locator(f"#tab-{name}").click()
    settle(page)
    return shown(page)


def assert_sound(page):
    text = shown(page).inner_text()
    assert len(text) > 40
    assert [
        word for word in ("NaN", "undefined", "null", "Infinity", "[object") if word in text
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def download(page, name):
    with page.expect_download() as saved:
        shown(page).get_by_title(f"Save {name}.csv").click()
    return saved.value.path()


def rows_of(path):
    """With numbers as numbers, since JavaScript and C++ spell them differently."""

    def value(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    with open(path, newline="", encoding="utf-8") as table:
        return [{key: value(cell) for key, cell in row.items()} for row in csv.DictReader(table)]


@pytest.mark.parametrize(
    "command",
    [
        "run examples/attention.hlo",
        "run examples/infeed_loop.hlo",
        "estimate examples/data_parallel.hlo --devices 64 --slices 2",
        "overlap --host-seconds 0.2 --batch 8 --sequence 1024",
        "bench --workload decode --model examples/tiny-gpt2.json",
    ],
)
def test_every_view_draws(visit, profiled, command):
    page = visit(profiled(*command.split()).page)
    assert [assert_sound(page) or view for view in views(page)] == VIEWS


def test_a_program_with_no_kernels_draws(visit, profiled, tmp_path):
    (tmp_path / "none.hlo").write_text("ENTRY e { ROOT t = () tuple() }")
    page = visit(profiled("run", tmp_path / "none.hlo").page)
    assert [assert_sound(page) or view for view in views(page)] == VIEWS


def test_every_view_fits_a_phone_in_the_dark(visit, training):
    page = visit(training.page)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 400, "height": 800})
    page.emulate_media(color_scheme="dark")
    assert [assert_sound(page) or view for view in views(page)] == VIEWS
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Light theme").click()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_totals_are_those_of_json(visit, layer, training):
    for run, least in ((layer, 6), (training, 2)):
        cells = visit(run.page).locator("[data-total]").all()
        totals = {c.get_attribute("data-total"): float(c.get_attribute("title")) for c in cells}
        reported = {key: run.report[key] for key in totals if key in run.report}
        assert len(reported) >= least
        assert {key: totals[key] for key in reported} == reported
    time = visit(layer.page).locator("[data-total=device_seconds]")
    expect(time).to_have_text(f"{1e6 * layer.report['device_seconds']:.3g} µs")


def test_reads_from_the_verdict_down_to_the_source_line(visit, layer):
    page = visit(layer.page)
    expect(page.locator(".verdict h2")).to_contain_text(
        f"{layer.report['bound']}-bound".capitalize()
    )
    page.get_by_role("button", name="High precision").click()
    finding = page.locator(".finding[data-kind=precision]")
    expect(finding).to_be_focused()
    finding.get_by_role("button", name="block/up/dot_general").click()
    detail = shown(page).locator(".detail")
    for stage in ("DMA", "Weight load", "Stream", "Epilogue"):
        expect(detail.locator(".gauge", has_text=stage)).to_be_visible()
    expect(detail.locator(".facts")).to_contain_text("6 passes")
    expect(detail.locator(".hlo code")).to_contain_text(["dot(x, w)", "tanh(y)"])
    expect(detail.locator(".source code")).to_have_text(["y = x @ w", "return tanh(y)"])
    page.reload()
    expect(shown(page).locator(".detail .source").first).to_contain_text("model.py:2")
    page.go_back()
    expect(finding).to_be_visible()


def test_kernels_are_grouped_sorted_and_searched(visit, training):
    page = visit(training.page)
    view = open_view(page, "kernels")
    closed = view.locator("tr.group [aria-expanded=false]").first
    count = view.locator("tbody tr").count()
    closed.click()
    assert view.locator("tbody tr").count() > count

    view.get_by_role("button", name="None").click()
    kernels = training.profile["kernels"]
    first = view.locator("tr.kernel .toggle").first
    expect(first).to_have_attribute("title", kernels[0]["name"])
    view.get_by_role("button", name="Wall time").click()
    slowest = max(kernels, key=lambda kernel: kernel["wall_seconds_per_step"])
    expect(first).to_have_attribute("title", slowest["name"])

    view.get_by_role("searchbox").fill("H.1/MLP/up")
    matching = [kernel for kernel in kernels if "h.1/mlp/up" in kernel["name"]]
    assert 0 < len(matching) < len(kernels)
    expect(view.locator("tr.kernel")).to_have_count(len(matching))


def test_the_timeline_zooms_on_either_clock_and_opens_a_kernel(visit, training):
    page = visit(training.page)
    view = open_view(page, "timeline")
    canvas = view.locator("canvas")

    def span():
        settle(page)
        start, end = map(float, canvas.get_attribute("data-range").split())
        return end - start

    for clock in ("wall", "device"):
        view.get_by_role("button", name=f"{clock} time").click()
        view.get_by_role("button", name="Fit").click()
        whole = span()
        assert whole == training.profile["timelines"][clock]["end"]
        canvas.hover()
        page.mouse.wheel(0, -600)
        expect(canvas).not_to_have_attribute("data-range", f"0 {whole:.0f}")
        assert span() < whole / 2
    canvas.press("n")
    expect(view.locator(".picked .detail")).to_contain_text("Fused HLO")


def test_a_dot_of_the_roofline_opens_its_kernel(visit, layer):
    view = open_view(visit(layer.page), "roofline")
    expect(view.locator(".dot")).to_have_count(len(layer.profile["kernels"]))
    view.get_by_role("button", name="block/down").click()
    expect(view.locator(".picked .hlo")).to_contain_text("dot(z, v)")


def test_tables_are_saved_as_the_command_line_writes_them(visit, training):
    page = visit(training.page)
    tables = {
        "diagnoses": ["diagnoses"],
        "kernels": ["kernels", "scopes"],
        "memory": ["tensors"],
        "host": ["host"],
        "pod": ["links", "collectives"],
    }
    for view, names in tables.items():
        open_view(page, view)
        for name in names:
            assert rows_of(download(page, name)) == rows_of(training.tables / f"{name}.csv") != []


def test_names_stay_text(visit, profiled, tmp_path):
    quoted = json.dumps(HOSTILE)
    program = tmp_path / """=<img src=x onerror="alert(2)">'.hlo"""
    program.write_text(f"""ENTRY e {{
      x = f32[2048,2048] parameter(0)
      ROOT y = f32[2048,2048] tanh(x),
          metadata={{op_name={quoted} source_file={quoted} source_line=3}}
    }}""")
    run = profiled("run", program)
    systola("diff", run.page, run.page, "--output", tmp_path / "diff.html")
    for path in (tmp_path / "diff.html", run.page):
        page = visit(path)
        for _ in views(page):
            expect(page.locator("img")).to_have_count(0)
        expect(open_view(page, "kernels").locator("td .name")).to_have_text(HOSTILE)
    expect(page.locator("h1")).to_have_text(f"run {program.name}")
    page.locator("tr.kernel").click()
    expect(page.locator(".place")).to_have_text(f"{HOSTILE}:3")
    assert rows_of(download(page, "kernels"))[0]["name"] == f"'{HOSTILE}"
    open_view(page, "roofline").locator(".dot").hover()
    expect(page.locator("#tip strong")).to_have_text(HOSTILE)


def test_two_runs_side_by_side(visit, profiled, tmp_path):
    text = (ROOT / "examples/mlp.hlo").read_text()
    (tmp_path / "changed.hlo").write_text(text.replace("784", "128").replace("10]", "4096]"))
    runs = [profiled("run", path) for path in ("examples/mlp.hlo", tmp_path / "changed.hlo")]
    systola("diff", runs[0].page, runs[1].page, "--output", tmp_path / "diff.html")
    page = visit(tmp_path / "diff.html")
    assert [assert_sound(page) or view for view in views(page)] == ["summary", "kernels"]
    for only, name in (("Slower", "product2"), ("Faster", "product1")):
        page.get_by_role("button", name=only).click()
        expect(shown(page).locator("td .name")).to_have_text([name])


def test_works_in_a_notebooks_frame(visit, layer, tmp_path):
    source = html.escape(layer.page.read_text())
    (tmp_path / "notebook.html").write_text(
        '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><iframe width=1000 '
        f'height=700 sandbox="allow-scripts allow-downloads" srcdoc="{source}"></iframe>'
    )
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    frame.get_by_role("button", name="block/up/dot_general").click()
    expect(frame.locator(".detail .source").first).to_contain_text("y = x @ w")


def test_a_thousand_steps_make_a_small_page(visit, profiled):
    run = profiled(*TRAIN.split(), "--steps", "1000")
    assert run.profile["totals"]["steps"] == 1000
    assert run.page.stat().st_size < MOST_BYTES
    page = visit(run.page)
    assert [assert_sound(page) or view for view in views(page)] == VIEWS


def test_a_comparison_keeps_its_caveats(visit, profiled, tmp_path):
    runs = [profiled(command, "examples/infeed_loop.hlo") for command in ("estimate", "run")]
    systola("diff", runs[0].page, runs[1].page, "--output", tmp_path / "diff.html")
    view = shown(visit(tmp_path / "diff.html"))
    expect(view.locator(".warning")).to_contain_text("one whole call")
    expect(view.locator("li", has_text="cross PCIe").first).to_contain_text("if not resident")


def test_a_program_that_does_not_fit_is_told_so_first(visit, profiled, tmp_path):
    (tmp_path / "big.hlo").write_text(
        "ENTRY e { x = f32[131072,131072] parameter(0) ROOT y = f32[131072,131072] tanh(x) }"
    )
    first = visit(profiled("estimate", tmp_path / "big.hlo").page).locator(".fixes li").first
    expect(first).to_contain_text("Make it fit")
    expect(first).to_contain_text("more devices")


def test_the_check_of_a_page_fails_on_its_size_and_on_an_error_in_a_later_view(layer, tmp_path):
    text = layer.page.read_text()
    pages = {"large": text + " " * MOST_BYTES, "broken": text.replace('"roofs":', '"other":')}
    for name, contents in pages.items():
        (tmp_path / f"{name}.html").write_text(contents)
    command = [
        sys.executable,
        ROOT / "tests/browser/open_pages.py",
        layer.page,
        *tmp_path.iterdir(),
    ]
    checked = subprocess.run(command, capture_output=True, text=True, check=False)
    assert checked.returncode == 1
    assert "large.html: error: it has" in checked.stderr
    assert "broken.html: error: TypeError" in checked.stderr
    assert f"{layer.page}: error" not in checked.stderr
