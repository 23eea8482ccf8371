"""The options of the attention operators, against NumPy. tests/peers has ONNX Runtime's word."""

import numpy as np
import pytest
from onnx_graphs import floats, ints, model, post_run, run_all
from tensors import assert_close

numbers = np.random.default_rng(0)
WIDTH = 4


def noise(*shape):
    return numbers.standard_normal(shape, np.float32)


def int32(*items):
    return np.array(items, np.int32)


def graph_of(op_type, inputs, outputs=1, opset=23, **attributes):
    """One node, whose inputs are constants; None is left out."""
    given = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
    names = ", ".join(f"x{i}" if x is not None else "" for i, x in enumerate(inputs))
    results = ", ".join(f"y{i}" for i in range(outputs))
    listed = ", ".join(f"{name} = {x}" for name, x in attributes.items())
    return model(
        f"() => ({results}) {{ {results} = {op_type}<{listed}>({names}) }}", opset, **given
    )


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def scores_of(query, key):
    return query @ key.swapaxes(-1, -2) / np.float32(WIDTH**0.5)


def attend(query, key, value, visible=True):
    return softmax(np.where(visible, scores_of(query, key), np.float32(-np.inf))) @ value


def rotated(x, cosines, sines):
    pairs = cosines.shape[-1]
    first, second, rest = np.split(x, [pairs, 2 * pairs], -1)
    halves = [first * cosines - second * sines, first * sines + second * cosines]
    return np.concatenate([*halves, rest], -1)


@pytest.mark.parametrize("opset", [23, 24, 25])
@pytest.mark.parametrize("mode", range(4))
def test_the_cap_comes_before_the_mask(client, opset, mode):
    query, key, value = noise(3, 1, 1, 3, WIDTH)
    mask = np.triu(np.full((3, 3), -1e4, np.float32), 1)
    product = scores_of(query, key)
    capped = 2 * np.tanh(product / 2)
    stages = [product, capped, capped + mask, softmax(capped + mask)]
    how = {"softcap": 2.0, "qk_matmul_output_mode": mode}
    got = run_all(client, graph_of("Attention", [query, key, value, mask], 4, opset, **how), {})
    assert_close(got[0], stages[3] @ value)
    assert_close(got[3], stages[mode])


# ---- MultiHeadAttention and RotaryEmbedding ----


def multi_head(client, inputs, outputs=1, **attributes):
    op_type = "com.microsoft.MultiHeadAttention"
    return run_all(client, graph_of(op_type, inputs, outputs, num_heads=1, **attributes), {})


def test_a_one_way_mask_starts_at_the_first_key(client):
    query, (key, value) = noise(1, 3, WIDTH), noise(2, 1, 5, WIDTH)
    (got,) = multi_head(client, [query, key, value], unidirectional=1)
    assert_close(got, attend(query, key, value, np.arange(5) < ints([1], [2], [5])))


def test_a_mask_with_offsets_counts_by_its_lengths(client):
    query, key, value = noise(3, 2, 3, WIDTH)
    mask = int32(3, 1, 0, 3, 6, 0, 3, 6)
    got = multi_head(client, [query, key, value, None, mask], 4)
    assert_close(got[0], attend(query, key, value, np.arange(3) < mask[:2, None, None]))
    assert_close(got[3][0], scores_of(query, key)[:1])


def test_a_fixed_cache_follows_the_beams(client):
    (query, key, value), caches = noise(3, 2, 1, WIDTH), noise(2, 2, 1, 4, WIDTH)
    beams = int32([[1, 0, 0, 0], [1, 1, 0, 0]])
    inputs = [query, key, value, None, None, None, *caches, np.int32(2), beams]
    got = multi_head(client, inputs, 3)
    pasts = caches[:, beams[0, :, :2], 0, [0, 1]]
    assert_close(got[0], attend(query, *np.concatenate([pasts, [key, value]], 2)))
    caches[0, :, :, 2] = key
    assert_close(got[1], caches[0])


@pytest.mark.parametrize("columns", [2, 4])
def test_rotating_part_of_a_head(client, columns):
    x, tables, positions = noise(1, 3, 8), noise(2, 6, columns), ints([4, 0, 2])
    how = {"num_heads": 1, "rotary_embedding_dim": 4}
    graph = graph_of("com.microsoft.RotaryEmbedding", [x, positions, *tables], **how)
    assert_close(run_all(client, graph, {})[0], rotated(x, *tables.reshape(2, -1, 2)[:, positions]))


# ---- GroupQueryAttention ----


def grouped_graph(operands, caches, length, more=(), outputs=3, **attributes):
    inputs = [*operands, *caches, int32(length - 1), np.int32(length), *more]
    heads = {"num_heads": 1, "kv_num_heads": 1}
    return graph_of("com.microsoft.GroupQueryAttention", inputs, outputs, **heads, **attributes)


