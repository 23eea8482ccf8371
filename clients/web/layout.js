// Lays a graph out in rows, from top to bottom, in time about linear in its size.

const GAP = 20;
const LANE_WIDTH = 2;
const SWEEPS = 6;
/** Linked boxes that are less out of line than this are lined up. */
const SNAP = 60;
/** An edge that spans more rows would only clutter the rows between, so it is not routed. */
const LONGEST_EDGE = 48;

const mean = (items) => items.reduce((sum, item) => sum + item.x, 0) / items.length;

/** Each box goes as low as its users allow, which keeps a weight beside its operator. */
function assignRows(boxes) {
  for (const box of boxes) {
    box.row = box.sources.reduce((row, source) => Math.max(row, source.row + 1), 0);
  }
  for (const box of boxes.toReversed()) {
    if (!box.users.length) continue;
    box.row = box.users.reduce((row, user) => Math.min(row, user.row - 1), Infinity);
  }
}

function addCell(rows, cell) {
  Object.assign(cell, { above: [], below: [], x: 0 });
  (rows[cell.row] ??= []).push(cell);
  return cell;
}

function link(upper, lower) {
  upper.below.push(lower);
  lower.above.push(upper);
}

/** The edges from one box share a lane through the rows that they pass. */
function routeFrom(rows, source) {
  const lane = [source];
  return source.users.map((user) => {
    const span = user.row - source.row;
    if (span > LONGEST_EDGE) return { source, user, via: null };
    while (lane.length < span) {
      const cell = addCell(rows, { row: source.row + lane.length, width: LANE_WIDTH });
      link(lane.at(-1), cell);
      lane.push(cell);
    }
    link(lane[span - 1], user);
    return { source, user, via: lane.slice(1, span) };
  });
}

/** Puts cells, in their order, as near their wishes as they fit: those that collide move as one. */
function pack(row) {
  const groups = [];
  let offset = 0;
  for (const cell of row) {
    cell.offset = offset + cell.width / 2;
    offset += cell.width + GAP;
    groups.push({ x: cell.wish - cell.offset, cells: [cell] });
    while (groups.length > 1 && groups.at(-2).x > groups.at(-1).x) {
      const [right, left] = [groups.pop(), groups.at(-1)];
      const share = right.cells.length / (left.cells.length + right.cells.length);
      left.x += (right.x - left.x) * share;
      left.cells.push(...right.cells);
    }
  }
  for (const group of groups) for (const cell of group.cells) cell.x = group.x + cell.offset;
}

function sweep(rows, neighboursOf) {
  for (const row of rows) {
    for (const cell of row) {
      const neighbours = neighboursOf(cell);
      cell.wish = neighbours.length ? mean(neighbours) : cell.x;
    }
    row.sort((a, b) => a.wish - b.wish);
    pack(row);
    // Without a pull to the middle, a deep model drifts sideways with every block.
    const drift = mean(row) * 0.15;
    for (const cell of row) cell.x -= drift;
  }
}

/** How far each way a cell can move before it meets a neighbour. */
function roomOf({ left, right, width }) {
  const reach = (other) => (other.width + width + GAP) / 2;
  return [left ? left.x + reach(left) : -Infinity, right ? right.x - reach(right) : Infinity];
}

/** Puts `first` and as many cells under it as have room on one vertical line. */
function alignFrom(first) {
  const run = [];
  let [least, most] = [-Infinity, Infinity];
  for (let cell = first; cell; ) {
    const [from, to] = roomOf(cell);
    if (Math.max(least, from) > Math.min(most, to)) break;
    [least, most] = [Math.max(least, from), Math.min(most, to)];
    run.push(cell);
    const { x } = cell;
    const isLane = !cell.sources;
    const follows = (next) => (isLane ? !next.sources : next.sources && Math.abs(next.x - x) < SNAP);
    cell = cell.below.find((next) => !next.isAligned && follows(next));
  }
  const x = Math.min(most, Math.max(least, mean(run)));
  for (const cell of run) Object.assign(cell, { x, isAligned: true });
}

function straighten(rows) {
  for (const row of rows) {
    row.forEach((cell, i) => Object.assign(cell, { left: row[i - 1], right: row[i + 1] }));
  }
  const cells = rows.flat();
  for (const box of cells) if (box.sources && !box.isAligned) alignFrom(box);
  for (const lane of cells) if (!lane.isAligned) alignFrom(lane);
}

/**
 * Each box has a `width`, and `sources` that come before it. This sets its `row`, its centre `x`
 * and its `users`. An edge has the cells that it goes `via`, or null if it is too long to route.
 */
export function layOut(boxes) {
  for (const box of boxes) box.users = [];
  for (const box of boxes) for (const source of box.sources) source.users.push(box);
  assignRows(boxes);
  const sparseRows = [];
  for (const box of boxes) addCell(sparseRows, box);
  const edges = boxes.flatMap((box) => routeFrom(sparseRows, box));
  const rows = sparseRows.filter(Boolean);
  for (let i = 0; i < SWEEPS; i++) {
    sweep(rows.toReversed(), (cell) => cell.below);
    sweep(rows, (cell) => cell.above);
  }
  for (let i = 0; i < SWEEPS; i++) sweep(rows, (cell) => [...cell.above, ...cell.below]);
  straighten(rows);

  const cells = rows.flat();
  const left = cells.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity);
  for (const cell of cells) cell.x -= left;
  const width = cells.reduce((most, cell) => Math.max(most, cell.x + cell.width / 2), 0);
  return { edges, width, rowCount: sparseRows.length };
}
