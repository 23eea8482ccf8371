// The lists and tables about an analysis.

import { html } from "./dom.js";
import { countText, typeText } from "./format.js";

const MOST_ROWS = 5000;

/** Each column is a heading, which a leading `>` aligns to the right. */
export function table(columns, rows) {
  const aligned = (i) => ({ class: columns[i].startsWith(">") ? "figure" : "" });
  const headings = columns.map((text, i) => html("th", aligned(i), text.replace(">", "")));
  const body = rows
    .slice(0, MOST_ROWS)
    .map((cells) => html("tr", {}, cells.map((cell, i) => html("td", aligned(i), cell))));
  const rest = rows.length - body.length;
  return [
    html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, body)),
    rest > 0 && note(`And ${countText(rest, "more row")}.`),
  ];
}

export const note = (text) => html("p", { class: "muted" }, text);
export const heading = (text) => html("h3", {}, text);
export const typeCell = (text) => html("span", { class: "type" }, text);
export const badge = (severity, text) => html("span", { class: `badge ${severity}` }, text);

export function nameButton(node, onSelect) {
  return html("button", { class: "name", onclick: () => onSelect(node) }, node.name ?? "return");
}

/** Gives a function that shows a name, as a button if it is one of `nodes`. */
export function nameLinker(nodes, onSelect) {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return (name) => (byName.has(name) ? nameButton(byName.get(name), onSelect) : name);
}

/** The daemon puts names in backticks. */
const withCode = (message) =>
  message.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

export function diagnosticItems(diagnostics, onChoose) {
  return diagnostics.map((diagnostic) => {
    const { severity, code, message, hint, line, column, source } = diagnostic;
    const place = line && `line ${line}${column ? `:${column}` : ""}`;
    const content = [
      html("span", { class: "head" }, badge(severity, severity), html("b", {}, code), place),
      html("span", {}, withCode(message)),
      source && html("span", {}, html("code", {}, `${source.file}:${source.line}`), " ", source.text),
      hint && html("span", { class: "muted" }, "Hint: ", withCode(hint)),
    ];
    return html("li", {}, html("button", { onclick: () => onChoose(diagnostic) }, content));
  });
}

/** The conditions that prove a function, with a button that assumes them. Null if there are none. */
export function suggestionBar({ suggested, baked_in: baked } = {}, onAssume) {
  if (!suggested?.length) return null;
  const conditions = html("span", { class: "chips" }, suggested.map((text) => html("code", {}, text)));
  if (baked) {
    return ["It works only where", conditions, badge("error", `${baked.join(", ")} looks baked in`)];
  }
  const button = html("button", { class: "primary", onclick: () => onAssume(suggested.join("; ")) }, "Assume these");
  return ["The requirements are met where", conditions, button];
}

function costTable(cost) {
  const rows = [
    ["Parameters", cost.parameters],
    ["Floating-point operations", cost.flops],
    ["Peak activation bytes", cost.peak_activation_bytes],
  ];
  const cells = rows.map(([name, amount]) => [name, typeCell(amount.toLocaleString("en"))]);
  return table([cost.partial ? "Cost, as far as it is known" : "Cost", ""], cells);
}

export function shapesReport(nodes, inferred, onSelect) {
  const rows = nodes.map((node) => [
    nameButton(node, onSelect),
    node.operations.join(", ") || (node.role === "operation" ? "" : node.role),
    node.type ? typeCell(typeText(node.type)) : badge("error", "not inferred"),
  ]);
  return [inferred?.cost && costTable(inferred.cost), table(["Binding", "Operator", "Struct info"], rows)];
}

function requirementRow({ condition, binding, status, counterexample }, link, onAssume) {
  const example = Object.entries(counterexample ?? {}).map(([name, value]) => `${name} = ${value}`);
  return [
    html("code", {}, condition),
    link(binding),
    badge(status === "refuted" ? "error" : "warning", status),
    html("code", {}, example.join(", ")),
    html("button", { onclick: () => onAssume(condition) }, "Assume it"),
  ];
}

export function assumptionsReport(reply, inferred, link, onAssume) {
  if (!inferred) return note("There is no function to judge yet.");
  const rows = inferred.requires.map((item) => requirementRow(item, link, onAssume));
  const assumed = reply.assumed ?? [];
  const settled = reply.ok ? "Every requirement is proved." : "None, in what could be inferred.";
  return [
    heading("Open requirements"),
    rows.length ? table(["Condition", "Needed by", "Status", "Counterexample", ""], rows) : note(settled),
    heading("Assumed"),
    html("p", { class: "chips" }, assumed.map((condition) => html("code", {}, condition))),
    note("Add conditions in the field Assume. A parameter's symbol counts as at least 1, unless one compares it with 0."),
  ];
}
