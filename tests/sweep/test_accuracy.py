"""No function of hub.map errs by more than docs/accuracy.md says."""

import re

import pytest
from accuracy import PROGRAM, ROUTES, measure

PAGE = PROGRAM.parents[2] / "docs" / "accuracy.md"
# For what other samples, and another libm, may find.
MARGIN = 1.25


@pytest.mark.slow
def test_errors_are_as_documented(request):
    table = PAGE.read_text().partition("| Function | Arguments |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|(.*)\|$", table, re.MULTILINE)
    documented = {name: [float(cell) if cell.strip() else None for cell in cells.split("|")] for name, cells in rows}
    option = request.config.getoption
    measured = measure(1 << (20 if option("--full-sweep") else 13), option("--sweep-seed"))
    assert documented.keys() == measured.keys()
    beyond = {
        (name, *route): (error, bound)
        for name in measured
        for route, error, bound in zip(ROUTES, measured[name], documented[name], strict=True)
        if error is not None and error > bound * MARGIN
    }
    assert not beyond
