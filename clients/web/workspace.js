// What the user has given (a module, files and fields), and the requests that follow from it.

import { byId, html, replaceContent } from "./dom.js";

const FIELDS = ["assume", "shapes", "inputs", "watch", "seed"];
const TEXT_FILE = /\.(json|relax|txt)$/i;
const MOST_EDITED_BYTES = 2 << 20;

const isInput = (file) => file.name.endsWith(".npy");

function partName(file) {
  if (isInput(file)) return file.name.slice(0, -".npy".length);
  return file.name.endsWith(".safetensors") ? "weights" : file.name;
}

/** The request in a text that holds a whole one, as pasted from a curl command; or null. */
function envelopeIn(text) {
  try {
    const document = JSON.parse(text);
    return document.module || document.model ? document : null;
  } catch {
    return null;
  }
}

/** A field holds several values with `;` between them. */
function listed(id) {
  const values = byId(id).value.split(";").map((value) => value.trim());
  return values.filter(Boolean).map((value) => [id, value]);
}

export class Workspace {
  #editor;
  #onChange;
  /** The module, while it is a file that the editor only shows. */
  #moduleFile = null;
  #attachments = [];

  constructor(editor, onChange) {
    this.#editor = editor;
    this.#onChange = onChange;
    byId("edit").addEventListener("click", () => {
      this.#setFiles(null, this.#attachments.filter(isInput));
      onChange();
    });
  }

  /** The module's text, or null if it is a file. */
  get text() {
    return this.#moduleFile ? null : this.#editor.text;
  }

  /** What `load` takes. Files cannot be kept. */
  get draft() {
    const fields = Object.fromEntries(FIELDS.map((id) => [id, byId(id).value]));
    return this.#moduleFile ? null : { ...fields, text: this.text };
  }

  load(draft) {
    for (const id of FIELDS) byId(id).value = draft[id] ?? "";
    this.#editor.text = draft.text;
    this.#setFiles(null, []);
  }

  /** Returns whether one of the files is a module. The others go along with the module. */
  async addFiles(files) {
    const module = files.find(({ name }) => /\.onnx(\.gz)?$/i.test(name) || TEXT_FILE.test(name));
    const others = files.filter((file) => file !== module);
    if (module) {
      const isEditable = TEXT_FILE.test(module.name) && module.size <= MOST_EDITED_BYTES;
      this.load({ text: isEditable ? await module.text() : "" });
      this.#moduleFile = isEditable ? null : module;
    }
    const kept = this.#attachments.filter((old) => !others.some(({ name }) => name === old.name));
    this.#setFiles(this.#moduleFile, [...kept, ...others]);
    return Boolean(module);
  }

  request(route) {
    const isRun = route === "run";
    const envelope = envelopeIn(this.text);
    const files = this.#attachments.filter((file) => isRun || !isInput(file));
    const fields = [...listed("assume"), ...listed("shapes")];
    if (!byId("function").hidden) fields.push(["function", byId("function").value]);
    if (isRun) {
      const hasInputs = files.some(isInput) || envelope?.inputs;
      const inputs = byId("inputs").value.trim() || (hasInputs ? "" : "random");
      if (inputs) fields.push(["inputs", inputs]);
      fields.push(...listed("watch"), ...listed("seed"));
    }
    fields.push(...files.map((file) => [partName(file), file]));
    fields.push([envelope ? "request" : "module", this.#moduleFile ?? this.text]);
    return { route, fields };
  }

  #remove(file) {
    if (file === this.#moduleFile) this.load({ text: "" });
    else this.#setFiles(this.#moduleFile, this.#attachments.filter((other) => other !== file));
    this.#onChange();
  }

  #setFiles(moduleFile, attachments) {
    this.#moduleFile = moduleFile;
    this.#attachments = attachments;
    const files = [moduleFile, ...attachments].filter(Boolean);
    const chip = (file) =>
      html("button", { "aria-label": `Remove ${file.name}`, onclick: () => this.#remove(file) }, `${file.name} ×`);
    replaceContent(byId("files"), files.map(chip));
    byId("drop-hint").hidden = files.length > 0;
    byId("edit").hidden = !moduleFile;
    this.#editor.readOnly = Boolean(moduleFile);
  }
}
