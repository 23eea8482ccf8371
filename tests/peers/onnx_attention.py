"""The attention operators against ONNX Runtime, with their options in random combinations."""

import itertools

import numpy as np
import pytest
from onnx_graphs import ints
from onnx_nodes import assert_agrees, int32, microsoft, node, noise, pick, quantized, whole


def maybe(x):
    return pick([None, x])


def some_of(**attributes):
    return {name: x for name, x in attributes.items() if pick([True, False])}


def plain_cases():
    x, mask = noise(2, 3, 8), int32([1, 1, 1], [1, 1, 0])
    projection = [x, noise(8, 24), noise(24)]
    for given in [None, mask, int32(3, 2)]:
        yield microsoft("Attention", [*projection, given], num_heads=2)
    past = noise(2, 2, 2, 4, 4)
    yield microsoft("Attention", [*projection, None, past], 2, num_heads=2, unidirectional=1)
    a, b = quantized(np.uint8, (2, 3, 8)), quantized(np.int8, (8, 24))
    inputs = [a[0], b[0], noise(24), a[1], b[1], mask, a[2], b[2]]
    yield microsoft("QAttention", inputs, num_heads=2)
    operands = [x, noise(2, 3, 8), noise(2, 3, 8)]
    inputs = [*operands, noise(24), mask, noise(1, 2, 3, 3)]
    yield microsoft("MultiHeadAttention", inputs, num_heads=2, scale=0.3)
    inputs = [*operands, None, None, None, *past]
    yield microsoft("MultiHeadAttention", inputs, 3, num_heads=2, unidirectional=1)
    angles = [noise(9, 2), noise(9, 2)]
    for positions, interleaved in [(ints(2), 0), (ints([0, 1, 2], [4, 5, 8]), 1)]:
        yield microsoft("RotaryEmbedding", [x, positions, *angles], interleaved=interleaved)


def padding_mask(queries, keys):
    lengths = int32(keys, pick([1, keys]))
    packed = np.concatenate([lengths, int32(0, queries, 2 * queries, 0, keys, 2 * keys)])
    flags = [whole(np.int32, 0, 2, 2, keys), whole(np.int32, 0, 2, 2, queries, keys)]
    for mask in flags:
        mask[..., 0] = 1  # under a penalty of 10000, float32 keeps too few digits to compare
    return pick([None, lengths, packed, *flags])


def packed_attention():
    past, widths = pick([(0, [8, 8, 4]), (2, [8, 8, 8])])
    mask = pick([padding_mask(3, 3 + past), int32(3 + past, 2, 0, 0)])
    inputs = [noise(2, 3, 5), noise(5, sum(widths)), noise(sum(widths)), mask]
    inputs += [noise(2, 2, 2, past, 4), None] if past else [None, maybe(noise(1, 2, 3, 3))]
    how = some_of(unidirectional=1, scale=0.3, mask_filter_value=-2.0, rotary_embedding_dim=32)
    outputs = 2 if past else 1
    return microsoft("Attention", inputs, outputs, num_heads=2, qkv_hidden_sizes=widths, **how)


def multi_head_attention():
    queries, keys, past = pick([1, 3]), pick([1, 3, 5]), pick([0, 2])
    inputs = [noise(2, queries, 8), noise(2, keys, 8), noise(2, keys, 8), maybe(noise(24))]
    inputs += [padding_mask(queries, past + keys), maybe(noise(2, 1, queries, past + keys))]
    inputs += [noise(2, 2, past, 4), noise(2, 2, past, 4)] if past else []
    how = some_of(unidirectional=1, scale=0.3, mask_filter_value=-2.0)
    outputs = 3 if "unidirectional" in how else pick([3, 4])
    return microsoft("MultiHeadAttention", inputs, outputs, num_heads=2, **how)


def fixed_cache():
    beams = maybe(whole(np.int32, 0, 2, 2, 2, 6))
    new = pick([1, 2]) if beams is None else 1
    inputs = [*noise(3, 4, new, 8), None, None, None, *noise(2, 4, 2, 6, 4), np.int32(3), beams]
    return microsoft("MultiHeadAttention", inputs, 3, num_heads=2)


def rotary_embedding():
    x = pick([noise(2, 3, 16), noise(2, 2, 3, 8)])
    turned, columns = pick([(0, 4), (8, 4), (4, 2), (4, 4)])
    positions = pick([ints(2), whole(np.int64, 0, 9, 2, 3)])
    how = some_of(interleaved=1, scale=2.0, is_packed_batching=1)
    inputs = [x, positions, *noise(2, 9, columns)]
    return microsoft("RotaryEmbedding", inputs, num_heads=2, rotary_embedding_dim=turned, **how)


