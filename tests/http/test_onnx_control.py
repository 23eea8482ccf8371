"""ONNX's branches, loops, sequences and functions, and operands that only the run knows."""

import numpy as np
import pytest
from onnx_graphs import floats, ints, model, post_infer, post_run, run, shapes
from tensors import assert_close

GRID = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_branch_that_shapes_rule_out_is_not_inferred(client):
    graph = model(
        """(float[n, 3] x) => (y) {
            width = Shape<start = 1>(x)
            narrow = Equal(width, one)
            y = If(narrow) <then_branch = a () => (t) { t = Squeeze(x, one) },
                            else_branch = b () => (t) { t = Identity(x) }>
        }""",
        one=ints(1),
    )
    assert shapes(post_infer(client, graph).ok())["y"] == ["n", 3]


@pytest.mark.parametrize("width, wanted", [(1, floats(-3)), (3, floats([0, -1, -2], [-3, -4, -5]))])
def test_branches_may_differ_in_rank_and_share_names(client, width, wanted):
    graph = model(
        """(float[2, m] x) => (z) {
            width = Shape<start = 1>(x)
            narrow = Equal(width, one)
            y = If(narrow) <then_branch = a () => (t) { t = Squeeze(x, one) },
                            else_branch = b () => (t) { t = Identity(x) }>
            t = Neg(y)
            z = Slice(t, minus_width, end, last)
            minus_width = Neg(width)
        }""",
        one=ints(1),
        end=ints(99),
        last=ints(-1),
    )
    names = [x["name"] for x in post_infer(client, graph).ok()["functions"]["main"]["bindings"]]
    assert len(set(names)) == len(names)
    assert_close(run(client, graph, x=GRID[:, :width]), wanted)


def test_a_loop_grows_what_it_carries_and_stops_itself(client):
    graph = model(
        """(float[1] x, bool go) => (last, sums) {
            last, sums = Loop("", go, x) <body = b (i, c, v) => (again, longer, sum) {
                longer = Concat<axis = 0>(v, v)
                sum = ReduceSum<keepdims = 0>(longer)
                again = Less(sum, ten)
            }>
        }""",
        ten=np.float32(10),
    )
    assert_close(
        run(client, graph, x=floats(3), go=np.array(True)), (floats(3, 3, 3, 3), floats(6, 12))
    )
    assert_close(run(client, graph, x=floats(3), go=np.array(False)), (floats(3), floats()))


def test_a_counted_loop_collects_a_known_shape(client):
    graph = model("""(float[n, 3] x) => (rows) {
        count = Shape<end = 1>(x)
        rows = Loop(count, "") <body = b (i, c) => (c, row) { row = Gather(x, i) }>
    }""")
    assert shapes(post_infer(client, graph).ok())["rows"] == ["n", 3]
    assert_close(run(client, graph, x=GRID), GRID)


def test_a_loop_fills_a_sequence(client):
    graph = model("""(float[n, 3] x) => (y, length) {
        count = Shape<end = 1>(x)
        empty = SequenceEmpty()
        rows = Loop(count, "", empty) <body = b (i, c, old) => (c, new) {
            row = Gather(x, i)
            zero = Constant<value_int = 0>()
            new = SequenceInsert(old, row, zero)
        }>
        y = ConcatFromSequence<axis = 1, new_axis = 1>(rows)
        length = SequenceLength(rows)
    }""")
    assert_close(run(client, graph, x=GRID), (floats([3, 0], [4, 1], [5, 2]), np.int64(2)))


def test_a_position_outside_a_sequence_is_an_error(client):
    graph = model("(float[2, 3] x, int64 i) => (y) { s = SplitToSequence(x) y = SequenceAt(s, i) }")
    assert shapes(post_infer(client, graph).ok())["y"] == [1, 3]
    assert_close(run(client, graph, x=GRID, i=np.int64(-1)), floats([3, 4, 5]))
    error = post_run(client, graph, {"x": GRID, "i": np.int64(2)}).error(422, "index-out-of-range")
    assert error["binding"] == "y"


