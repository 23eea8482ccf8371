// A plain textarea, which keeps the browser's own editing, over a coloured copy of its visible lines.

import { html, onEnter, replaceContent } from "./dom.js";
import { tokenizeLine } from "./syntax.js";

const LINE_HEIGHT = 21; // as --line in editor.css
const MOST_COLOURED_CHARACTERS = 4000;

function colouredLine(text, faults) {
  if (text.length > MOST_COLOURED_CHARACTERS) return [text];
  // The daemon counts characters, and JavaScript counts UTF-16 units.
  const offsetOf = (fault) => [...text].slice(0, fault.column - 1).join("").length;
  const parts = [];
  let end = 0;
  for (const token of tokenizeLine(text)) {
    parts.push(text.slice(end, token.start));
    end = token.start + token.text.length;
    const fault = faults.find((f) => f.column && token.start <= offsetOf(f) && offsetOf(f) < end);
    parts.push(html("span", { class: `${token.kind} ${fault ? "fault" : ""}` }, token.text));
  }
  return [parts, text.slice(end)];
}

export class Editor {
  #area;
  #layer = html("div", { class: "layer", "aria-hidden": "true" });
  #gutter = html("div", { class: "gutter", "aria-hidden": "true" });
  #lines = [""];
  #hints = new Map();
  #faults = [];
  #currentLine = 0;

  /** `onLine` hears of the line that the user moves the caret to. */
  constructor(parent, { label, readOnly = false, onInput, onLine }) {
    const attributes = { wrap: "off", spellcheck: "false", autocapitalize: "off" };
    this.#area = html("textarea", { ...attributes, "aria-label": label });
    this.readOnly = readOnly;
    parent.append(html("div", { class: "editor" }, this.#layer, this.#area, this.#gutter));

    this.#area.addEventListener("input", () => {
      this.#readLines();
      onInput?.();
    });
    for (const type of ["click", "keyup"]) {
      this.#area.addEventListener(type, () => this.#followCaret(onLine));
    }
    this.#area.addEventListener("scroll", () => this.#paint());
    onEnter(this.#area, () => this.#breakLine());
    new ResizeObserver(() => this.#paint()).observe(this.#area);
  }

  set readOnly(value) {
    this.#area.readOnly = value;
  }

  get text() {
    return this.#area.value;
  }

  set text(value) {
    if (value === this.text) return;
    this.#area.value = value;
    this.#area.setSelectionRange(0, 0);
    this.#area.scrollTo(0, 0);
    this.#currentLine = 0;
    this.#readLines();
  }

  /** `hints` maps lines to the text that follows them; `faults` are diagnostics. */
  annotate(hints, faults) {
    this.#hints = hints;
    this.#faults = faults;
    this.#paint();
  }

  reveal(line) {
    this.#currentLine = line;
    const top = (line - 1) * LINE_HEIGHT;
    const { scrollTop, clientHeight } = this.#area;
    if (top < scrollTop || top > scrollTop + clientHeight - 2 * LINE_HEIGHT) {
      this.#area.scrollTop = top - clientHeight / 2;
    }
    this.#paint();
  }

  focusAt(line, column = 1) {
    const before = this.#lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    this.#area.setSelectionRange(before + column - 1, before + column - 1);
    this.#area.focus();
    this.reveal(line);
  }

  #readLines() {
    const lines = this.text.split("\n");
    if (lines.length !== this.#lines.length) {
      this.#hints = new Map();
      this.#faults = [];
    }
    this.#lines = lines;
    this.#paint();
  }

  #linesBeforeCaret() {
    return this.text.slice(0, this.#area.selectionStart).split("\n");
  }

  #followCaret(onLine) {
    const line = this.#linesBeforeCaret().length;
    if (line === this.#currentLine) return;
    this.#currentLine = line;
    this.#paint();
    onLine?.(line);
  }

  #breakLine() {
    const line = this.#linesBeforeCaret().at(-1);
    const indent = line.match(/^ */)[0] + (line.endsWith("{") ? "  " : "");
    // Unlike a change of the value, this can be undone.
    document.execCommand("insertText", false, `\n${indent}`);
  }

  #paint() {
    const { scrollTop, scrollLeft, clientHeight } = this.#area;
    const first = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT) - 1);
    const visible = this.#lines.slice(first, first + Math.ceil(clientHeight / LINE_HEIGHT) + 2);
    const top = `${first * LINE_HEIGHT - scrollTop}px`;
    const [rows, numbers] = [[], []];
    visible.forEach((text, index) => {
      const line = first + index + 1;
      const faults = this.#faults.filter((fault) => fault.line === line);
      const worst = faults.find((fault) => fault.severity === "error") ?? faults[0];
      const state = `${worst?.severity ?? ""} ${line === this.#currentLine ? "current" : ""}`;
      const hint = this.#hints.get(line) || worst?.code;
      const after = hint && html("span", { class: "hint" }, hint);
      const style = { textIndent: `${-scrollLeft}px` };
      rows.push(html("div", { class: state, style }, colouredLine(text, faults), after));
      numbers.push(html("div", { class: state }, line));
    });
    replaceContent(this.#layer, html("div", { style: { marginTop: top } }, rows));
    replaceContent(this.#gutter, html("div", { style: { marginTop: top } }, numbers));
  }
}
