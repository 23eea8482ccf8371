"""Work grows no faster than the job. Limits on memory and counts stand in for a clock."""

import numpy as np
import pytest
from harness import process_status
from onnx_graphs import floats, model, post_infer, post_run, run, shapes
from tensors import assert_close, decode

MIB = 1 << 20
SIDE = 512  # floats of this side take 1 MiB


def lines(pattern, count):
    return "\n".join(pattern.format(i=i, j=i + 1) for i in range(count))


@pytest.fixture
def peak_growth(start_daemon, sanitized):
    """Gives a request's reply, and what it added to the resident peak of a new worker."""

    def measure(request, *flags):
        daemon = start_daemon("--threads", 1, *flags)
        client = daemon.client()
        client.post("/v1/infer", "fn main() { return null }").ok()
        (worker,) = daemon.workers()
        before = int(process_status(worker)["VmHWM"].split()[0])
        reply = request(client).ok()
        grown = 1024 * (int(process_status(worker)["VmHWM"].split()[0]) - before)
        # AddressSanitizer holds freed memory back.
        return reply, 0 if sanitized else grown

    return measure


def run_program(text, **options):
    return lambda client: client.post("/v1/run", {"module": text, "profile": True, **options})


# ---- Folding ----

ONES = f'full([{SIDE}, {SIDE}], 1.0, dtype="float32")'


def test_a_chain_of_constants_keeps_only_what_is_alive(peak_growth):
    body = lines("v{j} = permute_dims(add(v{i}, 1))", 300)
    reply, grown = peak_growth(run_program(f"fn main() {{ v0 = {ONES} {body} return max(v300) }}"))
    assert decode(reply["result"]) == 301
    assert reply["profile"]["kernels"] == []
    assert grown < 32 * MIB


@pytest.mark.parametrize(("limit", "most"), [(1024 * MIB, 128 * MIB), (8 * MIB, 8 * MIB)])
def test_constants_that_the_run_reads_are_folded_within_limits(peak_growth, limit, most):
    body = lines("v{j} = add(v{i}, max(multiply(add(ones, {i}), x)))", 300)
    text = f"fn main(v0: float32[], x: float32[]) {{ ones = {ONES} {body} return v300 }}"
    reply, grown = peak_growth(run_program(text, inputs=[0, 1]), "--max-tensor-bytes", limit)
    assert decode(reply["result"]) == 300 * 301 / 2
    assert 0 < reply["profile"]["weight_bytes"] < most + 4096  # scalars are always folded
    assert grown < most + 32 * MIB


