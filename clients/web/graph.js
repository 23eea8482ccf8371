// The graph view: what to show, and finding, zooming and moving about in it.

import { byId, html, onEnter, replaceContent } from "./dom.js";
import { draw } from "./drawing.js";
import { countText, typeText } from "./format.js";
import { firstOpened, grouped, openAround } from "./groups.js";
import { nameButton } from "./reports.js";

const MOST_NODES = 10000;
const GROUPED_FROM_NODES = 60;
const FEWEST_NODES_AT_FIRST = 12;
const ZOOM = { least: 0.1, most: 2, step: 1.25, leastAtFirst: 0.8 };

/** Leaves out constants, arithmetic on shapes, and what is computed from those alone. */
function withoutConstants(nodes) {
  const hidden = new Set();
  const known = new Set(nodes.map((node) => node.name));
  return nodes.filter((node) => {
    if (node.severity || node.role === "input" || node.role === "result") return true;
    const uses = node.uses.filter((name) => known.has(name));
    const isDerived = uses.length > 0 && uses.every((name) => hidden.has(name));
    if (node.role === "constant" || node.type?.values || isDerived) hidden.add(node.name);
    return !hidden.has(node.name);
  });
}

export class GraphView {
  #canvas = byId("canvas");
  #nodes = [];
  #drawing = null;
  #selected = null;
  #isStale = false;
  #scale = null;
  #open = null; // the modules that are not folded
  #onSelect;

