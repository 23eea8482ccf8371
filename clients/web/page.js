// Ties the editor, the daemon and the views together.

import { analyze, locate } from "./analysis.js";
import { asCurl, download, fetchProgram, Latest, withFlag } from "./api.js";
import * as chrome from "./chrome.js";
import { byId, html, onEnter, replaceContent } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { countText, typeText } from "./format.js";
import { GraphView } from "./graph.js";
import { assumptionsReport, diagnosticItems, nameLinker, note, shapesReport, suggestionBar } from "./reports.js";
import { runReport, runTwice } from "./run.js";
import { Workspace } from "./workspace.js";

const TYPING_PAUSE_MS = 150;
const DRAFT_KEY = "relaxd-draft";
const MOST_DRAFT_CHARACTERS = 1 << 20;

const editor = new Editor(byId("source"), { label: "Module", onInput: checkSoon, onLine: selectLine });
const legalized = new Editor(byId("legalized"), { label: "Legalized program", readOnly: true });
const workspace = new Workspace(editor, check);
const graph = new GraphView(select);
const [checking, legalizing, running] = [new Latest(), new Latest(), new Latest()];

let analysis = null;
let view = "graph";
let typingTimer;

const entry = () => byId("function").value;
const entryNodes = () => analysis?.functions.get(entry()) ?? [];

// ---- Selection ----

function select(node) {
  if (node.line) editor.reveal(node.line);
  if (view === "graph") graph.select(node);
}

function selectLine(line) {
  if (view === "graph") graph.select(entryNodes().find((node) => node.line === line));
}

function goToDiagnostic({ subject, line, column }) {
  if (subject) select(subject);
  if (line) editor.focusAt(line, column);
}

// ---- Views ----

function assume(condition) {
  byId("assume").value = [byId("assume").value.trim(), condition].filter(Boolean).join("; ");
  check();
}

async function showLegalized(signal) {
  const program = analysis.reply.ok && (await fetchProgram(workspace.request("legalize"), signal));
  legalized.text = program || "# Only a module without errors has a legalized program.";
}

function showView() {
  if (!analysis) return;
  const inferred = analysis.inferred.get(entry());
  if (view === "graph") {
    graph.show(entryNodes());
  } else if (view === "bindings") {
    replaceContent(byId(view), shapesReport(entryNodes(), inferred, select));
  } else if (view === "assumptions") {
    const link = nameLinker(entryNodes(), select);
    replaceContent(byId(view), assumptionsReport(analysis.reply, inferred, link, assume));
  } else if (view === "legalized") {
    legalizing.start(showLegalized);
  }
}

function showStatus() {
  const count = (severity) => analysis.diagnostics.filter((d) => d.severity === severity).length;
  const found = ["error", "warning"].filter(count);
  byId("status").className = found[0] ?? "ok";
  byId("status").textContent = found.map((s) => countText(count(s), s)).join(", ") || "No errors";
}

function showSuggestion() {
  const content = suggestionBar(analysis?.inferred.get(entry()), assume);
  byId("suggestion").hidden = !content;
  replaceContent(byId("suggestion"), content);
}

/** Nothing of the module before may pass for a verdict on this one. */
function showWorking() {
  byId("status").className = "working";
  byId("status").textContent = "Checking…";
  for (const id of ["bindings", "assumptions"]) replaceContent(byId(id), note("Checking…"));
  replaceContent(byId("canvas"), note("Checking…"));
  byId("diagnostics").replaceChildren();
  legalizing.abort();
  legalized.text = "";
  showSuggestion();
}

function showHints() {
  const hints = new Map();
  const isStated = (node) => node.isAnnotated || node.role === "input" || node.role === "constant";
  for (const node of [...analysis.functions.values()].flat()) {
    if (!node.type || isStated(node)) continue;
    hints.set(node.line, [hints.get(node.line), typeText(node.type)].filter(Boolean).join("; "));
  }
  editor.annotate(hints, analysis.diagnostics);
}

