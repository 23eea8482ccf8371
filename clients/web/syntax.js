// The tokens of the printed program. They fit JSON too.

const KEYWORDS = new Set(
  "fn impure return if else loop limit while require outputs true false null".split(" "),
);
const TYPES = /^(bool|b?float\d+\w*|u?int\d+|object)$/;
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"(?:[^"\\\n]|\\.)*"?)/,
    /(?<quoted>`(?:[^`\\\n]|\\.)*`?)/,
    /(?<number>\d[\w.]*)/,
    /(?<name>[A-Za-z_][\w.]*)/,
    /(?<mark>->|[<>=!]=|\S)/,
  ].map((part) => part.source).join("|"),
  "gu",
);

function unescaped(text) {
  const controls = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f" };
  return text.slice(1, -1).replace(/\\(?:u([\da-f]{4})|(.))/gi, (_, code, letter) =>
    code ? String.fromCharCode(parseInt(code, 16)) : (controls[letter] ?? letter),
  );
}

function classify(match) {
  const [text] = match;
  const { comment, string, quoted, number, name } = match.groups;
  if (comment) return { kind: "comment" };
  if (string) return { kind: "string", value: unescaped(text) };
  if (quoted) return { kind: "name", value: unescaped(text) };
  if (number) return { kind: "number" };
  if (!name) return { kind: "mark" };
  if (KEYWORDS.has(text)) return { kind: "keyword" };
  if (TYPES.test(text)) return { kind: "type" };
  return { kind: match.input[match.index + text.length] === "(" ? "call" : "name", value: text };
}

/** Each token has a `kind`, its `text`, its `start` in the line, and a name or string its `value`. */
export function tokenizeLine(line) {
  return Array.from(line.matchAll(TOKEN), (match) => ({
    ...classify(match),
    text: match[0],
    start: match.index,
  }));
}

/** The tokens but for comments, each with its `line`, counted from 1. */
export function tokenize(text) {
  return text.split("\n").flatMap((content, index) =>
    tokenizeLine(content)
      .filter((token) => token.kind !== "comment")
      .map((token) => Object.assign(token, { line: index + 1 })),
  );
}
