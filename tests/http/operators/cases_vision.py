"""Regions of interest, and choosing among boxes."""

import itertools
import math
from functools import partial

import numpy as np
from table import HALVES, case, floats, ints, softmax, wrong


def bilinear(image, y, x):
    _, height, width = image.shape
    if not (-1 <= y <= height and -1 <= x <= width):
        return np.zeros(len(image))
    rows, columns = (
        np.maximum(1 - abs(np.arange(n) - np.clip(at, 0, n - 1)), 0)
        for at, n in ((y, height), (x, width))
    )
    return rows @ image @ columns


def roi_align(x, rois, pooled_size, spatial_scale, sample_ratio=-1, aligned=False, mode="avg"):
    def samples(low, high, bins, index):
        size = (high - low if aligned else max(high - low, 1)) / bins
        count = sample_ratio if sample_ratio > 0 else math.ceil(size)
        return [low + (index + (i + 0.5) / count) * size for i in range(count)]

    out = np.zeros((len(rois), x.shape[1], *pooled_size))
    for r, i, j in np.ndindex(len(rois), *pooled_size):
        left, top, right, bottom = rois[r, 1:] * spatial_scale
        points = samples(top, bottom, pooled_size[0], i), samples(left, right, pooled_size[1], j)
        values = [bilinear(x[int(rois[r, 0])], *at) for at in itertools.product(*points)]
        if values:
            out[r, :, i, j] = np.mean(values, 0) if mode == "avg" else np.max(values, 0)
    return out


def roi_pool(x, rois, pooled_size, spatial_scale):
    def span(low, high, bins, index):
        size = max(high - low + 1, 1) / bins
        ends = low + math.floor(index * size), low + math.ceil((index + 1) * size)
        return slice(*np.maximum(ends, 0))

    out = np.zeros((len(rois), x.shape[1], *pooled_size))
    for r, i, j in np.ndindex(len(rois), *pooled_size):
        left, top, right, bottom = np.floor(rois[r, 1:] * spatial_scale + 0.5).astype(int)
        rows, columns = span(top, bottom, pooled_size[0], i), span(left, right, pooled_size[1], j)
        pixels = x[int(rois[r, 0]), :, rows, columns]
        out[r, :, i, j] = pixels.max((1, 2)) if pixels.size else 0
    return out


IMAGES = floats(2, 3, 7, 8)
ROIS = np.float32(
    [[0, 1.25, 0.5, 6.5, 5], [1, -5.25, -4.5, 20.5, 9], [1, 3, 3, 3.25, 3.5], [0, 5, 6, 2, 1]]
)
BINS = {"pooled_size": [2, 4], "spatial_scale": 0.75}
for mode, ratio, aligned in itertools.product(("avg", "max"), (-1, 2), (False, True)):
    attrs = BINS | {"mode": mode, "sample_ratio": ratio, "aligned": aligned}
    case("vision.roi_align", [IMAGES, ROIS], partial(roi_align, **attrs), **attrs)
case(
    "vision.roi_align",
    [floats(2, 7, 8, 3), ROIS],
    lambda x, rois: roi_align(x.transpose(0, 3, 1, 2), rois, **BINS).transpose(0, 2, 3, 1),
    layout="NHWC",
    **BINS,
)
case("vision.roi_align", [IMAGES, ROIS[:0]], partial(roi_align, **BINS), **BINS)
case(
    "vision.roi_align",
    [
        np.ones((1, 1, 3, 3), np.float32),
        np.float32([[0, 0, 0, 1e30, 1e30], [0, 0, np.nan, 1, 1], [0, 0, 0, 1, 1]]),
    ],
    lambda *_: np.float64([0, np.nan, 1]).reshape(3, 1, 1, 1),
    skip=("float16",),
    pooled_size=1,
    spatial_scale=1,
)
case("vision.roi_pool", [IMAGES, ROIS], partial(roi_pool, **BINS), **BINS)
for image in (2, -1, np.nan):
    rois = np.float32([[image, 0, 0, 1, 1]])
    wrong("vision.roi_align", [IMAGES, rois], "index-out-of-range", "batch holds 2", **BINS)
wrong("vision.roi_pool", [IMAGES, ROIS[:, 1:]], "shape-mismatch", "must be 5", **BINS)
wrong("vision.roi_align", [IMAGES, ROIS], "invalid-attribute", sample_ratio=10**9, **BINS)