/** Returns whether the module was checked for an entry that is no longer the chosen one. */
function listFunctions() {
  const names = [...analysis.functions.keys()];
  const asked = byId("function").hidden ? "main" : entry();
  const chosen = [entry(), "main"].find((name) => names.includes(name)) ?? names[0] ?? "main";
  replaceContent(byId("function"), names.map((name) => html("option", { value: name }, name)));
  byId("function").value = chosen;
  byId("function").hidden = names.length < 2 && chosen === "main";
  return chosen !== asked && names.length > 0;
}

// ---- Checking and running ----

function keepDraft() {
  const { draft } = workspace;
  if (draft?.text.length < MOST_DRAFT_CHARACTERS) sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
}

function check() {
  clearTimeout(typingTimer);
  keepDraft();
  document.body.classList.add("checking");
  byId("run-report").classList.add("stale");
  return checking.start(async (signal) => {
    analysis = await analyze(workspace.request("infer"), workspace.text, signal);
    if (listFunctions()) return check();
    editor.text = analysis.text;
    showStatus();
    showSuggestion();
    showHints();
    showView();
    replaceContent(byId("diagnostics"), diagnosticItems(analysis.diagnostics, goToDiagnostic));
    document.body.classList.remove("checking");
    if (analysis.diagnostics.some(({ code }) => code === "unauthorized")) chrome.askForToken();
  });
}

function checkSoon() {
  checking.abort();
  byId("examples").value = "";
  clearTimeout(typingTimer);
  document.body.classList.add("checking");
  typingTimer = setTimeout(check, TYPING_PAUSE_MS);
}

function showRun(...content) {
  byId("run-report").classList.remove("stale");
  replaceContent(byId("run-report"), content);
}

function run() {
  openTab("run");
  showRun(note("Running…"));
  running.start(async (signal) => {
    const reply = await runTwice(workspace.request("run"), signal);
    const errors = reply.diagnostics.filter(({ severity }) => severity === "error");
    const items = diagnosticItems(locate(errors, analysis?.functions ?? new Map()), goToDiagnostic);
    graph.showProfile(entryNodes(), reply.profile?.kernels ?? []);
    showView();
    showRun(html("ul", {}, items), runReport(reply, nameLinker(entryNodes(), select)));
  });
}

async function exportModel() {
  const refusals = await download(workspace.request("export"), "model.tar");
  const items = diagnosticItems(locate(refusals, analysis?.functions ?? new Map()), goToDiagnostic);
  if (refusals.length) replaceContent(byId("diagnostics"), items);
}

/** Forgets what belonged to the module before, and checks the new one. */
function startOver(firstView) {
  analysis = null;
  running.abort();
  graph.reset();
  showWorking();
  editor.annotate(new Map(), []);
  byId("function").replaceChildren();
  byId("function").hidden = true;
  showRun(note("Run shows the result, the time of each kernel, and figures for every binding."));
  openTab(firstView);
  return check();
}

async function openExample(example) {
  workspace.load(example);
  await startOver(example.view ?? "graph");
  if (example.view === "run") run();
}

async function openFiles(files) {
  const hasModule = await workspace.addFiles(files);
  byId("examples").value = "";
  await (hasModule ? startOver("graph") : check());
}

function shownRequest() {
  if (view === "run") return withFlag(workspace.request("run"), "trace");
  return workspace.request(view === "legalized" ? "legalize" : "infer");
}

// ---- Start ----

const openTab = chrome.setUpTabs((id) => {
  view = id;
  showView();
});
chrome.setUpTheme();
chrome.setUpDialogs(check);
chrome.setUpFiles(openFiles);

byId("examples").append(...EXAMPLES.map(({ title }, i) => html("option", { value: i }, title)));
byId("examples").addEventListener("change", ({ target }) => openExample(EXAMPLES[target.value]));
byId("function").addEventListener("change", check);
byId("curl").addEventListener("click", () => chrome.offerCommand(asCurl(shownRequest())));
byId("export").addEventListener("click", exportModel);
byId("start").addEventListener("click", run);
for (const id of ["assume", "shapes"]) byId(id).addEventListener("input", checkSoon);
for (const id of ["inputs", "watch", "seed"]) onEnter(byId(id), run);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
});

openExample(JSON.parse(sessionStorage.getItem(DRAFT_KEY)) ?? EXAMPLES[0]);
