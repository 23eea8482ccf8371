// Runs a module, and reports its result, trace and profile.

import { fetchJson, withFlag } from "./api.js";
import { html } from "./dom.js";
import { countText, durationText, numberText, typeText, valueRows } from "./format.js";
import { badge, heading, note, table, typeCell } from "./reports.js";

const MOST_KERNELS_SHOWN = 25;

/** A trace keeps bindings apart that the optimized plan fuses, so the profile is a second run. */
export async function runTwice(request, signal) {
  const traced = await fetchJson(withFlag(request, "trace"), signal);
  if (!traced.ok) return traced;
  const fields = request.fields.filter(([name]) => name !== "watch");
  const profiled = await fetchJson(withFlag(withFlag({ ...request, fields }, "profile"), "by_module"), signal);
  return { ...traced, profile: profiled.profile, modules: profiled.modules, timing: profiled.timing ?? traced.timing };
}

/** Gives a function that draws an item's time as a bar, to the scale of the slowest. */
function timeBars(items) {
  const longest = items.reduce((most, item) => Math.max(most, item.micros), 1e-3);
  return ({ micros }) => {
    const bar = html("i", { style: { width: `${(100 * micros) / longest}%` } });
    return html("span", { class: "time" }, durationText(micros), html("span", {}, bar));
  };
}

function summary(reply, link) {
  const symbols = Object.entries(reply.symbols ?? {}).map(([name, size]) => `${name} = ${size}`);
  const first = (what, name) =>
    typeof name === "string" && html("p", { class: "finding" }, `The first ${what} is in `, link(name));
  return [
    first("NaN", reply.first_nan),
    first("infinity", reply.first_infinity),
    reply.ok && note(
      `Ran in ${durationText(reply.timing.run_ms * 1000)}` +
        (symbols.length ? `, on random inputs with ${symbols.join(", ")}.` : "."),
    ),
    reply.printed && html("pre", {}, [reply.printed].flat().join("\n")),
  ];
}

/** A line must not break inside a number, as it would at the minus of an exponent. */
function listed(elements) {
  const unbroken = (text, i) => [i > 0 && ", ", html("span", { class: "figure" }, text)];
  return html("code", {}, elements.map(unbroken));
}

function values(reply) {
  const named = Object.entries(reply.watched ?? {});
  if (reply.ok) named.unshift(["result", reply.result]);
  const rows = named
    .flatMap(([name, value]) => valueRows(name, value))
    .map(([name, type, elements]) => [html("code", {}, name), typeCell(type), listed(elements)]);
  return rows.length > 0 && [heading("Values"), table(["Name", "Struct info", "Elements"], rows)];
}

function profile({ kernels }, link) {
  const bar = timeBars(kernels);
  const slowest = kernels.toSorted((a, b) => b.micros - a.micros).slice(0, MOST_KERNELS_SHOWN);
  const rows = slowest.map((kernel) => [
    html("span", { title: kernel.method ?? "" }, kernel.kernel),
    html("span", { class: "chips" }, kernel.bindings.map(link)),
    bar(kernel),
  ]);
  const rest = kernels.length - slowest.length;
  return [
    heading("Profile of the optimized plan"),
    table(["Kernel", "Covers", ">Time"], rows),
    rest > 0 && note(`And ${countText(rest, "faster kernel")}.`),
  ];
}

function modules(times) {
  const bar = timeBars(times);
  const rows = times.slice(1).map((time) => [html("code", {}, time.module), bar(time)]);
  return [heading("Profile by module"), table(["Module", ">Time"], rows)];
}

function trace(entries, link) {
  const bar = timeBars(entries);
  const rows = entries.map((entry) => [
    [
      link(entry.name),
      entry.nans > 0 && badge("error", `${entry.nans} NaN`),
      entry.infinities > 0 && badge("warning", `${entry.infinities} inf`),
    ],
    entry.shape && typeCell(typeText({ kind: "tensor", ...entry })),
    ...[entry.min, entry.max, entry.mean].map(numberText),
    bar(entry),
  ]);
  return [heading("Trace"), table(["Binding", "Shape", ">Min", ">Max", ">Mean", ">Time"], rows)];
}

export function runReport(reply, link) {
  return [
    summary(reply, link),
    values(reply),
    reply.profile?.kernels.length > 0 && profile(reply.profile, link),
    reply.modules?.length > 1 && modules(reply.modules),
    reply.trace?.length > 0 && trace(reply.trace, link),
  ];
}
