"""Every supported op has a case in the sweep, and docs/ops.md lists it where it belongs."""

import pytest
from ops_page import PAGE, current_page


@pytest.mark.slow
def test_the_page_of_ops_is_current():
    assert PAGE.read_text() == current_page(), "run: ./dev python test tests/sweep/ops_page.py"
