"""The page, used as a person would use it, in Chromium."""

import json

import numpy as np
import onnx
import onnx_graphs
from browsing import drop, line, open_tab, write
from playwright.sync_api import expect
from samples import FIRST_REQUEST
from shell import paste

CHAIN = """fn main(x: float32[n, 4]) {
  a = exp(x)
  b = sum(a, axis=1)
  return b
}"""


def test_shapes_and_errors_follow_typing(page):
    write(page, CHAIN)
    expect(line(page, 3).locator(".hint")).to_have_text("float32[n]")
    expect(page.locator("#canvas .label")).to_have_text(["f32[n, 4]"] * 2 + ["f32[n]"] * 2)

    write(page, CHAIN.replace("exp(x)", "exp(xx)"))
    expect(page.locator("#status")).to_have_text("1 error")
    expect(line(page, 2).locator(".fault")).to_have_text("xx")
    expect(page.locator("#canvas .node.error .subtitle")).to_have_text("a")

    page.click("#diagnostics button")
    page.keyboard.press("Delete")
    expect(page.locator("#status")).to_have_text("No errors")
    page.reload()
    expect(page.locator("#source textarea")).to_have_value(CHAIN)


def test_text_that_is_cut_short_anywhere_does_not_break_the_outline(page):
    outlined = page.evaluate("""async () => {
      const { outlineProgram, linesInJson } = await import("./web/outline.js");
      const { draw } = await import("./web/drawing.js");
      const { EXAMPLES } = await import("./web/examples.js");
      let count = 0;
      for (const { text } of EXAMPLES) {
        for (let end = 0; end < text.length; end += 3) {
          linesInJson(text.slice(0, end));
          for (const nodes of outlineProgram(text.slice(0, end)).values()) {
            count += Number.isFinite(draw(nodes).width) ? 1 : NaN;
          }
        }
      }
      return count;
    }""")
    assert outlined > 300


def test_every_example_shows_what_its_title_says(page):
    shown = {
        "Attention, with symbolic shapes": ("#canvas", "3 × f32[batch, seq, 4, 16]"),
        "A small convolutional network": ("#run-report", "float32[8, 10]"),
        "A shape error": ("#diagnostics", "looks transposed"),
        "A counterexample": ("#assumptions", "seq = 513"),
        "The first NaN": ("#run-report", "The first NaN is in p"),
        "A loop, a branch and a call": ("#canvas", "if · @halve"),
        "A module in JSON": ("#legalized .layer", "fn main(x: float32[n, 2, 3])"),
    }
    assert page.locator("#examples option").all_text_contents()[1:] == list(shown)
    for title, (where, text) in shown.items():
        page.select_option("#examples", label=title)
        expect(page.locator(where)).to_contain_text(text)
    expect(line(page, 4).locator(".hint")).to_have_text("float32[n, 6]")


def test_a_requirement_can_be_assumed(page):
    write(page, "fn main(x: float32[n, k], w: float32[4, 2]) { y = matmul(x, w); return y }")
    expect(page.locator("#status")).to_have_text("1 warning")
    open_tab(page, "Assumptions")
    page.get_by_role("button", name="Assume it").click()
    expect(page.locator("#assume")).to_have_value("k == 4")
    expect(page.locator("#assumptions")).to_contain_text("Every requirement is proved")


def test_a_run_shows_exact_values_and_a_trace(page):
    write(page, "fn other(x: int64[2]) { y = add(x, 1); z = negative(y); return z }")
    open_tab(page, "Run")
    page.fill("#inputs", '{"x": [9007199254740992, 1]}')
    page.fill("#watch", "y")
    page.keyboard.press("Control+Enter")
    report = page.locator("#run-report")
    expect(report).to_contain_text("-9007199254740993, -2")
    expect(report).to_contain_text("9007199254740993, 2")
    expect(report.locator("h3:text('Trace') + table .time i")).to_have_count(2)

    page.fill("#inputs", '{"x": [1]}')
    page.keyboard.press("Enter")
    expect(report.locator("li .badge")).to_have_text("error")


def test_a_whole_request_runs_with_its_own_inputs(page):
    write(page, json.dumps(FIRST_REQUEST, indent=1))
    expect(page.locator("#canvas")).to_contain_text("f32[n, 6]")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#run-report")).to_contain_text("0.6337")


def test_a_profile_names_the_bindings_of_a_fused_kernel(page):
    write(page, "fn main(x: float32[64]) { a = exp(x); b = tanh(a); return b }")
    page.keyboard.press("Control+Enter")
    profile = page.locator("h3:text('Profile') + table tbody tr")
    expect(profile.locator(".name")).to_have_text(["a", "b"])
    expect(profile.locator(".time i")).to_have_count(1)


