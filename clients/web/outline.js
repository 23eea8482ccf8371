// Finds where a module's text binds each name, and what the binding uses. The daemon judges the
// text; this only skims it, so it also outlines a module with errors.
//
// An outline maps each function's name to its nodes, which follow the nodes that they use. A node
// has a `name` (null for the result), a `line`, a `role`, its `operations` and the names it `uses`.

import { tokenize } from "./syntax.js";

const END = { kind: "end", text: "" };
const NESTING = new Map([["(", 1], ["[", 1], ["{", 1], [")", -1], ["]", -1], ["}", -1]]);
const STATEMENT_ENDS = new Set(["}", ";", "return", "require", "fn"]);
const LITERALS = new Set(["const", "prim", "dtype"]);

const newNode = (name, line, role) => ({ name, line, role, operations: [], uses: [] });

class Skimmer {
  #tokens;
  #at = 0;
  #nodes = [];

  constructor(text) {
    this.#tokens = tokenize(text);
  }

  functions() {
    const functions = new Map();
    while (this.#peek() !== END) {
      if (this.#take().text === "fn") functions.set(this.#take().value, this.#function());
    }
    return functions;
  }

  #peek(ahead = 0) {
    return this.#tokens[this.#at + ahead] ?? END;
  }

  #take() {
    return this.#tokens[this.#at++] ?? END;
  }

  /** Takes one token, or a bracket with all that it holds. */
  #skip() {
    let depth = 0;
    do depth += NESTING.get(this.#take().text) ?? 0;
    while (depth > 0 && this.#peek() !== END);
  }

  /** Returns the one of `marks` that it met. */
  #skipPast(...marks) {
    while (this.#peek() !== END && !marks.includes(this.#peek().text)) {
      // After these, a brace opens struct info in JSON.
      if ([":", "->"].includes(this.#peek().text)) this.#take();
      this.#skip();
    }
    return this.#take();
  }

  #atBinding() {
    return this.#peek().kind === "name" && [":", "="].includes(this.#peek(1).text);
  }

  #function() {
    this.#nodes = [];
    this.#parameters();
    const opening = this.#skipPast("{", "loops");
    const result = newNode(null, this.#peek().line, "result");
    if (opening.text === "loops") this.#statements(result);
    else this.#block(result);
    return [...this.#nodes, result];
  }

  /** A loop-level body binds nothing, and works on all the parameters. */
  #statements(result) {
    result.operations.push("loops");
    result.uses = this.#nodes.map((parameter) => parameter.name);
    this.#skip();
  }

  /** Those of a function, or of a loop, where `=` gives a first value. */
  #parameters() {
    this.#take();
    while (this.#peek() !== END && this.#peek().text !== ")") {
      const [before, token] = [this.#peek(-1).text, this.#peek()];
      if (token.kind === "name" && before === "=") this.#nodes.at(-1)?.uses.push(token.value);
      if (token.kind === "name" && (before === "(" || before === ",")) {
        this.#nodes.push(newNode(token.value, token.line, "input"));
      }
      this.#skip();
    }
    this.#take();
  }

  /** What a block returns counts as used by its `owner`. */
  #block(owner) {
    while (this.#peek() !== END && !["}", "fn"].includes(this.#peek().text)) {
      if (this.#atBinding()) {
        this.#binding();
      } else if (this.#peek().text === "return") {
        const { line } = this.#take();
        if (owner.role === "result") owner.line = line;
        this.#expression(owner);
      } else {
        this.#skip();
      }
    }
    if (this.#peek().text === "}") this.#take();
  }

  #binding() {
    const { value, line } = this.#take();
    const node = newNode(value, line, "operation");
    node.isAnnotated = this.#peek().text === ":";
    this.#skipPast("=");
    if (this.#peek().text === "const") node.role = "constant";
    this.#expression(node);
    this.#nodes.push(node);
  }

  #expression(node) {
    let depth = 0;
    while (this.#peek() !== END) {
      if (depth <= 0 && (STATEMENT_ENDS.has(this.#peek().text) || this.#atBinding())) return;
      const token = this.#take();
      if (depth <= 0 && token.text === "{") this.#block(node);
      else if (NESTING.has(token.text)) depth += NESTING.get(token.text);
      else this.#word(node, token);
    }
  }

  #word(node, token) {
    if (token.text === "@") {
      node.operations.push(`@${this.#take().value}`);
    } else if (token.text === "if" || token.text === "loop") {
      node.operations.push(token.text);
      if (token.text === "loop") this.#parameters();
    } else if (token.kind === "call") {
      if (!LITERALS.has(token.text)) node.operations.push(token.value);
    } else if (token.kind === "name" && this.#peek().text !== "=") {
      node.uses.push(token.value);
    }
  }
}

export function outlineProgram(text) {
  try {
    return new Skimmer(text).functions();
  } catch (error) {
    if (error instanceof RangeError) return new Map(); // nested deeper than the stack
    throw error;
  }
}

/** For each function of a JSON module, a map from the names that it binds to their lines. */
export function linesInJson(text) {
  const functions = new Map();
  const path = [];
  const tokens = tokenize(text);
  tokens.forEach((token, i) => {
    const key = tokens[i - 1]?.text === ":" ? tokens[i - 2]?.value : undefined;
    const nesting = NESTING.get(token.text);
    if (nesting > 0) path.push(key);
    if (nesting < 0) path.pop();
    if (token.kind !== "string" || (key !== "let" && key !== "name")) return;
    const owner = path[path.indexOf("functions") + 1];
    if (!functions.has(owner)) functions.set(owner, new Map());
    functions.get(owner).set(token.value, token.line);
  });
  return functions;
}
