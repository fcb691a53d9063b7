// Draws the graph. Boxes and edges are drawn once; text only for what is in view and large enough to read.

const LEAST_READABLE_SCALE = 0.4;
const MOST_LABELS = 700;

const describeTensor = (tensor) => `${tensor.type} ${tensor.shape}`;

function curveOf({ from, to }) {
  const start = from.node ? from.y + from.height : from.y;
  const end = to.y - (to.node ? 5 : 0);
  const middle = (from.bottom + end) / 2;
  const x = landingOf(from, to);
  return `M${from.x} ${start}V${from.bottom}C${from.x} ${middle} ${x} ${middle} ${x} ${end}`;
}

/** Edges that meet in a node land apart, each on its own side. */
const landingOf = (from, to) =>
  to.above.length > 1 ? to.x + Math.round(clamp((from.x - to.x) / 4, -to.width / 3, to.width / 3)) : to.x;
const arrowOf = ({ from, to }) => `M${landingOf(from, to)} ${to.y}l-3.5 -6h7z`;
const boxOf = (node) => rectangle(node, node.role === "op" ? 6 : node.height / 2);

function labelsOf(node, mostSeconds) {
  const { y, height } = node;
  const middle = node.x + node.width / 2;
  const x = middle - NODE.width / 2;
  const shape = node.outputs.length > 0 && label("faint shape", middle + 7, y + height + 13, node.outputs[0].shape);
  if (isStub(node)) return [label("faint middle", middle, y + 15, `${node.kind} ${shortened(node.name, 14)}`), shape];
  if (node.role !== "op") {
    const name = label("strong middle", middle, y + 17, shortened(node.name, 22));
    return [name, label("faint middle", middle, y + 31, node.kind), shape];
  }
  const seconds = node.layer.seconds;
  const meter = { x: x + 9, y: y + NODE.height - 5, width: ((NODE.width - 18) * seconds) / mostSeconds, height: 2.5 };
  return [
    label("strong", x + 9, y + 16, node.kind.length > 18 ? `${node.kind.slice(0, 17)}…` : node.kind),
    label("faint", x + 9, y + 30, shortened(node.name, seconds > 0 ? 21 : 27)),
    seconds > 0 && label("faint end", x + NODE.width - 7, y + 30, percent(shareOf(seconds))),
    seconds > 0 && svg("rect", { class: `solid ${node.family}`, ...meter }),
    shape,
  ];
}

class GraphView {
  view = byId("graph");
  drawing = layOut();
  mostSeconds = largest(ops, (node) => node.layer.seconds);
  camera = { x: 0, y: 0, scale: 1 };
  found = svg("g");
  marks = svg("g");
  labels = svg("g");

  constructor() {
    const links = this.drawing.links.filter((link) => !link.hidden).sort((a, b) => a.from.y - b.from.y);
    const fused = links.filter(({ from, to }) => from.node && to.node && areFused(from.node, to.node));
    const sharers = ops.filter((node) => !node.parts && node.layer.isFused);
    const plain = groupBy(nodes.filter((node) => !node.parts), (node) => node.family);
    this.world = svg(
      "g",
      {},
      shapes("frame", nodes.filter((node) => node.parts).map(boxOf)),
      shapes("frame", this.drawing.frames.map((frame) => rectangle(frame, 4))),
      shapes("bridge", fused.map(curveOf)),
      shapes("halo", sharers.map(boxOf)),
      shapes("edge", links.map(curveOf)),
      shapes("arrow", links.filter((link) => link.to.node).map(arrowOf)),
      [...plain].map(([family, members]) => shapes(`box ${family}`, members.map(boxOf))),
      [this.found, this.marks, this.labels],
    );
    followPointer(this.view, {
      drag: (dx, dy) => this.look(this.camera.x + dx, this.camera.y + dy, this.camera.scale),
      zoom: (factor, x, y) => this.zoom(factor, x, y),
      pick: (x, y) => this.nodeAt(x, y),
    });
    this.view.append(this.world);

    const families = new Set([...nodes, ...steps].map((item) => item.family));
    const keys = Object.entries(FAMILIES).filter(([family]) => families.has(family));
    if (sharers.length > 0) keys.push(["fused", "fused"]);
    refill(byId("legend"), keys.map(([family, text]) => html("span", { class: `keyed ${family}` }, text)));

    selectionListeners.push(() => this.mark());
    new ResizeObserver(() => this.resized()).observe(this.view);
    [this.width, this.height] = [this.view.clientWidth, this.view.clientHeight];
    this.start();
  }

