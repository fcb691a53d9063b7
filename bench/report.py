"""The report: tables in Markdown that also line up in a terminal, and a verdict on each target."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

MISSING = "-"


@dataclass(frozen=True)
class Comparison:
    """A target on ratios in which more is better. None stands for a case in which Tensmith failed."""

    title: str
    ratios: Mapping[str, float | None]
    least_mean: float | None = None
    least_each: float | None = None

    @property
    def measured(self) -> dict[str, float]:
        return {case: ratio for case, ratio in self.ratios.items() if ratio is not None}

    @property
    def mean(self) -> float | None:
        return statistics.geometric_mean(self.measured.values()) if self.measured else None

    @property
    def met(self) -> bool:
        if self.mean is None or None in self.ratios.values():
            return False
        return self.mean >= (self.least_mean or 0) and min(self.measured.values()) >= (self.least_each or 0)


@dataclass
class Section:
    title: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    # Whether Tensmith gave a wrong answer, or none.
    failed: bool = False

    def render(self) -> str:
        notes = "".join(f"- {note}\n" for note in self.notes)
        return f"## {self.title}\n\n{table(self.header, self.rows)}\n{notes}".rstrip() + "\n"


def figure(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    if value is None:
        return MISSING
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:.{max(0, 2 - exponent)}f}"


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}x"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |\n"

    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "".join(map(line, [header, rule, *rows]))


def summarise(sections: Sequence[Section]) -> Section:
    summary = Section("Targets", ["Work", "Cases", "Geometric mean", "Lowest", "Target", "Met"])
    for comparison in (comparison for section in sections for comparison in section.comparisons if comparison.ratios):
        measured = comparison.measured
        lowest = min(measured, key=measured.__getitem__, default=None)
        bounds = (("mean", comparison.least_mean), ("each", comparison.least_each))
        summary.rows.append(
            [
                comparison.title,
                f"{len(measured)} of {len(comparison.ratios)}",
                times(comparison.mean),
                f"{times(measured[lowest])} ({lowest})" if lowest else MISSING,
                ", ".join(f"{name} {round(bound, 2)}x" for name, bound in bounds if bound),
                "yes" if comparison.met else "no",
            ]
        )
    return summary
