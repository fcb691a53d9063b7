// The table of kernels and interpreted ops. Only the rows near those in view exist.

const SPARE_ROWS = 300;

const rateOf = (step) => (step.seconds > 0 ? (step.operations * step.calls) / step.seconds : 0);
const workOf = (step) => kindsOf(step).join(" + ") || (/^(copy|fill)_/.test(step.name) ? "moves data" : "");
const meter = (share, text) =>
  html("span", { class: "figure meter", style: `--share: ${100 * clamp(share, 0, 1)}%` }, text);

function columnsOfKernels() {
  const mostSeconds = largest(steps, (step) => step.seconds ?? 0) || 1;
  const mostOperations = largest(steps, (step) => step.operations) || 1;
  const ifArithmetic = (cell) => (step) => (step.operations > 0 ? cell(step) : html("span"));
  const described = [
    { title: "#", rank: (step) => step.index, cell: (step) => html("span", { class: "figure note" }, step.index) },
    {
      title: "kernel",
      isText: true,
      rank: (step) => step.name,
      cell: (step) => html("span", { class: "keyed", title: step.name }, step.interpreted && "interpreted ", step.name),
    },
    {
      title: "does",
      isText: true,
      rank: (step) => -step.layers.length,
      cell: (step) => html("span", { class: "note", title: step.layers.join("\n") }, workOf(step)),
    },
  ];
  const arithmetic = {
    title: "arithmetic",
    rank: (step) => -step.operations,
    cell: ifArithmetic((step) => meter(step.operations / mostOperations, quantity(step.operations, "FLOP"))),
  };
  const timed = [
    {
      title: "time",
      rank: (step) => -step.seconds,
      cell: (step) => meter(step.seconds / mostSeconds, quantity(step.seconds, "s")),
    },
    {
      title: "GOP/s",
      rank: (step) => -rateOf(step),
      cell: ifArithmetic((step) => html("span", { class: "figure" }, (rateOf(step) / 1e9).toFixed(1))),
    },
    {
      title: "of peak",
      rank: (step) => (step.operations > 0 ? step.peakShare : Infinity),
      cell: ifArithmetic((step) => meter(step.peakShare, percent(step.peakShare))),
    },
  ];
  return [...described, ...(timing ? timed : [arithmetic])];
}

class KernelTable {
  view = byId("kernels");
  columns = columnsOfKernels();

  constructor() {
    byId("kernels-pane").classList.toggle("timed", Boolean(timing));
    byId("kernels-note").textContent = steps.length > 0 ? "click a heading to sort" : "the model needs none";
    for (const column of this.columns) {
      column.button = html("button", { class: column.isText ? "" : "figure" }, column.title);
      byId("kernels-head").append(column.button);
      column.button.addEventListener("click", () => this.sort(column));
    }
    this.rowHeight = parseFloat(getComputedStyle(this.view).getPropertyValue("--row-height"));
    this.view.addEventListener("scroll", () => Math.abs(this.top - this.drawnAt) > SPARE_ROWS / 2 && this.draw());
    this.view.addEventListener("keydown", (event) => this.move(event));
    selectionListeners.push(() => this.reveal());
    this.sort(this.columns[0]);
  }

  get top() {
    return Math.floor(this.view.scrollTop / this.rowHeight);
  }

  sort(chosen) {
    for (const column of this.columns) column.button.setAttribute("aria-pressed", column === chosen);
    this.rows = steps.toSorted((a, b) => (chosen.rank(a) > chosen.rank(b)) - (chosen.rank(a) < chosen.rank(b)));
    this.view.scrollTop = 0;
    this.draw();
  }

  draw() {
    this.drawnAt = this.top;
    const first = Math.max(0, this.top - SPARE_ROWS);
    const rows = this.rows.slice(first, this.top + SPARE_ROWS).map((step) => {
      const style = `row ${step.family} ${selection.steps.has(step) ? "marked" : ""}`;
      const row = html("div", { class: style }, this.columns.map((column) => column.cell(step)));
      row.addEventListener("click", () => select(step));
      return row;
    });
    const style = `height: ${this.rows.length * this.rowHeight}px; padding-top: ${first * this.rowHeight}px`;
    this.view.replaceChildren(html("div", { style }, rows));
  }

  reveal() {
    const y = this.rows.findIndex((step) => selection.steps.has(step)) * this.rowHeight;
    const { scrollTop, clientHeight } = this.view;
    if (y >= 0 && (y < scrollTop || y + this.rowHeight > scrollTop + clientHeight))
      this.view.scrollTop = (Math.round(y / this.rowHeight) - 3) * this.rowHeight;
    this.draw();
  }

  move(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    select(this.rows[clamp(this.rows.indexOf(selection.item) + direction, 0, this.rows.length - 1)]);
  }
}