  get fittingScale() {
    return clamp(Math.min((this.width - 40) / this.drawing.width, (this.height - 40) / this.drawing.height), 1e-6, 1);
  }

  /** The whole graph if that can be read, and otherwise its beginning. */
  start() {
    if (this.fittingScale >= 0.6) return this.fit();
    const scale = clamp((this.width - 40) / this.drawing.width, 0.8, 1);
    const first = nodes.find((node) => node.y === 0);
    this.look(this.width / 2 - scale * (first.x + first.width / 2), 20, scale);
  }

  fit() {
    this.centre(this.drawing.width / 2, this.drawing.height / 2, this.fittingScale);
  }

  resized() {
    const growth = this.view.clientWidth - this.width;
    [this.width, this.height] = [this.view.clientWidth, this.view.clientHeight];
    this.look(this.camera.x + growth / 2, this.camera.y, this.camera.scale);
  }

  centre(x, y, scale) {
    this.look(this.width / 2 - scale * x, this.height / 2 - scale * y, scale);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const { camera } = this;
    const ratio = clamp(camera.scale * factor, this.fittingScale / 2, 3) / camera.scale;
    this.look(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, camera.scale * ratio);
  }

  look(x, y, scale) {
    this.camera = { x, y, scale };
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.view.classList.toggle("far", scale < LEAST_READABLE_SCALE);
    const visible = (boxes) => (scale < LEAST_READABLE_SCALE ? [] : boxes.filter((box) => this.sees(box, -20)));
    refill(
      this.labels,
      visible(nodes).slice(0, MOST_LABELS).map((node) => labelsOf(node, this.mostSeconds)),
      visible(this.drawing.frames).map((frame) => label("faint", frame.x + 8, frame.y + 16, frame.label)),
    );
  }

  /** Whether more than `margin` pixels of the box reach into the view. */
  sees(box, margin) {
    const { x, y, scale } = this.camera;
    const [left, top] = [x + scale * box.x, y + scale * box.y];
    const [right, bottom] = [left + scale * box.width, top + scale * box.height];
    return right > margin && bottom > margin && left < this.width - margin && top < this.height - margin;
  }

  /** A region's nodes come after their owner, so the last one found is the innermost. */
  nodeAt(x, y) {
    const { camera } = this;
    return nodes.findLast((node) => holds(node, (x - camera.x) / camera.scale, (y - camera.y) / camera.scale));
  }

  mark() {
    const { item } = selection;
    const touches = (link) => link.source === item || link.to.node === item;
    refill(
      this.marks,
      shapes("edge chosen", item?.type === "node" ? this.drawing.links.filter(touches).map(curveOf) : []),
      shapes(item?.type === "node" ? "outline related" : "outline", [...selection.nodes].map(boxOf)),
      item?.type === "node" && shapes("outline", [boxOf(item)]),
    );
    const [first] = selection.nodes;
    if (first && !(this.sees(first, 8) && this.camera.scale >= LEAST_READABLE_SCALE))
      this.centre(first.x + first.width / 2, first.y + NODE.height / 2, Math.max(this.camera.scale, 0.8));
  }

  showFound(matches) {
    refill(this.found, shapes("found", matches.map(boxOf)));
  }
}

