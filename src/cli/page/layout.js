// Lays the graph out in ranks from top to bottom, after Sugiyama: ranks, waypoints, order, then positions.
// A loop or a branch is a large node that holds a layout for each of its regions.

const NODE = { width: 184, height: 40 };
const STUB = { width: 124, height: 22 };
const GAP = { rank: 32, node: 26, waypoint: 12, region: 14, title: 22 };
/** The longest edges are left out once a region has this many waypoints; a selected node still shows them. */
const WAYPOINT_BUDGET = 40000;
const SWEEPS = 8;

const isStub = (node) => node.role === "entry" || node.role === "exit";
const cellOf = (rank, width, height, node) => ({ rank, width, height, node, above: [], below: [], x: 0, order: 0 });

/** As early as its inputs allow. But a side branch that only feeds later nodes sinks until it is just above them. */
function assignRanks(members) {
  const branches = new Set();
  for (const node of members) {
    node.rank = largest(node.inputs, (input) => (input.node.rank ?? 0) + 1);
    const isPrivate = ({ node: source }) =>
      source.readers.length === 1 && (branches.has(source) || source.inputs.length === 0);
    if (node.inputs.length > 0 && node.inputs.every(isPrivate)) branches.add(node);
  }
  for (const node of [...[...branches].reverse(), ...members.filter((member) => member.inputs.length === 0)])
    if (node.readers.length > 0)
      node.rank = node.readers.reduce((least, reader) => Math.min(least, reader.rank), Infinity) - 1;
}

/** All edges from one node share one trunk of waypoints. Returns the cells, and each edge as a pair of them. */
function makeCells(members) {
  const cells = members.map((node) => (node.cell = cellOf(node.rank, node.width, node.height, node)));
  const reachOf = (node) => largest(node.readers, (reader) => reader.rank - node.rank - 1);
  const links = [];
  const link = (from, to, source) => {
    from.below.push(to);
    to.above.push(from);
    links.push({ from, to, source });
  };
  let budget = WAYPOINT_BUDGET;
  for (const [node, reach] of members.map((node) => [node, reachOf(node)]).sort((a, b) => a[1] - b[1])) {
    const trunk = [node.cell];
    for (budget -= reach; budget >= 0 && trunk.length <= reach; ) {
      const waypoint = cellOf(node.rank + trunk.length, 0, 0);
      link(trunk.at(-1), waypoint, node);
      trunk.push(waypoint);
      cells.push(waypoint);
    }
    for (const reader of node.readers) {
      const last = trunk[reader.rank - node.rank - 1];
      if (last) link(last, reader.cell, node);
      else links.push({ from: node.cell, to: reader.cell, source: node, hidden: true });
    }
  }
  return { cells, links };
}

/** Starts from a depth-first order, then sorts each rank by the mean position of its neighbours. */
function orderRanks(cells) {
  const ranks = [];
  const seen = new Set();
  for (const pending = cells.filter((cell) => cell.above.length === 0).reverse(); pending.length > 0; ) {
    const cell = pending.pop();
    if (seen.has(cell)) continue;
    seen.add(cell);
    cell.order = (ranks[cell.rank] ??= []).push(cell);
    for (const next of cell.below.toReversed()) pending.push(next);
  }
  const rows = ranks.filter(Boolean);
  sweep(rows, (row, side) => {
    // A cell without neighbours on that side keeps its place.
    const movable = row.filter((cell) => cell[side].length > 0);
    for (const cell of movable) cell.mean = sum(cell[side], (other) => other.order) / cell[side].length;
    movable.sort((a, b) => b.mean - a.mean || b.order - a.order);
    for (const [index, cell] of row.entries()) if (cell[side].length > 0) row[index] = movable.pop();
    for (const [index, cell] of row.entries()) cell.order = index;
  });
  return rows;
}

/** Up and down by turns, ending on the way down. */
function sweep(rows, visit) {
  for (let pass = SWEEPS; pass >= 0; --pass)
    for (const row of pass % 2 ? rows.toReversed() : rows) visit(row, pass % 2 ? "below" : "above");
}