@pytest.mark.parametrize("given, wanted", [(None, floats(7)), (floats(1, 2), floats(1, 2))])
def test_an_optional_input(client, given, wanted):
    graph = model(
        """(optional(float[n]) x) => (y) {
            present = OptionalHasElement(x)
            y = If(present) <then_branch = a () => (t) { t = OptionalGetElement(x) },
                             else_branch = b () => (e) { e = Identity(fallback) }>
        }""",
        fallback=floats(7),
    )
    assert_close(run(client, graph, x=given), wanted)


def test_a_scan_honours_axes_and_directions(client):
    graph = model("""(float[2] start, float[2, n] x) => (total, partial) {
        total, partial = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1],
            scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
            body = b (sum, column) => (next, next) { next = Add(sum, column) }>
    }""")
    assert shapes(post_infer(client, graph).ok())["partial"] == [2, "n"]
    wanted = floats(3, 12), floats([3, 3, 2], [12, 9, 5])
    assert_close(run(client, graph, start=floats(0, 0), x=GRID), wanted)


def test_a_scan_of_opset_8_honours_lengths(client):
    text = """(int64[2] lengths, float[2] start, float[2, 3] x) => (total, partial) {
        total, partial = Scan(lengths, start, x) <num_scan_inputs = 1,
            body = b (sum, item) => (next, next) { next = Add(sum, item) }>
    }"""
    got = run(client, model(text, 8), lengths=ints(3, 2), start=floats(0, 0), x=GRID)
    assert_close(got, (floats(3, 7), floats([0, 1, 3], [3, 7, 0])))


def test_functions_pass_attributes_and_omitted_inputs(client):
    graph = model(
        """(float[2] x) => (y, z) {
            y = local.Outer<slope = 0.5>(x)
            z = local.Outer(x, high)
        }
        <domain: "local", opset_import: ["": 18]>
        Outer <slope: float = 0.25> (a, top) => (c) {
            b = local.Inner<alpha: float = @slope>(a)
            c = Clip(b, "", top)
        }
        <domain: "local", opset_import: ["": 18]>
        Inner <alpha> (a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }""",
        high=np.float32(1),
    )
    assert_close(run(client, graph, x=floats(-4, 3)), (floats(-2, 3), floats(-1, 1)))


def test_a_postponed_node_keeps_its_rank_for_those_after_it(client):
    graph = model("(float[n, 3] x, int64[1] axes) => (z) { y = Unsqueeze(x, axes) z = Shape(y) }")
    assert shapes(post_infer(client, graph).ok())["z"] == [3]
    assert_close(run(client, graph, x=GRID, axes=ints(-2)), ints(2, 1, 3))
    post_run(client, graph, {"x": GRID, "axes": ints(3)}).error(422, "axis-out-of-range")


@pytest.mark.parametrize("target", [(-1, -1), (4, -1), (-2, -3), (2, 2)])
def test_a_wrong_target_shape_at_run_time(client, target):
    graph = model("(float[n, 3] x, int64[2] shape) => (y) { y = Reshape(x, shape) }")
    assert (
        post_run(client, graph, {"x": GRID, "shape": ints(*target)}).error(422)["op"] == "Reshape"
    )


def test_a_size_computed_in_floats_leaves_the_other_extents_known(client):
    graph = model(
        """(float[n, 1, w] x) => (y) {
            leading = Shape<end = 2>(x)
            width = Shape<start = 2>(x)
            real = Cast<to = 1>(width)
            scaled = Mul(real, factor)
            wider = Cast<to = 7>(scaled)
            sizes = Concat<axis = 0>(leading, wider)
            y = Resize<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">(
                x, "", "", sizes)
        }""",
        factor=np.float32(1.5),
    )
    assert shapes(post_infer(client, graph).ok())["y"][:2] == ["n", 1]
    assert_close(run(client, graph, x=floats([[1, 2]])), floats([[1, 1, 2]]))