  constructor(onSelect) {
    this.#onSelect = onSelect;
    byId("constants").addEventListener("change", () => this.#redraw());
    byId("modules").addEventListener("change", () => {
      this.#open = null;
      this.#redraw();
    });
    byId("zoom-in").addEventListener("click", () => this.#zoom(ZOOM.step));
    byId("zoom-out").addEventListener("click", () => this.#zoom(1 / ZOOM.step));
    byId("find").addEventListener("input", () => this.#find(0));
    onEnter(byId("find"), (event) => this.#find(event.shiftKey ? -1 : 1));
    this.#canvas.addEventListener("keydown", (event) => this.#onKey(event));
    this.#canvas.addEventListener("pointermove", (event) => {
      const isDragging = event.buttons === 1 && event.pointerType === "mouse";
      if (isDragging) this.#canvas.scrollBy(-event.movementX, -event.movementY);
    });
    this.#canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY / 400));
    });
  }

  /** The next graph is another module's, so it starts from the top. */
  reset() {
    this.#scale = null;
    this.#nodes = [];
    this.#open = null;
    byId("find").value = "";
    this.#redraw();
  }

  /** Colours the nodes by the time of their kernels, which is shared among those that each covers. */
  showProfile(nodes, kernels) {
    const byName = new Map(nodes.map((node) => [node.name, Object.assign(node, { micros: 0 })]));
    for (const { bindings, micros } of kernels) {
      const covered = bindings.map((name) => byName.get(name)).filter((node) => node?.role === "operation");
      for (const node of covered) node.micros += micros / covered.length;
    }
    this.#isStale = true;
  }

  show(nodes) {
    if (nodes === this.#nodes && !this.#isStale) return;
    if (this.#nodes.length === 0) byId("modules").checked = nodes.length >= GROUPED_FROM_NODES;
    this.#nodes = nodes;
    this.#redraw();
  }

  select(node) {
    if (node && this.#drawing?.boxes.some((box) => box.node.members?.includes(node))) {
      openAround(node, this.#open);
      this.#redraw();
    }
    const box = this.#drawing?.boxes.find((candidate) => candidate.node === node);
    this.#selected?.element.classList.remove("selected");
    this.#selected = box;
    for (const edge of this.#drawing?.edges ?? []) {
      edge.element.classList.toggle("selected", edge.source === box || edge.user === box);
    }
    this.#describe(node);
    if (!box) return;
    box.element.classList.add("selected");
    this.#bringIntoView(box);
  }

  /** Unlike scrollIntoView, this never scrolls the page around the graph. */
  #bringIntoView(box) {
    const [inner, outer] = [box.element, this.#canvas].map((item) => item.getBoundingClientRect());
    const toCentre = (start, end) => {
      const isVisible = inner[start] >= outer[start] && inner[end] <= outer[end];
      return isVisible ? 0 : (inner[start] + inner[end] - outer[start] - outer[end]) / 2;
    };
    this.#canvas.scrollBy(toCentre("left", "right"), toCentre("top", "bottom"));
  }

  #shownNodes() {
    const nodes = byId("constants").checked ? this.#nodes : withoutConstants(this.#nodes);
    byId("grouping").hidden = !nodes.some((node) => node.module);
    for (const node of nodes) node.drawnUses = null;
    if (byId("grouping").hidden || !byId("modules").checked) return nodes;
    this.#open ??= firstOpened(nodes, FEWEST_NODES_AT_FIRST);
    return grouped(nodes, this.#open);
  }

  #choose(node) {
    if (!node.members) return this.#onSelect(node);
    this.#open.add(node.module);
    this.#redraw();
  }

  #redraw() {
    this.#isStale = false;
    const shown = this.#shownNodes();
    const total = countText(this.#nodes.length, "node");
    const part = shown.length < this.#nodes.length ? `${shown.length.toLocaleString("en")} of ` : "";
    byId("graph-count").textContent = part + total;
    this.#drawing = shown.length && shown.length <= MOST_NODES ? draw(shown) : null;
    this.select(null);
    if (!this.#drawing) {
      const why = shown.length ? `The graph stops at ${countText(MOST_NODES, "node")}.` : "No graph yet.";
      replaceContent(this.#canvas, html("p", { class: "muted" }, why));
      return;
    }
    for (const box of this.#drawing.boxes) {
      box.element.addEventListener("click", () => this.#choose(box.node));
    }
    const { picture, boxes } = this.#drawing;
    const isFirst = this.#scale === null;
    this.#scale ??= this.#firstScale();
    this.#resize();
    this.#canvas.replaceChildren(picture);
    if (!isFirst) return;
    this.#canvas.scrollTo(0, 0);
    this.#bringIntoView(boxes[0]);
  }

  /** Shows all of the graph, or else its whole width, as long as the text stays legible. */
  #firstScale() {
    const across = Math.min(1, this.#canvas.clientWidth / this.#drawing.width);
    const whole = Math.min(across, (this.#canvas.clientHeight - 1) / this.#drawing.height);
    return whole >= ZOOM.leastAtFirst ? whole : Math.max(across, ZOOM.leastAtFirst);
  }

  #resize() {
    const { picture, width, height } = this.#drawing;
    picture.setAttribute("width", width * this.#scale);
    picture.setAttribute("height", height * this.#scale);
  }

  /** Keeps the middle of the view where it is. */
  #zoom(factor) {
    if (!this.#drawing) return;
    const canvas = this.#canvas;
    const across = (canvas.scrollLeft + canvas.clientWidth / 2) / canvas.scrollWidth;
    const down = (canvas.scrollTop + canvas.clientHeight / 2) / canvas.scrollHeight;
    this.#scale = Math.min(ZOOM.most, Math.max(ZOOM.least, this.#scale * factor));
    this.#resize();
    canvas.scrollTo(
      across * canvas.scrollWidth - canvas.clientWidth / 2,
      down * canvas.scrollHeight - canvas.clientHeight / 2,
    );
  }

  #find(step) {
    const wanted = byId("find").value.toLowerCase();
    if (!wanted || !this.#drawing) return;
    const all = this.#drawing.boxes.flatMap(({ node }) => node.members ?? [node]);
    const matches = all.filter((node) =>
      [node.name ?? "return", ...node.operations].some((word) => word.toLowerCase().includes(wanted)),
    );
    const index = step ? (matches.indexOf(this.#selected?.node) + step + matches.length) % matches.length : 0;
    byId("graph-count").textContent = matches.length ? `${index + 1} of ${matches.length} found` : "Not found";
    if (matches.length) this.#onSelect(matches[index]);
  }

  #neighbour(key) {
    const { boxes } = this.#drawing;
    const from = this.#selected;
    if (key === "End") return boxes.at(-1);
    if (key === "Home" || !from) return boxes[0];
    const distance = (box) => Math.abs(box.row - from.row) * 1e6 + Math.abs(box.x - from.x);
    const beside = (side) => boxes.filter((box) => box.row === from.row && (box.x - from.x) * side > 0);
    const candidates = {
      ArrowUp: from.sources,
      ArrowDown: from.users,
      ArrowLeft: beside(-1),
      ArrowRight: beside(1),
    };
    return candidates[key].toSorted((a, b) => distance(a) - distance(b))[0] ?? from;
  }

  #onKey(event) {
    if (!this.#drawing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (/^(Arrow|Home$|End$)/.test(event.key)) this.#onSelect(this.#neighbour(event.key).node);
    else if (event.key === "Enter" && this.#selected) this.#choose(this.#selected.node);
    else if (event.key === "+" || event.key === "=") this.#zoom(ZOOM.step);
    else if (event.key === "-") this.#zoom(1 / ZOOM.step);
    else if (event.key === "Escape") this.select(null);
    else return;
    event.preventDefault();
  }

  #describe(node) {
    byId("details").hidden = !node;
    if (!node) return;
    const row = (relation, item) => [
      html("span", { class: "muted" }, relation),
      nameButton(item, this.#onSelect),
      html("span", { class: "type" }, typeText(item.type)),
    ];
    const sources = this.#nodes.filter((other) => node.uses.includes(other.name));
    replaceContent(
      byId("details"),
      row(node.operations[0] ?? node.role, node),
      sources.map((source) => row("uses", source)),
    );
  }
}
