// Elements, shapes and figures for all views. Names come from the model, so they enter the page only as text nodes.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);

function refill(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

/** A hundred shapes to an element: few enough elements for thousands, and the browser skips those out of view. */
const shapes = (style, outlines) =>
  Array.from({ length: Math.ceil(outlines.length / 100) }, (_, index) =>
    svg("path", { class: style, d: outlines.slice(100 * index, 100 * (index + 1)).join("") }),
  );
const label = (style, x, y, text) => svg("text", { class: style, x, y }, text);

function rectangle({ x, y, width, height }, radius = 0) {
  const [across, down] = [width - 2 * radius, height - 2 * radius];
  const corner = (dx, dy) => (radius ? `a${radius} ${radius} 0 0 1 ${dx * radius} ${dy * radius}` : "");
  const there = `h${across}${corner(1, 1)}v${down}${corner(-1, 1)}`;
  const back = `h${-across}${corner(-1, -1)}v${-down}${corner(1, -1)}`;
  return `M${x + radius} ${y}${there}${back}z`;
}

const holds = (box, x, y) => x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height;

function groupBy(items, keysOf) {
  const groups = new Map();
  for (const item of items)
    for (const key of [keysOf(item)].flat()) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  return groups;
}

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const largest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const rounded = (value) => Number(value.toPrecision(3));
const percent = (share) => `${(100 * share).toFixed(share < 0.0995 && share > 0 ? 1 : 0)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** "13.9 MB", "420 µs". */
function quantity(value, unit) {
  if (value === 0) return `0 ${unit}`;
  const power = clamp(Math.floor(Math.log10(rounded(value)) / 3), -3, unit === "s" ? 0 : 5);
  return `${rounded(value / 1000 ** power)} ${["n", "µ", "m", "", "k", "M", "G", "T", "P"][power + 3]}${unit}`;
}

/** Converters join the names of the ops that they fuse, and the end of the first tells most. */
function shortened(name, length) {
  const letters = [...(name.split(";")[0] || name)];
  return letters.length > length ? `…${letters.slice(1 - length).join("")}` : letters.join("");
}

/** Calls `drag(dx, dy)` and `zoom(factor, x, y)`. `pick(x, y)` gives what lies there, which a click selects. */
function followPointer(view, { drag, zoom, pick }) {
  const placeOf = (event) => {
    const { left, top } = view.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const tip = view.appendChild(svg("title"));
  let last = null;
  let travel = 0;
  view.addEventListener("pointerdown", (event) => {
    [last, travel] = [placeOf(event), 0];
    view.setPointerCapture(event.pointerId);
  });
  view.addEventListener("pointermove", (event) => {
    const [x, y] = placeOf(event);
    if (last) {
      travel += Math.hypot(x - last[0], y - last[1]);
      drag(x - last[0], y - last[1]);
      last = [x, y];
    } else {
      const item = pick(x, y);
      view.classList.toggle("pointing", Boolean(item));
      tip.textContent = item?.name ?? "";
    }
  });
  view.addEventListener("lostpointercapture", () => (last = null));
  view.addEventListener("click", (event) => travel < 5 && select(pick(...placeOf(event))));
  const turn = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    zoom(Math.exp(-clamp(pixels * (event.ctrlKey ? 8 : 2), -400, 400) / 1000), ...placeOf(event));
  };
  view.addEventListener("wheel", turn, { passive: false });
}

