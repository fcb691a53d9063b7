"""Draws the races: for each model, every engine's speed as a multiple of the fastest peer's."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.race import OURS, OURS_FAST, TITLES
from bench.routes import PEERS
from bench.speed import Heat

# Colour and marker. Shapes differ too, so that the chart reads without colour.
STYLES = {
    OURS: ("#b2182b", "o"),
    OURS_FAST: ("#ef8a62", "P"),
    "litert": ("#2166ac", "s"),
    "openvino": ("#1b7837", "D"),
    "onnxruntime": ("#762a83", "^"),
    "xla": ("#4d4d4d", "v"),
    "iree": ("#999999", "X"),
}
TICKS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16)
INCHES_A_MODEL = 0.24


def draw_heat(axes: Axes, heat: Heat) -> None:
    for engine, (colour, marker) in STYLES.items():
        speeds = {row: race.speedup(engine, PEERS) for row, race in enumerate(heat.races)}
        points = [(min(max(speed, TICKS[0]), TICKS[-1]), row) for row, speed in speeds.items() if speed]
        if points:
            size, layer = (26, 2) if engine in PEERS else (60, 3)
            axes.scatter(
                *zip(*points, strict=True), s=size, c=colour, marker=marker, label=TITLES[engine], zorder=layer
            )
    axes.axvline(1, color="black", linewidth=0.8, zorder=1)
    axes.set_xscale("log")
    axes.set_xlim(TICKS[0] / 1.1, TICKS[-1] * 1.1)
    axes.set_xticks(TICKS, [f"{tick:g}x" if tick >= 1 else f"1/{1 / tick:g}" for tick in TICKS])
    axes.minorticks_off()
    axes.set_yticks(range(len(heat.races)), [race.case for race in heat.races])
    axes.set_ylim(len(heat.races) - 0.5, -0.5)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    axes.set_title(heat.title, loc="left", fontweight="bold")


def draw(heats: Sequence[Heat], file: Path) -> None:
    heights = [INCHES_A_MODEL * len(heat.races) for heat in heats]
    figure = Figure(figsize=(9, sum(heights) + 0.6 * len(heats) + 0.7), layout="constrained")
    panels = figure.subplots(len(heats), squeeze=False, height_ratios=heights)[:, 0]
    legend: dict[str, object] = {}
    for axes, heat in zip(panels, heats, strict=True):
        draw_heat(axes, heat)
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    panels[-1].set_xlabel(
        "speed relative to the fastest peer (right is faster; the scale's ends hold what lies beyond)"
    )
    labels = [title for title in TITLES.values() if title in legend]
    figure.legend([legend[label] for label in labels], labels, loc="outside upper center", ncols=7, frameon=False)
    figure.savefig(file, dpi=110)