def grouped(client, *args, **attributes):
    return run_all(client, grouped_graph(*args, **attributes), {})


NO_CACHES = [None, None]
CAUSAL = np.tri(3, dtype=bool)


def test_without_causal_every_key_is_seen(client):
    operands = noise(3, 1, 3, WIDTH)
    assert_close(grouped(client, operands, NO_CACHES, 3, causal=0)[0], attend(*operands))


def test_a_first_prompt_counts_on_from_its_first_position(client):
    operands, tables = noise(3, 1, 3, WIDTH), noise(2, 9, 2)
    got = grouped(client, operands, NO_CACHES, 3, [*tables, ints([4, 0, 0])], do_rotary=1)
    assert_close(got[0], attend(*rotated(operands[:2], *tables[:, 4:7]), operands[2], CAUSAL))


def test_a_later_chunk_takes_each_position(client):
    operands, tables, positions = noise(3, 1, 2, WIDTH), noise(2, 9, 2), ints([7, 1])
    got = grouped(client, operands, noise(2, 1, 1, 1, WIDTH), 3, [*tables, positions], do_rotary=1)
    assert_close(got[1][:, 0, 1:], rotated(operands[1], *tables[:, positions]))


@pytest.mark.parametrize("shown", [1, 2])
def test_the_scores_are_zero_for_hidden_keys(client, shown):
    operands = noise(3, 1, 3, WIDTH)
    scores = scores_of(*operands[:2])
    want = scores * CAUSAL if shown == 1 else softmax(np.where(CAUSAL, scores, -np.inf))
    assert_close(grouped(client, operands, NO_CACHES, 3, outputs=4, qk_output=shown)[3][0], want)


@pytest.mark.parametrize(("sinks", "score"), [(None, 0), (floats(1.5), 1.5)])
def test_a_sink_takes_a_share_of_the_weight(client, sinks, score):
    query, key, value = operands = noise(3, 1, 1, WIDTH)
    got = grouped(client, operands, NO_CACHES, 1, [*[None] * 4, sinks], smooth_softmax=1)
    assert_close(got[0], value / (1 + np.exp(score - scores_of(query, key))))


def test_heads_are_normalized(client):
    operands, weights = noise(3, 1, 3, WIDTH), noise(2, WIDTH)
    how = {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 2.0}
    got = grouped(client, operands, NO_CACHES, 3, [*[None] * 7, *weights], **how)
    query, key = (
        x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight
        for x, weight, epsilon in zip(operands, weights, [0.5, 2.0])
    )
    assert_close(got[0], attend(query, key, operands[2], CAUSAL))


@pytest.mark.parametrize(("slides", "capacity"), [(0, 14), (1, 3), (1, 5)])
def test_a_cache_fed_in_padded_chunks_gives_what_one_pass_does(client, slides, capacity):
    operands, caches = noise(3, 1, 11, WIDTH), np.full((2, 1, 1, capacity, WIDTH), np.nan, "f")
    want = attend(*operands, np.tri(11, dtype=bool) & ~np.tri(11, k=-3, dtype=bool))
    how = {"local_window_size": 3, "sliding_window_cache": slides}
    for start, end in [(0, 2), (2, 3), (3, 7), (7, 8), (8, 11)]:
        chunk = np.full((3, 1, 4, WIDTH), np.nan, np.float32)
        chunk[:, :, : end - start] = operands[:, :, start:end]
        got, *caches = grouped(client, chunk, caches, end, [*[None] * 9, int32(end - start)], **how)
        assert_close(got[:, : end - start], want[:, start:end])
        assert caches[0].shape == (1, 1, capacity, WIDTH)


def test_a_layer_may_use_the_cache_of_another(client):
    query, caches = noise(1, 1, WIDTH), noise(2, 1, 1, 3, WIDTH)
    got = grouped(client, [query, *noise(2, 1, 0, WIDTH)], caches, 3)
    assert_close(got[0], attend(query, *caches[:, 0]))


@pytest.mark.parametrize(
    ("length", "attributes", "phrase"),
    [
        (2, {"k_quant_type": '"PER_TENSOR"'}, "quantized cache"),
        (2, {"causal": 0, "local_window_size": 2}, "needs `causal`"),
        (2, {"sliding_window_cache": 1}, "`local_window_size` is required"),
        (2, {"sliding_window_cache": 1, "local_window_size": 2}, "cannot hold the window"),
        (5, {}, "total length"),
    ],
)
def test_grouped_attention_that_cannot_be_done_is_refused(client, length, attributes, phrase):
    graph = grouped_graph(noise(3, 1, 1, WIDTH), noise(2, 1, 1, 1, WIDTH), length, **attributes)
    assert phrase in post_run(client, graph, {}).error(422)["message"]
