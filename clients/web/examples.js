// Each example has a `title`, a module's `text`, the `view` to open, and values for some fields.

export const EXAMPLES = [
  {
    title: "Attention, with symbolic shapes",
    view: "graph",
    assume: "1 <= seq <= 512",
    text: `# Shapes follow as you type. Try 5 heads in place of 4.
fn main(x: float32[batch, seq, 64], w: float32[192, 64]) {
  packed = linear(x, w)
  heads = reshape(packed, [0, 0, 4, 48])
  qkv = split(heads, indices_or_sections=3, axis=3)
  mixed = nn.attention(qkv[0], qkv[1], qkv[2])
  merged = reshape(mixed, [0, 0, -1])
  out = add(x, merged)
  return out
}
`,
  },
  {
    title: "A small convolutional network",
    view: "run",
    assume: "batch == 8; side == 64",
    text: `fn main(
    image: float32[batch, 3, side, side],
    w1: float32[16, 3, 3, 3],
    w2: float32[32, 16, 3, 3],
    classes: float32[10, 32]
) {
  c1 = nn.conv2d(image, w1, padding=1)
  r1 = nn.relu(c1)
  p1 = nn.max_pool2d(r1, pool_size=2, strides=2)
  c2 = nn.conv2d(p1, w2, padding=1)
  r2 = nn.relu(c2)
  pooled = mean(r2, axis=[2, 3])
  logits = linear(pooled, classes)
  return nn.softmax(logits)
}
`,
  },
  {
    title: "A shape error",
    view: "graph",
    text: `fn main(x: float32[n, 384], w: float32[1536, 384]) {
  h = nn.relu(x)
  y = matmul(h, w)
  return y
}
`,
  },
  {
    title: "A counterexample",
    view: "assumptions",
    assume: "1 <= seq <= 1024",
    text: `# The table has 512 positions, but sequences may be longer.
fn main(tokens: float32[seq, 64], table: float32[512, 64]) {
  positions = strided_slice(table, [0], [0], [seq])
  x = add(tokens, positions)
  return x
}
`,
  },
  {
    title: "The first NaN",
    view: "run",
    inputs: '{"x": [[1, 2, 3], [10, 50, 100]]}',
    text: `# A softmax that forgets to subtract the maximum.
fn main(x: float32[n, 3]) {
  e = exp(x)
  total = sum(e, axis=1, keepdims=true)
  p = divide(e, total)
  return p
}
`,
  },
  {
    title: "A loop, a branch and a call",
    view: "graph",
    inputs: '{"x": [1, 2, 3], "count": 4}',
    text: `fn halve(v: float32[n]) {
  return divide(v, 2)
}

fn main(x: float32[n], count: int64[]) {
  grown = loop (i, value = x) limit count {
    next = multiply(value, 3)
    return (true, next)
  }
  large = greater(max(grown[0]), 100)
  y = if large { return @halve(grown[0]) } else { return x }
  return y
}
`,
  },
  {
    title: "A module in JSON",
    view: "legalized",
    text: `{"functions": {"main": {
  "params": [{"name": "x", "struct_info": "float32[n, 2, 3]"}],
  "body": [
    {"let": "y", "op": "reshape", "args": ["x", [0, -1]]},
    {"let": "p", "op": "nn.softmax", "args": ["y"]}
  ],
  "return": "p"}}}
`,
  },
];
