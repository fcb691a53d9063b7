// Describes what is selected, or else the model, with links to all that goes with it.

const MOST_LISTED = 40;

const figuresOf = (rows) => rows.filter(Boolean).map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]);
const describeFully = (tensor) => describeTensor(tensor) + (tensor.scale ? `, ${tensor.scale}` : "");

function listOf(title, items, describe) {
  if (items.length === 0) return null;
  const entries = items.slice(0, MOST_LISTED).map((item) => html("li", {}, describe(item)));
  const rest = items.length > MOST_LISTED && html("li", { class: "note" }, `and ${items.length - MOST_LISTED} more`);
  return [html("h3", {}, title), html("ul", {}, entries, rest)];
}

function linkTo(item, text, note) {
  const attributes = { class: `keyed ${item.family}`, href: addressOf(item) };
  const link = html("a", attributes, text, note && html("small", {}, note));
  link.addEventListener("click", () => select(item));
  return link;
}

const nodeLink = (node, note = shortened(node.name, 36)) =>
  linkTo(node, node.role === "input" || node.role === "output" ? node.name : node.kind, note);
const stepLink = (step) => linkTo(step, step.name, timing && quantity(step.seconds, "s"));
const bufferLink = (buffer) =>
  linkTo(buffer, buffer.name, `at ${buffer.offset.toLocaleString("en")}, from #${buffer.first} to #${buffer.last}`);
const heading = (item, text) => html("h2", { class: `keyed ${item.family}` }, text);

function fateOf(node) {
  if (node.family === "unsupported")
    return `This op is not supported${node.unsupported ? `: ${node.unsupported}` : "."}`;
  if (node.host) return "The compiler rebuilt the framed op around it as a whole, and these kernels do its work.";
  if (node.family === "interpreted") return "The interpreter runs this op, or a part of it.";
  if (node.family === "deferred") return "Its shapes depend on data, so it is compiled when a run has found them.";
  if (node.family !== "absent" || node.parts) return null;
  if (node.ops.every((op) => LAYOUT_OPS.has(op))) return "It has no kernel: its neighbours address its data in place.";
  return "It has no kernel: the compiler worked out its result, merged it into a neighbour, or found it unused.";
}

function describeNode(node) {
  const own = [...selection.steps];
  const namesakes = node.layer?.nodes.length ?? 1;
  const fate = fateOf(node);
  const seconds = node.layer?.seconds;
  const partners = [...selection.nodes].filter((other) => other.layer !== node.layer);
  return [
    heading(node, node.kind),
    html("p", { class: "name" }, node.name),
    fate && html("p", { class: "note" }, fate),
    namesakes > 1 &&
      html("p", { class: "note" }, `${namesakes} nodes have this name, and are listed with the same kernels.`),
    html("dl", {}, figuresOf([
      seconds > 0 && ["its kernels", `${quantity(seconds, "s")}, ${percent(shareOf(seconds))}`],
      node.ops.length > 0 && ["hub ops", node.ops.join(", ")],
    ])),
    listOf("Gives", node.outputs, describeFully),
    listOf("Reads", node.inputs, (input) => nodeLink(input.node, describeTensor(input.tensor))),
    listOf("Constants", node.constants, describeFully),
    listOf("Runs in", own, stepLink),
    listOf("Fused with", partners, (other) => nodeLink(other)),
    listOf("Read by", node.readers, (reader) => nodeLink(reader)),
  ];
}

function describeStep(step) {
  const counts = step.operations > 0;
  const unit = step.integer ? "OP" : "FLOP";
  return [
    heading(step, step.name),
    html("p", { class: "note" }, step.interpreted ? "An interpreted op" : `Kernel #${step.index}, a ${step.family}`),
    html("dl", {}, figuresOf([
      timing && ["time", quantity(step.seconds, "s")],
      timing && ["of the run", percent(shareOf(step.seconds))],
      timing && ["calls in a run", `${rounded(step.calls)}`],
      counts && ["each call", quantity(step.operations, unit)],
      timing && counts && ["rate", quantity(rateOf(step), `${unit}/s`)],
      timing && counts && ["of the peak", percent(step.peakShare)],
    ])),
    listOf("Does the work of", nodesOf(step), (node) => nodeLink(node)),
    listOf("Buffers in the arena", step.buffers, bufferLink),
  ];
}

function describeBuffer(buffer) {
  return [
    heading(buffer, `A buffer of ${buffer.name}`),
    html("dl", {}, figuresOf([
      ["bytes", buffer.bytes.toLocaleString("en")],
      ["offset", buffer.offset.toLocaleString("en")],
      ["of the arena", percent(buffer.bytes / program.arenaBytes)],
      ["lives", `from #${buffer.first} to #${buffer.last}`],
    ])),
    listOf("Written or read by", buffer.users, stepLink),
  ];
}

function describeModel() {
  const withRole = (role) => nodes.filter((node) => node.role === role);
  const resultOf = (node) => node.inputs[0]?.tensor ?? node.constants[0];
  const kinds = [...groupBy(ops, (node) => node.kind)].sort((a, b) => b[1].length - a[1].length);
  const slowest = timing ? steps.toSorted((a, b) => b.seconds - a.seconds).slice(0, 5) : [];
  return [
    html("h2", {}, "The model"),
    html("p", { class: "note" }, "Click a node, a kernel or a buffer to see it in all views. Esc comes back here."),
    listOf("Inputs", withRole("input"), (node) => nodeLink(node, describeTensor(node.outputs[0]))),
    listOf("Outputs", withRole("output"), (node) => nodeLink(node, describeTensor(resultOf(node)))),
    listOf("Not supported", ops.filter((node) => node.family === "unsupported"), (node) => nodeLink(node)),
    listOf("Slowest", slowest, stepLink),
    listOf("Interpreted", steps.filter((step) => step.interpreted), stepLink),
    listOf("Ops", kinds, ([kind, members]) => `${members.length} ${kind}`),
    listOf("Other signatures (--signature)", facts.signatures.filter((key) => key !== facts.signature), String),
  ];
}

function showDetails() {
  const describe = { node: describeNode, kernel: describeStep, buffer: describeBuffer }[selection.item?.type];
  refill(byId("details"), (describe ?? describeModel)(selection.item)).scrollTop = 0;
}

