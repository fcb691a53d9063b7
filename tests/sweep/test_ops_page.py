"""Every supported op has a case in the sweep, and docs/ops.md lists it where it belongs."""

import re

import pytest
import tf_ops_page
from ops_page import GENERATED, PAGE, current_page, report


@pytest.mark.slow
def test_the_page_of_ops_is_current():
    assert PAGE.read_text() == current_page(), "run: ./dev python test tests/sweep/ops_page.py"


@pytest.mark.slow
def test_the_page_of_tensorflow_ops_is_current(request):
    page = tf_ops_page.PAGE.read_text()
    advice = "run: ./dev python test tests/sweep/tf_ops_page.py"
    assert sorted(re.findall(r"`(\w+)`", GENERATED.search(page)[0])) == report("ops")["tensorflow"], advice
    if request.config.getoption("--full-sweep"):
        assert page == tf_ops_page.current_page(), advice