def test_weights_that_are_all_converted_first_leave_the_pool_at_once(peak_growth):
    weights = {f"w{i}": np.ones(MIB // 2, "f") for i in range(40)}
    body = lines("n{i} = Neg(w{i})", 40) + " " + lines("v{j} = Add(v{i}, n{i})", 40)
    graph = model(f"(float[1] v0) => (float[1] y) {{ {body} y = ReduceMax(v40) }}", **weights)
    reply, grown = peak_growth(
        lambda client: client.post("/v1/run?inputs=random", graph.SerializeToString())
    )
    assert decode(reply["result"]) < -30
    assert grown < 2.6 * graph.ByteSize()  # the request, and the results once


def test_folded_values_that_are_shared_stay_right(client):
    """Views, tuples and branches hold a result, which an update must then leave alone."""
    text = """fn main(x: float32[], c: bool[]) {
        a = add(const(float32[2, 2], [1, 2, 3, 4]), 10)
        view = reshape(a, [4])
        early = multiply(view, x)
        b = scatter_elements(a, [[1, 0]], [[-1, -2]])
        d = scatter_elements(b, [[0, 1]], [[-3, -4]])
        pair = (b, negative(b))
        e = if c { return add(concat(pair), x) } else { return concat((d, d)) }
        return (early, d, e, permute_dims(negative(d)))
    }"""
    b, d = np.float32([[11, -2], [-1, 14]]), np.float32([[-3, -2], [-1, -4]])
    for c, e in ((True, np.concatenate([b, -b]) + 1), (False, np.concatenate([d, d]))):
        reply = client.post("/v1/run", {"module": text, "inputs": [1, c]}).ok()
        assert_close(decode(reply["result"]), (floats(11, 12, 13, 14), d, e, -d.T))


def test_a_query_for_a_constant_leaves_the_weights_before_an_input_alone(peak_growth):
    """MatMulInteger asks whether its zero point is known."""
    graph = model(
        """(int64[1] ids) => (int32[1, 4] y) {
        table = Expand(one, size)  dense = Neg(table)  row = Gather(dense, ids)
        q, scale, zero = DynamicQuantizeLinear(row)  y = MatMulInteger(q, w, zero) }""",
        one=floats(1),
        size=np.int64([4 * MIB, 4]),
        w=np.eye(4, dtype=np.int8),
    )
    assert peak_growth(lambda client: post_infer(client, graph))[1] < 16 * MIB


def test_a_large_stored_model_is_not_in_memory_twice(peak_growth):
    weights = {f"w{i}": np.full((1024, 1024), 2.0**-10, "f") for i in range(40)}
    body = lines("v{j} = MatMul(v{i}, w{i})", len(weights))
    graph = model(f"(float[1, 1024] v0) => (float[1, 1024] v40) {{ {body} }}", **weights)
    content = graph.SerializeToString()

    def load(client):
        request = {"model": client.post("/v1/models", content).ok()["id"], "inputs": [[[1] * 1024]]}
        client.post("/v1/run", request).ok()
        return client.post("/v1/run", request)

    reply, grown = peak_growth(load)
    assert_close(decode(reply["result"]), np.ones((1, 1024)))
    assert grown < 1.75 * len(content)


# ---- Scatters ----


@pytest.mark.parametrize("constant", [False, True])
def test_a_scatter_takes_no_memory_for_the_rows_that_it_leaves(peak_growth, constant):
    rows, count = 100_000, 200
    places = {f"i{i}": np.int64([[i if i % 2 else i - rows]]) for i in range(count)}
    given = {"v0": np.zeros(rows, "f"), "one": floats(1)}
    params = "" if constant else f"float[{rows}] v0, float[1] one"
    text = f"""({params}) => (float y) {{ {lines("v{j} = ScatterND(v{i}, i{i}, one)", count)}
        y = ReduceSum<keepdims = 0>(v{count}) }}"""
    graph = model(text, **places, **(given if constant else {}))
    reply, grown = peak_growth(lambda client: post_run(client, graph, {} if constant else given))
    assert decode(reply["result"]) == count
    assert grown < 32 * MIB


# ---- Sequences ----


def test_unrolled_appends_state_each_item_a_few_times(client):
    def appends(count):
        body = lines("s{j} = SequenceInsert(s{i}, x)", count)
        return model(f"""(float[n] x) => (float[?] y, seq(float) s{count}) {{
            s0 = SequenceEmpty() {body} y = ConcatFromSequence<axis = 0>(s{count}) }}""")

    small, large = (post_infer(client, appends(count), strict=True) for count in (100, 1000))
    assert shapes(large.ok())["y"] in (["1000 * n"], ["n * 1000"])
    assert len(large.json["functions"]["main"]["return"]["fields"][1]["fields"]) == 1000
    assert len(large.body) < 10 * len(small.body)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("at_run_time", [False, True])
def test_edits_of_any_version_of_a_long_sequence(client, seed, at_run_time):
    random = np.random.default_rng(seed)
    versions, nodes = [list(range(70))], []
    numbers = {f"n{i}": np.int64(i) for i in range(400)}
    for step in range(150):
        source = step if random.random() < 0.8 else int(random.integers(step + 1))
        items = list(versions[source])
        inserts = random.random() < 0.6
        last = len(items) - (not inserts)
        place = last if random.random() < 0.7 else int(random.integers(last + 1))
        operands = f"s{source}, n{100 + step}" if inserts else f"s{source}"
        operands += "" if place == last and step % 2 else f", n{place}"
        nodes.append(f"s{step + 1} = Sequence{'Insert' if inserts else 'Erase'}({operands})")
        items[place : place + (not inserts)] = [100 + step] * inserts
        versions.append(items)
    shown = random.integers(len(versions), size=12)
    for k, i in enumerate(shown):
        nodes.append(f"y{k} = ConcatFromSequence<axis = 0, new_axis = 1>(s{i})")
    nodes.append("length = SequenceLength(s150)  item = SequenceAt(s75, n3)")
    start = "SplitToSequence<keepdims = 0>(x)"
    outputs = ", ".join(f"int64[?] y{k}" for k in range(len(shown)))
    text = f"""(int64[{"n" if at_run_time else 70}] x) => ({outputs}, int64 length, int64 item) {{
        s0 = {start} {" ".join(nodes)} }}"""
    expected = [versions[i] for i in shown] + [len(versions[150]), versions[75][3]]
    assert_close(
        run(client, model(text, **numbers), x=np.arange(70)), tuple(map(np.int64, expected))
    )


def test_a_long_sequence_can_be_watched(client):
    body = lines("s{j} = SequenceInsert(s{i}, x)", 100)
    graph = model(f"(float[1] x) => (seq(float) s100) {{ s0 = SequenceEmpty() {body} }}")
    reply = post_run(client, graph, {"x": floats(7)}, watch=["s90"]).ok()
    assert_close(decode(reply["watched"]["s90"]), (floats(7),) * 90)


def test_appends_in_a_loop_reach_the_longest_sequence(client):
    """At a cost for each item in each turn, this would pass the time limit many times over."""
    graph = model(
        """(int64 count) => (int64[?] y) {
        first = SequenceConstruct(zero)
        all = Loop(count, , first) <body = step (int64 i, bool c, seq(int64) s)
            => (bool d, seq(int64) t) {
            d = Identity(c)  last = SequenceAt(s, i)  length = SequenceLength(s)
            extra = SequenceInsert(s, zero)  fewer = SequenceErase(extra)
            next = Add(last, length)  t = SequenceInsert(fewer, next) }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all) }""",
        zero=np.int64(0),
    )
    assert_close(run(client, graph, count=np.int64(60_000)), np.cumsum(np.arange(60_001)))
    post_run(client, graph, {"count": np.int64(70_000)}).error(422, "limit-exceeded")


# ---- Replies ----

# The assertion fails if the run so much as starts.
LARGE = """impure fn main(x: int8[n]) outputs ["large", "small"] {
    started = assert_op(const(bool[], [false]), "started")
    return (zeros([n, n], dtype="float32"), x)
}"""


@pytest.fixture
def tight(start_daemon):
    return start_daemon("--max-reply-bytes", 40_000).client()


@pytest.mark.parametrize(
    ("query", "most"),
    [("", 140), ("encoding=base64", 86), ("format=safetensors", 99), ("ranks=2", 99)],
)
def test_a_reply_known_to_be_too_large_is_refused_before_the_run(tight, query, most):
    def post(size):
        return tight.post(f"/v1/run?{query}", {"module": LARGE, "inputs": {"x": [0] * size}})

    assert "--max-reply-bytes" in post(most + 1).error(422, "limit-exceeded")["message"]
    post(most).error(422, "assertion-failed")


def test_only_what_the_reply_would_hold_counts(tight):
    request = {"module": LARGE, "inputs": {"x": [0] * 1000}}
    assert "assertion-failed" in tight.post("/v1/run?format=text", request).text
    tight.put("/v1/models/m", LARGE).ok()
    inputs = [{"name": "x", "datatype": "INT8", "shape": [1000], "data": [0] * 1000}]
    for name, code in (("large", "limit-exceeded"), ("small", "assertion-failed")):
        reply = tight.post("/v2/models/m/infer", {"inputs": inputs, "outputs": [{"name": name}]})
        assert reply.json["diagnostics"][0]["code"] == code