def spread_regions(bins, rois, guide):
    """Each pixel's share, found by pooling an image that holds only that pixel."""
    out = np.zeros_like(guide)
    for n, y, x in np.ndindex(len(guide), *guide.shape[2:]):
        unit = np.zeros_like(guide[:, :1])
        unit[n, :, y, x] = 1
        out[n, :, y, x] = (bins * roi_align(unit, rois, **BINS)).sum((0, 2, 3))
    return out


case("spread_regions", [floats(2, 2, 2, 4), ROIS[::2], floats(2, 2, 3, 4)], spread_regions, **BINS)
case(
    "pool_regions",
    [
        np.float32([[[[1, 2], [3, 4]]]]),
        np.float32([[0, 0, 0, 1, 1]]),
        np.float32([[[[0, 9], [0, 0]]]]),
    ],
    lambda *_: np.full((1, 1, 1, 1), 2.0),
    mode="max_pixel",
    pooled_size=1,
    spatial_scale=1,
)


def multibox(classes, offsets, anchors, variances, clip, threshold, keep_background):
    offsets = offsets.reshape(len(classes), -1, 4) * variances
    size = anchors[..., 2:] - anchors[..., :2]
    center = (anchors[..., 2:] + anchors[..., :2]) / 2 + offsets[..., :2] * size
    half = np.exp(offsets[..., 2:]) * size / 2
    boxes = np.concatenate([(center - half)[..., ::-1], (center + half)[..., ::-1]], 2)
    scores = softmax(classes, 1)
    scores[scores < threshold] = 0
    scores[:, 0] *= keep_background
    return boxes.clip(0, 1) if clip else boxes, scores


operands = [floats(2, 3, 5), floats(2, 20), floats(1, 5, 4, low=0, high=1)]
for flag in (False, True):
    attrs = {"variances": [0.1, 0.3, 0.2, 0.4], "clip": flag, "threshold": 0.2}
    attrs["keep_background"] = flag
    case("vision.multibox_transform_loc", operands, partial(multibox, **attrs), **attrs)
wrong("vision.multibox_transform_loc", operands, "invalid-attribute", "4 values", variances=[1])
operands = [operands[0], floats(2, 19), operands[2]]
wrong("vision.multibox_transform_loc", operands, "shape-mismatch", "four for each anchor")


def overlap(a, b):
    a, b = (np.sort(box.reshape(2, 2), 0) for box in (a, b))
    shared = np.maximum(np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]), 0).prod()
    return shared and shared / (np.diff(a, axis=0).prod() + np.diff(b, axis=0).prod() - shared)


def greedy(boxes, scores, limit, iou_threshold, threshold, ids=None, sigma=0):
    """The final score of each box that stays, in the order of choosing."""
    left, kept = {i: score for i, score in enumerate(scores) if score > threshold}, {}
    while left and len(kept) < limit:
        best = max(left, key=left.get)
        kept[best] = left.pop(best)
        for i in [i for i in left if ids is None or ids[i] == ids[best]]:
            iou = overlap(boxes[best], boxes[i])
            left[i] *= math.exp(-0.5 * iou**2 / sigma) if sigma else 1
            if iou >= iou_threshold or left[i] <= threshold:
                del left[i]
    return kept


def pad(items, like, filler=-1):
    out = np.full_like(like, filler)
    out[: len(items)] = np.reshape(items, (-1, *like.shape[1:]))
    return out


def per_image(function, *batches, **attrs):
    results = [function(*parts, **attrs) for parts in zip(*batches, strict=True)]
    if isinstance(results[0], tuple):
        return tuple(map(np.stack, zip(*results, strict=True)))
    return np.stack(results)


def valid_counts(rows, score_threshold, id_index):
    valid = (rows[:, 1] > score_threshold) & ((rows[:, 0] >= 0) | (id_index < 0))
    indices = pad(np.flatnonzero(valid), np.zeros(len(rows), np.int32))
    return np.int32(valid.sum()), pad(rows[valid], rows), indices