/** Where a cell would like to be, and how much: a chain of nodes stays straight, and so does a trunk. */
function wishOf(cell, side) {
  const alike = cell[side].filter((other) => !other.node === !cell.node);
  const guides = alike.length > 0 ? alike : cell[side];
  if (guides.length === 0) return [cell.x, 0.1];
  const weight = alike.length === 0 ? 0.01 : cell.node ? 20 : 1;
  return [sum(guides, (other) => other.x) / guides.length, weight];
}

/** The positions nearest to the wishes that keep the order and the gaps: cells that collide are pooled. */
function placeRow(row, side) {
  const pools = [];
  let offset = 0;
  for (const [index, cell] of row.entries()) {
    const before = row[index - 1];
    if (before) offset += (before.width + cell.width) / 2 + (before.node || cell.node ? GAP.node : GAP.waypoint);
    cell.offset = offset;
    const [wish, weight] = wishOf(cell, side);
    const pool = { start: index, x: wish - offset, weight };
    while (pools.length > 0 && pools.at(-1).x > pool.x) {
      const other = pools.pop();
      pool.x = (pool.x * pool.weight + other.x * other.weight) / (pool.weight += other.weight);
      pool.start = other.start;
    }
    pools.push(pool);
  }
  for (const [index, pool] of pools.entries())
    for (const cell of row.slice(pool.start, pools[index + 1]?.start)) cell.x = pool.x + cell.offset;
}

function measure(node) {
  Object.assign(node, isStub(node) ? STUB : NODE);
  if (node.regions.length === 0) return;
  node.parts = node.regions.map((region) => ({ label: region.label, ...arrange(membersOf.get(region.index)) }));
  node.width = Math.max(NODE.width, GAP.region + sum(node.parts, (part) => part.width + 3 * GAP.region));
  node.height += GAP.title + largest(node.parts, (part) => part.height) + 3 * GAP.region;
}

/** Positions are relative to the region's corner. A cell's x is its middle. */
function arrange(members) {
  members.forEach(measure);
  assignRanks(members);
  const { cells, links } = makeCells(members);
  const rows = orderRanks(cells);
  sweep(rows, placeRow);
  const left = cells.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity);
  let y = 0;
  for (const row of rows) {
    const height = largest(row, (cell) => cell.height);
    for (const cell of row) Object.assign(cell, { x: Math.round(cell.x - left), y, bottom: y + height });
    const slant = largest(row, (cell) => largest(cell.below, (next) => Math.abs(next.x - left - cell.x)));
    y += height + GAP.rank + Math.round(Math.min(slant / 12, 3 * GAP.rank));
    if (row === rows.at(-1)) y = row[0].bottom;
  }
  return { cells, links, width: largest(cells, (cell) => cell.x + cell.width / 2), height: y };
}

/** Gives each node its `x` and `y` on the whole drawing. Returns the size, the edges and the frames of the regions. */
function layOut() {
  const drawing = { links: [], frames: [] };
  const settle = (layout, left, top) => {
    for (const link of layout.links) drawing.links.push(link);
    for (const cell of layout.cells) {
      Object.assign(cell, { x: cell.x + left, y: cell.y + top, bottom: cell.bottom + top });
      if (!cell.node) continue;
      const node = Object.assign(cell.node, { x: cell.x - cell.width / 2, y: cell.y });
      let x = node.x + GAP.region;
      for (const part of node.parts ?? []) {
        const [y, width] = [node.y + NODE.height, part.width + 2 * GAP.region];
        drawing.frames.push({ label: part.label, x, y, width, height: node.height - NODE.height - GAP.region });
        settle(part, x + GAP.region, y + GAP.title + GAP.region);
        x += width + GAP.region;
      }
    }
  };
  const outermost = arrange(membersOf.get(-1) ?? []);
  settle(outermost, 0, 0);
  return { ...drawing, width: outermost.width, height: outermost.height };
}

