// One run from left to right: above, each kernel against the peak; below, the buffers of the arena by their offsets.

const MARGIN = { left: 58, right: 14, top: 24, between: 30, bottom: 24 };

/** Round values from 0 to `most`, about `count` of them. */
function ticks(most, count, least = 0) {
  if (!(most > least)) return [];
  const rough = (most - least) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

class Timeline {
  view = byId("timeline");
  content = svg("g");
  blocks = [];

  constructor() {
    followPointer(this.view, {
      drag: (dx) => this.look(this.from - (dx / this.width) * this.span, this.span),
      zoom: (factor, x) => {
        const span = clamp(this.span / factor, this.starts.at(-1) / Math.max(steps.length, 1) / 2, this.starts.at(-1));
        this.look(this.from + ((x - MARGIN.left) / this.width) * (this.span - span), span);
      },
      pick: (x, y) => this.blocks.findLast((block) => holds(block.target ?? block, x, y))?.item,
    });
    this.view.append(this.content);
    byId("by-step").hidden = totalSeconds === 0;
    byId("by-step").addEventListener("click", () => this.measureBy(!this.byTime));
    selectionListeners.push(() => this.reveal());
    new ResizeObserver(() => this.draw()).observe(this.view);
    this.measureBy(totalSeconds > 0);
  }

  measureBy(time) {
    this.byTime = time;
    byId("by-step").setAttribute("aria-pressed", !time);
    this.starts = [0];
    for (const step of steps) this.starts.push(this.starts.at(-1) + (time ? step.seconds : 1));
    this.look(0, this.starts.at(-1) || 1);
  }

  look(from, span) {
    [this.from, this.span] = [clamp(from, 0, this.starts.at(-1) - span), span];
    this.draw();
  }

  reveal() {
    const [first] = selection.steps;
    const start = first ? this.starts[first.index] : this.from;
    this.look(start < this.from || start > this.from + this.span ? start - this.span / 2 : this.from, this.span);
  }

  xOf(time) {
    return MARGIN.left + this.width * clamp((time - this.from) / this.span, 0, 1);
  }

  /** The part of the steps from `first` to `last` that is in view. */
  extentOf(first, last) {
    const x = this.xOf(this.starts[first]);
    return { x, width: this.xOf(this.starts[last + 1]) - x };
  }

  /** Returns the chart's title, rules and labels, and where a value lies. */
  axis(title, top, height, most, describe) {
    const yOf = (value) => top + height * (1 - value / (most || 1));
    const marks = ticks(most, Math.max(2, height / 36));
    const parts = [
      label("faint", MARGIN.left, top - 8, title),
      shapes("rule", marks.map((value) => `M${MARGIN.left} ${yOf(value)}h${this.width}`)),
      marks.map((value) => label("faint end", MARGIN.left - 6, yOf(value) + 3, describe(value))),
    ];
    return { parts, yOf };
  }

  drawKernels(top, height) {
    const valueOf = (step) => (timing ? (step.peakShare ?? 0) : step.operations);
    const most = Math.max(1, largest(steps, valueOf));
    const { parts, yOf } = timing
      ? this.axis("Each kernel against the processor's peak", top, height, most, percent)
      : this.axis("The arithmetic of each kernel", top, height, most, (value) => quantity(value, ""));
    for (const step of steps) {
      const extent = this.extentOf(step.index, step.index);
      const y = Math.min(yOf(valueOf(step)), top + height - 4);
      this.blocks.push({ item: step, ...extent, y, height: top + height - y, target: { ...extent, y: top, height } });
    }
    return [parts, timing && shapes("limit", [`M${MARGIN.left} ${yOf(1)}h${this.width}`])];
  }

  drawArena(top, height) {
    const title = buffers.length > 0 ? `The arena: ${counted(buffers.length, "buffer")} by offset` : "No arena";
    const { parts, yOf } = this.axis(title, top, height, program.arenaBytes, (value) => quantity(value, "B"));
    for (const buffer of buffers.toSorted((a, b) => b.bytes - a.bytes)) {
      const height = Math.max(yOf(0) - yOf(buffer.bytes), 1.5);
      const extent = this.extentOf(buffer.first, buffer.last);
      this.blocks.push({ item: buffer, ...extent, y: yOf(buffer.offset) - height, height });
    }
    return parts;
  }

  drawTimes(y) {
    const times = ticks(this.from + this.span, this.width / 90, this.from);
    if (this.byTime) return times.map((time) => label("faint middle", this.xOf(time), y, quantity(time, "s")));
    const indices = times.filter((time) => Number.isInteger(time) && time + 0.5 < this.from + this.span);
    return indices.map((index) => label("faint middle", this.xOf(index + 0.5), y, `#${index}`));
  }

  draw() {
    this.width = this.view.clientWidth - MARGIN.left - MARGIN.right;
    const room = this.view.clientHeight - MARGIN.top - MARGIN.between - MARGIN.bottom;
    if (this.width <= 0 || room <= 0) return;
    this.blocks = [];
    const charts = [
      this.drawKernels(MARGIN.top, 0.38 * room),
      this.drawArena(MARGIN.top + 0.38 * room + MARGIN.between, 0.62 * room),
    ];
    this.blocks = this.blocks.filter((block) => block.width > 0);
    const chosen = this.blocks.filter(({ item }) => selection.steps.has(item) || selection.buffers.has(item));
    const height = room + MARGIN.between;
    const bands = chosen.flatMap(({ target }) => (target ? rectangle({ ...target, height }) : []));
    const families = groupBy(this.blocks, (block) => block.item.family);
    this.view.classList.toggle("dense", this.blocks.length > this.width);
    refill(
      this.content,
      shapes("band", bands),
      charts,
      [...families].map(([family, blocks]) => shapes(`block ${family}`, blocks.map((block) => rectangle(block)))),
      shapes("outline", chosen.map((block) => rectangle(block))),
      this.drawTimes(this.view.clientHeight - 9),
    );
  }
}

