"""Image classifiers, with batch norm folded into the convolutions as exporters leave it."""

from graph import Graph, feed_forward, layer_norm, self_attention, silu

CLASSES = 1000


def image(g: Graph) -> str:
    return g.input("image", ["batch", 3, 224, 224])


def conv(
    g: Graph, x: str, inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1
) -> str:
    weight = g.weight(outputs, inputs // groups, size, size, spread=(groups / inputs) ** 0.5 / size)
    pads = [size // 2 * (size % 2)] * 4
    return g("Conv", x, weight, g.weight(outputs), strides=[stride] * 2, pads=pads, group=groups)


def pooled(g: Graph, x: str) -> str:
    return g("Flatten", g("GlobalAveragePool", x))


def classify(g: Graph, features: str, width: int) -> bytes:
    return g.finish(g("Gemm", features, g.weight(CLASSES, width), g.weight(CLASSES), transB=1), 2)


def resnet() -> bytes:
    g, inputs = Graph(14), 64
    x = g("Relu", conv(g, image(g), 3, inputs, 7, 2))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // inputs
        y = conv(g, g("Relu", conv(g, x, inputs, width, 3, stride)), width, width, 3)
        x = g("Relu", g("Add", y, x if stride == 1 else conv(g, x, inputs, width, 1, stride)))
        inputs = width
    return classify(g, pooled(g, x), inputs)


def resnext() -> bytes:
    """Bottlenecks whose convolutions have 32 groups, of 4 to 32 channels."""
    g, inputs = Graph(14), 64
    x = g("Relu", conv(g, image(g), 3, inputs, 7, 2))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, stride in ((128, 1), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1), (1024, 2)):
        y = g("Relu", conv(g, x, inputs, width))
        y = conv(g, g("Relu", conv(g, y, width, width, 3, stride, 32)), width, 2 * width)
        shortcut = x if inputs == 2 * width else conv(g, x, inputs, 2 * width, 1, stride)
        x, inputs = g("Relu", g("Add", y, shortcut)), 2 * width
    return classify(g, pooled(g, x), inputs)


def squeeze_and_excite(g: Graph, x: str, width: int, narrow: int) -> str:
    summary = silu(g, conv(g, g("GlobalAveragePool", x), width, narrow))
    return g("Mul", g("Sigmoid", conv(g, summary, narrow, width)), x)


def inverted_residuals(stages: list[tuple[int, int, int, int]], efficient: bool) -> bytes:
    """A stage is a width, a number of blocks, the stride of the first, and a window."""
    g, inputs = Graph(14), 32

    def activate(x: str) -> str:
        return silu(g, x) if efficient else g("Clip", x, 0.0, 6.0)

    x = stem = activate(conv(g, image(g), 3, inputs, 3, 2))
    for width, blocks, stride, size in stages:
        for block in range(blocks):
            wide = inputs if x == stem else 6 * inputs
            y = x if x == stem else activate(conv(g, x, inputs, wide))
            y = activate(conv(g, y, wide, wide, size, 1 if block else stride, wide))
            y = squeeze_and_excite(g, y, wide, inputs // 4) if efficient else y
            y = conv(g, y, wide, width)
            x, inputs = g("Add", x, y) if block else y, width
    return classify(g, pooled(g, activate(conv(g, x, inputs, 1280))), 1280)


def mobilenet() -> bytes:
    stages = zip(
        (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1), [3] * 7
    )
    return inverted_residuals(list(stages), efficient=False)


def efficientnet() -> bytes:
    widths, blocks = (16, 24, 40, 80, 112, 192, 320), (1, 2, 2, 3, 3, 4, 1)
    stages = zip(widths, blocks, (1, 2, 2, 2, 1, 2, 1), (3, 3, 5, 3, 5, 5, 3))
    return inverted_residuals(list(stages), efficient=True)


def convnext() -> bytes:
    g, inputs = Graph(17), 64

    def channels_last(x: str) -> str:
        return g("Transpose", x, perm=[0, 2, 3, 1])

    def channels_first(x: str) -> str:
        return g("Transpose", x, perm=[0, 3, 1, 2])

    def normalize(x: str) -> str:
        return channels_first(layer_norm(g, channels_last(x), inputs))

    x = normalize(conv(g, image(g), 3, inputs, 4, 4))
    for width in [64] * 2 + [128] * 2 + [256] * 6 + [512] * 2:
        if width != inputs:
            x, inputs = conv(g, normalize(x), inputs, width, 2, 2), width
        y = layer_norm(g, channels_last(conv(g, x, width, width, 7, 1, width)), width)
        y = channels_first(feed_forward(g, y, width))
        x = g("Add", g("Mul", g.weight(width, 1, 1, mean=0.3), y), x)
    return classify(g, layer_norm(g, pooled(g, x), inputs), inputs)


def vit() -> bytes:
    g, width = Graph(14), 192
    patches = g("Reshape", conv(g, image(g), 3, width, 16, 16), [0, width, -1])
    batch = g("Slice", g("Shape", patches), [0], [1])
    token = g("Expand", g.weight(1, 1, width), g("Concat", batch, [1, width], axis=0))
    x = g("Concat", token, g("Transpose", patches, perm=[0, 2, 1]), axis=1)
    x = g("Add", x, g.weight(1, 197, width))
    for _ in range(12):
        x = g("Add", self_attention(g, layer_norm(g, x, width), width, 64), x)
        x = g("Add", feed_forward(g, layer_norm(g, x, width), width), x)
    return classify(g, g("Gather", layer_norm(g, x, width), 0, axis=1), width)
