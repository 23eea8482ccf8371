// Struct info, numbers and values as text.

const MOST_ELEMENTS_SHOWN = 16;

function dimensions(known, rank) {
  if (typeof known === "string") return known;
  if (known) return known.join(", ");
  return rank === undefined ? "..." : Array(rank).fill("?").join(", ");
}

function tupleText(fields) {
  if (fields.length > 1 && new Set(fields).size === 1) return `${fields.length} × ${fields[0]}`;
  return `(${fields.join(", ")}${fields.length === 1 ? "," : ""})`;
}

export function typeText(info) {
  switch (info?.kind) {
    case undefined:
      return "";
    case "tensor":
      return `${info.dtype ?? "?"}[${dimensions(info.shape, info.ndim)}]`;
    case "shape":
      return `shape[${dimensions(info.values, info.ndim)}]`;
    case "prim":
      return `prim[${info.dtype}${info.value === undefined ? "" : `, ${info.value}`}]`;
    case "tuple":
      return tupleText(info.fields.map(typeText));
    case "dtensor":
      return `${typeText(info.tensor)} @ ${info.placement}`;
    case "func":
      return `fn(${info.params?.map(typeText).join(", ") ?? "..."}) -> ${typeText(info.return)}`;
    default:
      return info.kind;
  }
}

/** For the edges of the graph, where room is short: `f32[n, 4]`. */
export function shortTypeText(info) {
  return typeText(info).replace(/\b(bf|f|i|u)(?:loat|nt|int)(\d+)\[/g, "$1$2[");
}

export function numberText(value) {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return String(value ?? "");
  const size = Math.abs(value);
  return size < 1e-3 || size >= 1e6 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

export function durationText(micros) {
  return micros < 1000 ? `${micros.toFixed(1)} µs` : `${(micros / 1000).toFixed(2)} ms`;
}

export function countText(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A value as rows of [name, type, elements], one for each field of a tuple. */
export function valueRows(name, value) {
  if (value?.kind === "tuple") {
    return value.fields.flatMap((field, i) => valueRows(value.names?.[i] ?? `${name}[${i}]`, field));
  }
  if (value?.kind !== "tensor") return [[name, typeText(value), [String(value?.value ?? "")]]];
  const shown = value.data.slice(0, MOST_ELEMENTS_SHOWN).map(numberText);
  const rest = value.data.length - shown.length;
  if (rest) shown.push(`… ${rest.toLocaleString("en")} more`);
  return [[name, typeText(value), shown]];
}

export function shorten(text, most) {
  return text.length <= most ? text : `${text.slice(0, most - 1)}…`;
}

/** Exported names differ at their ends. */
export function shortenName(name, most) {
  return name.length <= most ? name : `…${name.slice(1 - most)}`;
}