def standard_attention():
    past, how = pick([0, 2]), some_of(is_causal=1, softcap=1.5, scale=0.4)
    inputs = [noise(2, 4, 3, 4), noise(2, 2, 3, 4), noise(2, 2, 3, 6)]
    inputs += [pick([None, noise(3, past + 3), noise(2, 1, 3, past + 3) > -1])]
    inputs += [noise(2, 2, past, 4), noise(2, 2, past, 6)] if past else []
    how["qk_matmul_output_mode"] = pick([0, 1, 3])
    outputs = [0, 1, 2] if past else [0]
    return node("Attention", inputs, outputs + pick([[], [3]]), pick([23, 24]), **how)


def grouped_inputs(new, rows, lengths, total):
    """Those up to the head sinks, and the attributes that go with them."""
    batch = len(lengths)
    operands = [noise(batch, new, 64), noise(batch, new, 32), noise(batch, new, 32)]
    inputs = pick([operands, [np.concatenate(operands, 2), None, None]])
    inputs += [*noise(2, batch, 2, rows, 16), int32(*lengths) - 1, np.int32(total)]
    inputs += [*noise(2, 20, 8), maybe(whole(np.int64, 0, 9, batch, new))]
    inputs += [maybe(noise(pick([1, batch]), pick([1, 4]), new, total)), maybe(noise(4))]
    how = some_of(do_rotary=1, rotary_interleaved=1, softcap=2.0, scale=0.2, smooth_softmax=1)
    return inputs, how | {"num_heads": 4, "kv_num_heads": 2}


def grouped_attention():
    prompt, token, chunk = (3, [3, pick([1, 3])]), (1, [5, pick([2, 5])]), (3, [7])
    new, lengths = pick([prompt, token, chunk])
    total = lengths[0]
    inputs, how = grouped_inputs(new, pick([total - new, 9]), lengths, total)
    how |= pick([{}, {"causal": 0}, {"local_window_size": 2}])
    how["qk_output"] = pick([0, 1, 2])
    return microsoft("GroupQueryAttention", inputs, 4 if how["qk_output"] else 3, **how)


def shared_cache():
    inputs = [noise(1, 2, 64), *noise(2, 1, 0, 32), *noise(2, 1, 2, 5, 16), int32(4), np.int32(5)]
    how = {"num_heads": 4, "kv_num_heads": 2} | some_of(do_rotary=1, local_window_size=2)
    return microsoft("GroupQueryAttention", [*inputs, *noise(2, 9, 8)], 3, **how)


CASES = list(plain_cases())
for make in [packed_attention, multi_head_attention, rotary_embedding, standard_attention]:
    CASES += [make() for _ in range(40)]
CASES += [grouped_attention() for _ in range(100)]
CASES += [make() for make in [fixed_cache, shared_cache] for _ in range(8)]


@pytest.mark.parametrize("case", CASES, ids=[f"{x[0]}-{i}" for i, x in enumerate(CASES)])
def test_node(client, case):
    assert_agrees(client, case)


def resident_rows(length, capacity, window):
    while length > capacity:
        length -= capacity - window + 1
    return length


@pytest.mark.parametrize(
    ("capacity", "new", "past"), list(itertools.product([3, 5], [1, 2, 7], [0, 2, 5, 9]))
)
def test_sliding_cache(client, capacity, new, past):
    lengths = [past + new] + ([pick([1, past + new])] if new == 1 else [])
    inputs, how = grouped_inputs(new, capacity, lengths, past + new)
    how |= {"sliding_window_cache": 1, "local_window_size": 3}
    rows = np.array([np.arange(capacity) < resident_rows(x, capacity, 3) for x in lengths])
    resident = np.broadcast_to(rows[:, None], (len(lengths), 2, capacity))
    case = microsoft("GroupQueryAttention", inputs, 3, **how)
    assert_agrees(client, case, [..., resident, resident])


@pytest.mark.parametrize("slides", [0, 1] * 8)
def test_padded_chunks(client, slides):
    valid, capacity = np.array([pick([0, 1, 3]), pick([2, 3])]), 4 if slides else 9
    lengths = valid + [pick([1, 5]), pick([0, 4])]
    inputs, how = grouped_inputs(3, capacity, lengths, 9)
    how |= {"sliding_window_cache": slides, "local_window_size": 3}
    rows = np.array([np.arange(capacity) < resident_rows(x, capacity, 3) for x in lengths])
    resident = np.broadcast_to(rows[:, None], (2, 2, capacity))
    case = microsoft("GroupQueryAttention", [*inputs, *[None] * 4, int32(*valid)], 3, **how)
    assert_agrees(client, case, [np.arange(3) < valid[:, None], resident, resident])
