// The facts of Page.cpp as nodes, steps and buffers that refer to each other, and the selection that all views share.

const facts = JSON.parse(byId("facts").textContent);
const { nodes, regions, program } = facts;
const steps = program?.steps ?? [];
const buffers = program?.buffers ?? [];
const timing = program?.timing;
const kernels = steps.filter((step) => !step.interpreted);
const totalSeconds = timing ? sum(steps, (step) => step.seconds) : 0;
const shareOf = (seconds) => (totalSeconds > 0 ? seconds / totalSeconds : 0);

/** A node with several steps takes the first of their families. */
const FAMILIES = {
  unsupported: "not supported",
  interpreted: "interpreted",
  contraction: "contraction",
  window: "window",
  routine: "routine",
  reduction: "reduction",
  map: "map",
  deferred: "compiled during a run",
  absent: "no kernel",
};
const LAYOUT_OPS = new Set(["reshape", "transpose", "slice", "broadcast", "concat", "reverse", "pad"]);

function familyOf({ name, interpreted }) {
  if (interpreted) return "interpreted";
  if (/^(conv|gemm|winograd)/.test(name)) return "contraction";
  if (/^(depthwise|pool)/.test(name)) return "window";
  if (/^(map|copy|fill|transpose|table)_/.test(name)) return "map";
  return name.startsWith("reduce") ? "reduction" : "routine";
}

for (const [index, step] of steps.entries()) {
  Object.assign(step, { type: "kernel", index, family: familyOf(step), buffers: [] });
  step.layers = step.layers.map((layer) => facts.names[layer]);
}

for (const [index, buffer] of buffers.entries()) {
  Object.assign(buffer, { type: "buffer", index, name: quantity(buffer.bytes, "B") });
  buffer.users = buffer.users.map((user) => steps[user]);
  buffer.family = buffer.users[0].family;
  for (const user of buffer.users) user.buffers.push(buffer);
}

for (const [index, node] of nodes.entries())
  Object.assign(node, { type: "node", index, name: facts.names[node.name], readers: [], regions: [] });
for (const node of nodes) {
  node.inputs = node.inputs.map(([source, output]) => ({ node: nodes[source], tensor: nodes[source].outputs[output] }));
  for (const source of new Set(node.inputs.map((input) => input.node))) source.readers.push(node);
}
for (const [index, region] of regions.entries()) nodes[region.owner].regions.push(Object.assign(region, { index }));

// Steps know their nodes by name alone, so the nodes of one name form one layer.
const ops = nodes.filter((node) => node.role === "op");
const stepsOfLayer = groupBy(steps, (step) => step.layers);
const deferredLayers = new Set(program?.deferred.map((layer) => facts.names[layer]));

function layerOf(name, members, own) {
  const families = new Set([...own.map((step) => step.family), deferredLayers.has(name) ? "deferred" : "absent"]);
  return {
    nodes: members,
    steps: own,
    kernels: new Set(own.filter((step) => !step.interpreted)),
    seconds: timing ? sum(own, (step) => step.seconds) : 0,
    family: program ? Object.keys(FAMILIES).find((family) => families.has(family)) : "unplanned",
  };
}

const layers = new Map();
for (const [name, members] of groupBy(ops, (node) => node.name)) {
  layers.set(name, layerOf(name, members, stepsOfLayer.get(name) ?? []));
  for (const node of members) node.layer = layers.get(name);
}
for (const node of nodes) node.family = "unsupported" in node ? "unsupported" : (node.layer?.family ?? "port");

function areFused(a, b) {
  if (!a.layer || !b.layer || a.layer === b.layer) return false;
  for (const kernel of a.layer.kernels) if (b.layer.kernels.has(kernel)) return true;
  return false;
}

/** A pass that merges a chain of nodes may keep only the names at its ends. Those between join the ends' kernels. */
function closeGapsInKernels() {
  const gaps = ops.filter(
    (node) => node.family === "absent" && node.layer.nodes.length === 1 && node.regions.length === 0,
  );
  const [above, below] = [new Map(), new Map()];
  for (const node of gaps) above.set(node, above.get(node.inputs[0]?.node) ?? node.inputs[0]?.node);
  for (const node of gaps.toReversed()) below.set(node, below.get(node.readers.at(-1)) ?? node.readers.at(-1));
  for (const node of gaps) {
    const [first, last] = [above.get(node), below.get(node)];
    if (!first || !last || !areFused(first, last)) continue;
    const shared = [...first.layer.kernels].filter((kernel) => last.layer.kernels.has(kernel));
    for (const kernel of shared) kernel.layers.splice(kernel.layers.indexOf(last.name), 0, node.name);
    Object.assign(node.layer, layerOf(node.name, [node], shared));
    node.family = node.layer.family;
  }
}
closeGapsInKernels();

// A loop that the compiler recognises, such as an LSTM, is built anew, and all its kernels bear the loop's name.
const membersOf = groupBy(nodes, (node) => node.region);
for (const owner of nodes.filter((node) => node.regions.length > 0 && node.layer.kernels.size > 0)) {
  const inner = owner.regions.flatMap((region) => membersOf.get(region.index)).filter((node) => node.layer);
  if (inner.every((node) => node.family === "absent" && node.regions.length === 0))
    for (const node of inner) Object.assign(node, { host: owner, family: owner.family });
}

const nodesOf = (step) => step.layers.flatMap((name) => layers.get(name)?.nodes ?? []);
const kindsOf = (step) => step.layers.flatMap((name) => layers.get(name)?.nodes[0].kind ?? []);

for (const kernel of kernels) {
  const sharers = kernel.layers.flatMap((name) => layers.get(name) ?? []);
  if (sharers.length > 1) for (const layer of sharers) layer.isFused = true;
}

/** `item` is what was chosen; the rest is what goes with it. */
const selection = { item: null, nodes: new Set(), steps: new Set(), buffers: new Set() };
const selectionListeners = [];
const addressOf = (item) => `#${item.type}-${item.index}`;

function itemAt(address) {
  const [, type, index] = /^#(node|kernel|buffer)-(\d+)$/.exec(address) ?? [];
  return { node: nodes, kernel: steps, buffer: buffers }[type]?.[index];
}

function select(item) {
  const own = item?.type === "kernel" ? [item] : (item?.users ?? (item?.host ?? item)?.layer?.steps ?? []);
  selection.item = item ?? null;
  selection.steps = new Set(own);
  selection.nodes = new Set([...(item?.type === "node" ? [item] : []), ...own.flatMap(nodesOf)]);
  selection.buffers = new Set(item?.type === "buffer" ? [item] : own.flatMap((step) => step.buffers));
  for (const listener of selectionListeners) listener();
}

