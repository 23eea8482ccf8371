// Joins the daemon's reply to the text in the editor, for all the views to share.

import { fetchJson, fetchProgram, withFlag } from "./api.js";
import { linesInJson, outlineProgram } from "./outline.js";

const isJson = (text) => text.trimStart().startsWith("{");

function addTypes(nodes, inferred) {
  const named = [...(inferred?.params ?? []), ...(inferred?.bindings ?? [])];
  const types = new Map(named.map((item) => [item.name, item.struct_info]));
  const modules = new Map(named.map((item) => [item.name, item.module]));
  for (const node of nodes) {
    node.type = node.name === null ? inferred?.return : types.get(node.name);
    node.module = modules.get(node.name);
  }
}

function moveToJsonLines(functions, text) {
  const lines = linesInJson(text);
  for (const [name, nodes] of functions) {
    for (const node of nodes) {
      node.line = lines.get(name)?.get(node.name);
      node.isAnnotated = false;
    }
  }
}

/** Gives each diagnostic its `subject` node, and the node's line if it has none of its own. */
export function locate(diagnostics, functions) {
  return diagnostics.map((diagnostic) => {
    const nodes = functions.get(diagnostic.function) ?? [];
    const subject = nodes.find((node) => node.name === diagnostic.binding);
    // The line of any other path is in one of the fields, not in the module.
    const isPlaced = diagnostic.line && /^($|\/(functions|module|format)\b)/.test(diagnostic.path);
    const { line, column } = (isPlaced ? diagnostic : subject) ?? {};
    return { ...diagnostic, line, column, subject };
  });
}

/**
 * Infers a module, whose `text` is null if it is a file. The analysis has the `reply`, the `text`
 * to show, the outline as `functions` with a `type` on each node, and located `diagnostics`.
 */
export async function analyze(request, text, signal) {
  const needsPrinting = text === null || isJson(text);
  const [reply, program] = await Promise.all([
    fetchJson(withFlag(request, "by_module"), signal),
    needsPrinting ? fetchProgram(request, signal) : text,
  ]);
  const functions = outlineProgram(program);
  const inferred = new Map(Object.entries(reply.functions ?? {}));
  for (const [name, nodes] of functions) addTypes(nodes, inferred.get(name));
  if (text !== null && needsPrinting) moveToJsonLines(functions, text);

  const diagnostics = locate(reply.diagnostics, functions);
  for (const { subject, severity } of diagnostics) {
    if (subject && severity !== "note" && subject.severity !== "error") subject.severity = severity;
  }
  return { reply, text: text ?? program, functions, inferred, diagnostics };
}
