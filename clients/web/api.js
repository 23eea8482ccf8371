// Requests to the daemon. One is a `route` and its `fields`, pairs of a name and a string or a
// File, which go as a multipart form both from here and from curl.

const TOKEN_KEY = "relaxd-token";
const HUGE_INTEGER = /[[,:]-?\d{16,}[,\]}]/;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? "",
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
};

const urlOf = (route) => new URL(`v1/${route}`, location.href).href;

export const withFlag = ({ route, fields }, flag) => ({ route, fields: [...fields, [flag, "true"]] });

/** A double cannot hold every 64-bit integer, so those stay as their digits. */
function parseExactly(text) {
  if (!HUGE_INTEGER.test(text)) return JSON.parse(text);
  const isHuge = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, context) => (isHuge(value) && context?.source) || value);
}

function send({ route, fields }, accept, signal) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  const headers = { Accept: accept };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  return fetch(urlOf(route), { method: "POST", body, headers, signal });
}

const post = async (request, accept, signal) => (await send(request, accept, signal)).text();

function noReply(error) {
  const message = `no reply from the daemon: ${error.message}`;
  return { ok: false, diagnostics: [{ severity: "error", code: "no-reply", message }] };
}

/** Saves the reply as a file, and gives the diagnostics that say why there is none. */
export async function download(request, name) {
  try {
    const response = await send(request, "application/x-tar");
    if (!response.ok) return (await response.json()).diagnostics;
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
    return [];
  } catch (error) {
    return noReply(error).diagnostics;
  }
}

/** The reply. Without one, a failure in the same form. Only an abort throws. */
export async function fetchJson(request, signal) {
  try {
    return parseExactly(await post(request, "application/json", signal));
  } catch (error) {
    signal.throwIfAborted();
    return noReply(error);
  }
}

/** The printed program of a text reply, without what follows it; empty if there is none. */
export async function fetchProgram(request, signal) {
  const text = await post(request, "text/plain", signal).catch(() => "");
  signal.throwIfAborted();
  return /^(impure )?fn /.test(text) ? text.slice(0, text.lastIndexOf("\n}\n") + 3) : "";
}

/** Runs tasks of which only the newest matters: starting one aborts the one before. */
export class Latest {
  #controller = new AbortController();

  abort() {
    this.#controller.abort();
  }

  async start(task) {
    this.abort();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }
}

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curlField([name, value]) {
  if (typeof value === "string") return `--form-string ${shellQuoted(`${name}=${value}`)}`;
  return `-F ${shellQuoted(`${name}=@"${value.name.replace(/["\\]/g, "\\$&")}"`)}`;
}

/** The token stays out of the command, which may be shared. */
export function asCurl({ route, fields }) {
  const words = [`curl ${shellQuoted(`${urlOf(route)}?format=text`)}`];
  if (token.get()) words.push('-H "Authorization: Bearer $RELAXD_TOKEN"');
  return [...words, ...fields.map(curlField)].join(" \\\n  ");
}