def test_the_keyboard_reaches_the_graph_and_the_tabs(page):
    write(page, CHAIN)
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.locator("#canvas:focus").count():
            break
    for key in ("Home", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator(".node.selected .subtitle")).to_have_text("a")
    expect(line(page, 2)).to_contain_class("current")

    page.get_by_role("tab", name="Graph").press("ArrowRight")
    expect(page.locator("#bindings")).to_contain_text("float32[n, 4]")


def test_a_loop_level_function_does_not_swallow_the_next(page):
    fill = 'fn fill(out: int8[1]) loops [{"set": "out[0]", "value": 3}]'
    write(page, f"{fill}\n{CHAIN}")
    expect(page.locator(".node")).to_have_count(4)
    page.select_option("#function", "fill")
    expect(page.locator(".node")).to_have_count(2)
    expect(page.locator(".node").last).to_contain_text("loops")


def test_an_onnx_file_runs_with_its_data_and_so_does_its_curl(page, tmp_path):
    graph = "(float[n, 2] x) => (float[n, 2] y) { y = Mul(x, w) }"
    model = onnx_graphs.model(graph, w=onnx_graphs.floats(2, 3))
    path = tmp_path / "it's; a model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.data", size_threshold=0)
    np.save(tmp_path / "x.npy", np.float32([[10, 100]]))
    drop(page, path, tmp_path / "w.data", tmp_path / "x.npy")
    expect(page.locator("#source .layer")).to_contain_text("y: float32[n, 2] = multiply(x, w)")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#run-report")).to_contain_text("20, 300")

    page.click("#curl")
    expect(page.locator("#curl-title")).to_have_text("Copied to the clipboard")
    assert "[[20, 300]]" in paste(page.evaluate("navigator.clipboard.readText()"), tmp_path)


def test_a_dropped_file_opens(page):
    files = page.evaluate_handle(
        """(text) => {
          const files = new DataTransfer();
          files.items.add(new File([text], "chain.relax"));
          return files;
        }""",
        CHAIN,
    )
    page.dispatch_event("#canvas", "drop", {"dataTransfer": files})
    expect(line(page, 3).locator(".hint")).to_have_text("float32[n]")


def test_names_stay_text(page, tmp_path):
    name = '<b id="made">`bold` & "quoted"</b>'
    model = onnx_graphs.model("(float[n, 2] x, float[m, 2] z) => (float[] y) { y = Add(x, z) }")
    model.graph.node[0].output[0] = model.graph.output[0].name = name
    model.graph.output[0].ClearField("type")
    onnx.save(model, tmp_path / "names.onnx")
    drop(page, tmp_path / "names.onnx")
    expect(page.locator("#diagnostics")).to_contain_text("line ")
    page.fill("#find", "bold")
    expect(page.locator("#details .name").first).to_have_text(name)
    for tab, where in (("Shapes", "#bindings"), ("Assumptions", "#assumptions")):
        open_tab(page, tab)
        expect(page.locator(where)).to_contain_text(name)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#run-report")).to_contain_text(name)
    expect(page.locator("#made")).to_have_count(0)


def test_a_thousand_nodes_do_not_overlap_and_can_be_found(page, tmp_path):
    blocks = "".join(
        f"a{i} = Relu(h{i}) b{i} = Tanh(h{i}) c{i} = Sum(a{i}, b{i}, h0) "
        f"h{i + 1} = Add(c{i}, h{i})\n"
        for i in range(250)
    )
    model = onnx_graphs.model(f"(float[n, 8] h0) => (float[n, 8] h250) {{ {blocks} }}")
    onnx.save(model, tmp_path / "deep.onnx")
    drop(page, tmp_path / "deep.onnx")
    expect(page.locator("#graph-count")).to_have_text("1,002 nodes")
    boxes = page.eval_on_selector_all(
        ".node rect", "all => all.map(x => x.getBoundingClientRect().toJSON())"
    )
    boxes.sort(key=lambda box: (box["top"], box["left"]))
    assert all(a["right"] < b["left"] or a["bottom"] < b["top"] for a, b in zip(boxes, boxes[1:]))
    assert max(box["right"] for box in boxes) - min(box["left"] for box in boxes) < 1000

    page.fill("#find", "b207")
    expect(page.locator(".node.selected")).to_be_in_viewport()
    expect(page.locator("#source .layer .current")).to_contain_text("b207: float32[n, 8] = tanh")


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.click("#theme")
    page.reload()
    assert brightness() > 200


def test_a_daemon_with_tokens_asks_for_one(blank_page, start_daemon, tmp_path):
    (tmp_path / "tokens").write_text("secret read-only\n")
    page = blank_page
    page.goto(start_daemon("--token-file", tmp_path / "tokens").url)
    expect(page.locator("#token-value")).to_be_focused()
    page.keyboard.type("secret\n")
    expect(page.locator("#status")).to_have_text("No errors")

    page.click("#curl")
    expect(page.locator("#curl-dialog")).to_be_visible()
    command = page.text_content("#curl-command")
    assert "secret" not in command
    assert "out: float32[batch, seq, 64]" in paste(command, tmp_path, RELAXD_TOKEN="secret")
