// The parts of the page that know nothing of modules: tabs, the theme, dialogs and dropped files.

import { token } from "./api.js";
import { byId, onEnter } from "./dom.js";

const THEME_KEY = "relaxd-theme";

/** Gives a function that opens a tab by its panel's id. */
export function setUpTabs(onOpen) {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  const panelOf = (tab) => tab.getAttribute("aria-controls");
  const open = (id) => {
    for (const tab of tabs) {
      const isOpen = panelOf(tab) === id;
      tab.setAttribute("aria-selected", isOpen);
      tab.tabIndex = isOpen ? 0 : -1;
      byId(panelOf(tab)).hidden = !isOpen;
    }
    onOpen(id);
  };
  tabs.forEach((tab, i) => {
    tab.addEventListener("click", () => open(panelOf(tab)));
    tab.addEventListener("keydown", ({ key }) => {
      const index = { ArrowLeft: i - 1, ArrowRight: i + 1, Home: 0, End: -1 }[key];
      if (index === undefined) return;
      const next = tabs.at(index % tabs.length);
      next.focus();
      open(panelOf(next));
    });
  });
  return open;
}

/** The system's choice holds until the user makes one. */
export function setUpTheme() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
  byId("theme").addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
    localStorage.setItem(THEME_KEY, style.colorScheme);
  });
}

export function askForToken() {
  if (byId("token-dialog").open) return;
  byId("token-value").value = token.get();
  byId("token-dialog").showModal();
}

export function setUpDialogs(onToken) {
  const save = () => {
    token.set(byId("token-value").value.trim());
    byId("token-dialog").close();
    onToken();
  };
  byId("token").addEventListener("click", askForToken);
  byId("token-save").addEventListener("click", save);
  onEnter(byId("token-value"), save);
  byId("curl-close").addEventListener("click", () => byId("curl-dialog").close());
}

/** Browsers give the clipboard only to pages on localhost or HTTPS, so the command is shown too. */
export async function offerCommand(command) {
  const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
  byId("curl-title").textContent = copied ? "Copied to the clipboard" : "Copy this command";
  byId("curl-command").textContent = command;
  byId("curl-dialog").showModal();
  if (!copied) getSelection().selectAllChildren(byId("curl-command"));
}

export function setUpFiles(onFiles) {
  const picker = byId("picker");
  byId("open").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    onFiles([...picker.files]);
    picker.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") onFiles([...event.dataTransfer.files]);
    });
  }
}
