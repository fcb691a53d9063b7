// The heading, the search, and the start of all views.

function showHeading() {
  const name = facts.path.split("/").findLast((part) => part && !/^saved_model\.pb(txt)?$/.test(part)) ?? facts.path;
  const interpreted = steps.length - kernels.length;
  const peaks =
    timing && `peak ${quantity(timing.floatPeak, "FLOP/s")} in f32, ${quantity(timing.integerPeak, "OP/s")} in int8`;
  document.title = `${name} - Tensmith`;
  byId("title").textContent = name;
  byId("subtitle").textContent = [facts.format, facts.signature, facts.cpu, counted(facts.threads, "thread"), peaks]
    .filter(Boolean)
    .join(" · ");
  const figures = figuresOf([
    timing && ["a run", quantity(timing.median, "s")],
    timing && program.operations > 0 && ["of the peak", percent(timing.peakShare)],
    program?.operations > 0 && ["arithmetic", quantity(program.operations, "FLOP")],
    ["nodes", ops.length.toLocaleString("en")],
    program && ["kernels", kernels.length.toLocaleString("en")],
    program && ["interpreted", interpreted.toLocaleString("en")],
    program && ["weights", quantity(program.weightBytes, "B")],
    program && ["arena", quantity(program.arenaBytes, "B")],
  ]);
  refill(byId("figures"), figures.map((figure) => html("div", {}, figure)));
  byId("obstacle").hidden = !facts.obstacle;
  byId("obstacle").textContent = `There are no kernels to show: ${facts.obstacle}`;
}

/** Enter goes to the next match, and with Shift to the one before. */
function startSearch(graph) {
  const field = byId("search");
  let matches = [];
  const goTo = (position) => {
    const index = (position + matches.length) % matches.length;
    byId("matches").textContent = matches.length > 0 ? `${index + 1}/${matches.length}` : field.value && "none";
    select(matches[index]);
  };
  field.addEventListener("input", () => {
    const wanted = field.value.toLowerCase();
    const fits = (node) => !isStub(node) && `${node.name}\n${node.kind}`.toLowerCase().includes(wanted);
    matches = wanted ? nodes.filter(fits) : [];
    graph.showFound(matches);
    goTo(0);
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter") goTo(matches.indexOf(selection.item) + (event.shiftKey ? -1 : 1));
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") select(null);
    if (event.key !== "/" || event.target === field) return;
    event.preventDefault();
    field.select();
  });
}

function widen(wide) {
  document.querySelector("main").classList.toggle("wide", wide);
  byId("widen").setAttribute("aria-pressed", wide);
}

showHeading();
widen(!program);
byId("widen").hidden = !program;
const graphView = new GraphView();
if (program) {
  new KernelTable();
  new Timeline();
}
startSearch(graphView);
byId("zoom-in").addEventListener("click", () => graphView.zoom(1.4));
byId("zoom-out").addEventListener("click", () => graphView.zoom(1 / 1.4));
byId("fit").addEventListener("click", () => graphView.fit());
byId("widen").addEventListener("click", () => widen(byId("widen").ariaPressed !== "true"));
selectionListeners.push(showDetails);
addEventListener("hashchange", () => select(itemAt(location.hash)));
select(itemAt(location.hash));
