// Draws the nodes of a function as SVG, with each value's struct info on the edge that leaves it.

import { svg } from "./dom.js";
import { countText, durationText, shorten, shortenName, shortTypeText, typeText } from "./format.js";
import { layOut } from "./layout.js";

const ROW_HEIGHT = 86;
const BOX_HEIGHT = 38;
const STEM = 24; // from a box to where its edges part, past their label
const MARGIN = 24;
const CHARACTER_WIDTH = 6.7;
const FAMILIES = [
  ["product", /^(matmul|linear|einsum|conv|nn\.(conv|attention))/],
  ["layout", /reshape|permute|squeeze|expand_dims|concat|split|slice|take|gather|flatten|broadcast/],
  ["network", /^(nn|image|vision)\./],
  ["control", /^(if|loop)$|^@/],
];

function titleOf(node, sources) {
  const operations = [...new Set(node.operations)].join(" · ");
  if (node.role === "result") return `return ${operations}`.trim();
  if (node.role === "input") return node.name;
  if (node.role === "constant") return "const";
  if (node.role === "group") return shortenName(node.module, 30);
  if (operations) return operations;
  if (node.type?.kind === "tuple") return "tuple";
  if (sources[0]?.node.type?.kind === "tuple") return "field";
  return sources.length ? "alias" : "value";
}

const subtitleOf = ({ members, name }) => (members ? `+ ${countText(members.length, "node")}` : shortenName(name, 26));

function newBox(node, sources) {
  const isEnd = node.role === "input" || node.role === "result";
  const title = shorten(titleOf(node, sources), 30);
  const subtitle = isEnd ? "" : subtitleOf(node);
  const label = shorten(shortTypeText(node.type), 40);
  const boxWidth = Math.max(title.length * 7.4, subtitle.length * 6.1, 40) + 24;
  const width = Math.max(boxWidth, label.length * CHARACTER_WIDTH + 8);
  return { node, sources, isEnd, title, subtitle, label, boxWidth, width };
}

function boxesOf(nodes) {
  const byName = new Map();
  return nodes.map((node) => {
    const sources = new Set((node.drawnUses ?? node.uses).map((name) => byName.get(name)).filter(Boolean));
    const box = newBox(node, [...sources]);
    byName.set(node.name, box);
    return box;
  });
}

const topOf = (cell) => cell.row * ROW_HEIGHT;

/** A node's share of the slowest one's time, from 0 to 4. */
const heatOf = (node, slowest) => Math.ceil((4 * (node.micros ?? 0)) / slowest - 0.2);

function drawBox(box, slowest) {
  const { node, boxWidth, isEnd } = box;
  const family = FAMILIES.find(([, names]) => names.test(node.operations[0] ?? ""))?.[0] ?? "";
  const colour = slowest ? `heat-${Math.max(heatOf(node, slowest), 0)}` : family;
  const time = node.micros ? `, ${durationText(node.micros)}` : "";
  const classes = `node ${node.role} ${isEnd ? "" : colour} ${node.severity ?? ""}`;
  const stem = box.users.length > 0 && `M0 ${BOX_HEIGHT}v${STEM}`;
  return svg(
    "g",
    { class: classes, transform: `translate(${box.x} ${topOf(box)})` },
    svg("title", {}, `${node.name ?? "return"}: ${typeText(node.type)}${time}`),
    stem && svg("path", { class: "edge", d: stem }),
    svg("rect", { x: -boxWidth / 2, width: boxWidth, height: BOX_HEIGHT, rx: isEnd ? 19 : 7 }),
    svg("text", { class: "title", y: isEnd ? 23 : 16 }, box.title),
    svg("text", { class: "subtitle", y: 30 }, box.subtitle),
    svg("text", { class: "label", y: BOX_HEIGHT + 17 }, box.label),
  );
}

/** Edges enter a box side by side, in the order in which they arrive. */
function assignPorts(edges) {
  const originOf = (edge) => (edge.via ? (edge.via.at(-1) ?? edge.source).x : Infinity);
  for (const [user, arriving] of Map.groupBy(edges, (edge) => edge.user)) {
    const step = Math.min(18, (user.boxWidth - 30) / arriving.length);
    arriving.sort((a, b) => originOf(a) - originOf(b));
    arriving.forEach((edge, i) => (edge.port = user.x + (i - (arriving.length - 1) / 2) * step));
  }
}

function drawEdge({ source, user, via, port }) {
  const arrow = `M${port - 3} ${topOf(user) - 5}l3 4l3 -4`;
  if (!via) {
    const from = `from ${shortenName(source.node.name, 24)}`;
    return svg(
      "g",
      {},
      svg("path", { class: "edge far", d: `M${port} ${topOf(user)}v-16${arrow}` }),
      svg("text", { class: "origin", x: port + 6, y: topOf(user) - 8 }, from),
    );
  }
  const passage = BOX_HEIGHT + STEM;
  let x = source.x;
  let path = `M${x} ${topOf(source) + passage}`;
  for (const cell of [...via, { x: port, row: user.row }]) {
    const bend = topOf(cell) - (ROW_HEIGHT - passage) / 2;
    path += `C${x} ${bend} ${cell.x} ${bend - 8} ${cell.x} ${topOf(cell) - 5}v5`;
    if (cell.row < user.row) path += `v${passage}`;
    x = cell.x;
  }
  return svg("path", { class: "edge", d: path + arrow });
}

/** The `picture` with its size, and its `boxes` and `edges`, each of which has an `element`. */
export function draw(nodes) {
  const boxes = boxesOf(nodes);
  const layout = layOut(boxes);
  assignPorts(layout.edges);
  const width = layout.width + 2 * MARGIN;
  const height = (layout.rowCount - 1) * ROW_HEIGHT + BOX_HEIGHT + STEM + 2 * MARGIN;
  const slowest = nodes.reduce((most, node) => Math.max(most, node.micros ?? 0), 0);
  const picture = svg(
    "svg",
    { viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` },
    layout.edges.map((edge) => (edge.element = drawEdge(edge))),
    boxes.map((box) => (box.element = drawBox(box, slowest))),
  );
  return { picture, width, height, boxes, edges: layout.edges };
}
