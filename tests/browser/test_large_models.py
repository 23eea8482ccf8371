"""The page with an exported model: suggestions, source lines, modules and a profile's colours."""

import onnx_graphs
import pytest
from browsing import drop, open_tab
from playwright.sync_api import expect
from test_pytorch_metadata import TRACE, positions


@pytest.fixture
def layered(tmp_path):
    """Twenty layers of four nodes each."""
    nodes, last = [], "x"
    for layer in range(20):
        for step, op in enumerate(["MatMul({0}, {0})", "Softmax({0})", "Tanh({0})", "Exp({0})"]):
            name = f"v{layer}_{step}"
            nodes.append(f'["/layers.{layer}/{name}"] {name} = {op.format(last)}')
            last = name
    graph = onnx_graphs.model(f"(float[32, 32] x) => ({last}) {{ {' '.join(nodes)} }}")
    (tmp_path / "layered.onnx").write_bytes(graph.SerializeToString())
    return tmp_path / "layered.onnx"


def test_a_button_assumes_the_suggestion(page, tmp_path):
    (tmp_path / "net.onnx").write_bytes(positions(stack_trace=TRACE).SerializeToString())
    drop(page, tmp_path / "net.onnx")
    expect(page.locator("#diagnostics")).to_contain_text("nets/embed.py:2 places = self.table")
    page.get_by_role("button", name="Assume these").click()
    expect(page.locator("#status")).to_have_text("No errors")
    expect(page.locator("#assume")).to_have_value("seq <= 16")
    expect(page.locator("#suggestion")).to_be_hidden()


def test_no_old_verdict_stands_while_a_new_file_is_checked(page, layered):
    held = []
    page.route("**/v1/infer", lambda route: held.append(route))
    page.set_input_files("#picker", [layered])
    expect(page.locator("#status")).to_have_text("Checking…")
    expect(page.locator("#canvas .node")).to_have_count(0)


def test_modules_are_folded_and_open_on_demand(page, layered):
    drop(page, layered)
    expect(page.locator("#canvas .group")).to_have_count(20)
    page.locator("#canvas .group").first.click()
    expect(page.locator("#canvas .group")).to_have_count(19)
    page.fill("#find", "v7_2")
    expect(page.locator("#canvas .selected .subtitle")).to_have_text("v7_2")
    page.uncheck("#modules")
    expect(page.locator("#canvas .node")).to_have_count(82)


def test_a_profile_colours_the_graph(page, layered):
    drop(page, layered)
    open_tab(page, "Run")
    page.click("#start")
    expect(page.locator("#run-report")).to_contain_text("Profile by module")
    open_tab(page, "Graph")
    expect(page.locator("#canvas .group.heat-4").first).to_be_attached()