def nms(rows, count, indices, **attrs):
    order = [i for i in np.argsort(-rows[:count, 1], kind="stable") if not np.isnan(rows[i, 1])]
    order = order[: attrs.get("top_k")]
    ranked, sigma = rows[order], attrs.get("soft_nms_sigma", 0)
    ids = None if attrs.get("force_suppress") or attrs.get("id_index") == -1 else ranked[:, 0]
    limits = attrs.get("max_output_size", 99), 0.25, attrs.get("score_threshold", 0)
    kept = greedy(ranked[:, 2:], ranked[:, 1], *limits, ids, sigma)
    chosen = list(kept)
    ranked[chosen, 1] = list(kept.values())
    out = np.full_like(rows, -1)
    out[np.arange(len(kept)) if sigma or attrs.get("invalid_to_bottom") else chosen] = ranked[
        chosen
    ]
    if not attrs.get("return_indices", True):
        return out
    found = pad(indices[order][chosen], indices), np.int32([len(kept)])
    return (out, *found) if sigma else found


def boxes(*shape):
    """With whole corners, so that overlaps meet the threshold exactly; some are upside down."""
    return np.float32(ints(*shape, 4, low=0, high=6))


ROWS = np.concatenate(
    [ints(2, 24, 1, low=-1, high=1), ints(2, 24, 1, low=-1, high=16) / 16, boxes(2, 24)], 2
).astype(np.float32)
ROWS[0, 3, 1] = np.nan
for attrs in ({"score_threshold": 0.5, "id_index": 0}, {"score_threshold": 0, "id_index": -1}):
    case("vision.get_valid_counts", [ROWS], partial(per_image, valid_counts, **attrs), **attrs)
wrong("vision.get_valid_counts", [ROWS], "invalid-attribute", "score_index", score_index=6)

operands = [ROWS, np.int32([24, 17]), ints(2, 24, low=0, high=99)]
for attrs in [
    {},
    {"force_suppress": True, "max_output_size": 3},
    {"return_indices": False, "id_index": -1, "top_k": 12},
    {"return_indices": False, "invalid_to_bottom": True},
    {"soft_nms_sigma": 0.05, "score_threshold": 0.25, "force_suppress": True},
    {"soft_nms_sigma": 0.1, "return_indices": False, "max_output_size": 9},
]:
    oracle = partial(per_image, nms, **attrs)
    skip = HALVES if "soft_nms_sigma" in attrs else ()  # rounded scores would tie
    case("vision.non_max_suppression", operands, oracle, skip=skip, iou_threshold=0.25, **attrs)
empty = [ROWS[:, :0], np.int32([0, 0]), ints(2, 0)]
case("vision.non_max_suppression", empty, partial(per_image, nms))
wrong("vision.non_max_suppression", operands, "invalid-attribute", "room for 4", coord_start=3)
wrong("vision.non_max_suppression", [ROWS, np.int64([1, 1]), operands[2]], "invalid-dtype", "int32")


def all_classes(boxes, scores, *limits, output_format):
    batch, classes, count = scores.shape
    found = [
        (n, c, i)
        for n, c in np.ndindex(batch, classes)
        for i in greedy(boxes[n], scores[n, c], *limits)
    ]
    if output_format == "onnx":
        return pad(found, np.zeros((scores.size, 3), np.int64), 0), np.int64([len(found)])

    def of_image(n):
        own = [at for at in found if at[0] == n]
        return (
            pad([at[1:] for at in own], np.zeros((classes * count, 2), np.int64), 0),
            pad([scores[at] for at in own], np.zeros(classes * count, np.float32), 0),
            np.int64(len(own)),
        )

    return per_image(of_image, range(batch))


def suppress(boxes, scores, *limits):
    out = np.full_like(scores, -np.inf)
    for n, c in np.ndindex(*scores.shape[:2]):
        for i, score in greedy(boxes[n], scores[n, c], *limits).items():
            out[n, c, i] = score
    return out


scored = [boxes(2, 12), np.float32(ints(2, 3, 12) / 8)]
for limit, form in [(4, "onnx"), (0, "onnx"), (2**62, "tensorflow")]:
    operands = [*scored, np.array(limit), np.array(0.25, np.float32), np.array(-0.5, np.float32)]
    oracle = partial(all_classes, output_format=form)
    case("vision.all_class_non_max_suppression", operands, oracle, output_format=form)
case("suppress", operands, suppress)
wrong("vision.all_class_non_max_suppression", [boxes(2, 11), *operands[1:]], "shape-mismatch")
wrong("suppress", [*scored, ints(2), *operands[3:]], "shape-mismatch", "one number")
