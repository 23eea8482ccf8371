// Folds the nodes of each PyTorch module into one, so that a large model fits on the screen.

const GRAVEST_FIRST = ["error", "warning"];

/** The outermost module around `node` that is not in `open`, if there is one. */
function closedModuleOf(node, open) {
  const parts = node.module?.split(".") ?? [];
  const paths = parts.map((_, i) => parts.slice(0, i + 1).join("."));
  return paths.find((path) => !open.has(path));
}

function groupOf(module, members) {
  const last = members.at(-1);
  return {
    ...last,
    role: "group",
    module,
    members,
    operations: [module],
    uses: [...new Set(members.flatMap((member) => member.uses))],
    severity: GRAVEST_FIRST.find((level) => members.some((member) => member.severity === level)),
    micros: members.reduce((sum, member) => sum + (member.micros ?? 0), 0),
  };
}

/** Only neighbours are folded, so that a module that is called twice makes no cycle. */
export function grouped(nodes, open) {
  const runs = [];
  for (const node of nodes) {
    const module = closedModuleOf(node, open);
    if (module && module === runs.at(-1)?.module) runs.at(-1).members.push(node);
    else runs.push({ module, members: [node] });
  }
  const shown = runs.map(({ module, members }) => (members.length > 1 ? groupOf(module, members) : members[0]));
  const holders = new Map(runs.flatMap(({ members }, i) => members.map(({ name }) => [name, shown[i].name])));
  for (const node of shown) {
    node.drawnUses = node.uses.map((name) => holders.get(name)).filter((name) => name !== node.name);
  }
  return shown;
}

/** Opens the modules around `node`. */
export function openAround(node, open) {
  for (let module; (module = closedModuleOf(node, open)); ) open.add(module);
}

/** The modules to open so that the first picture has at least `enough` nodes, level by level. */
export function firstOpened(nodes, enough) {
  const open = new Set();
  for (;;) {
    const shown = grouped(nodes, open);
    const groups = shown.filter((node) => node.role === "group");
    if (shown.length >= enough || groups.length === 0) return open;
    for (const { module } of groups) open.add(module);
  }
}
