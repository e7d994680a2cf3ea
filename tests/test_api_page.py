"""The API reference is what the docstrings say today."""

import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_page_is_current():
    page = runpy.run_path(str(DOCS / "make_api.py"))["render_page"]()
    assert page == (DOCS / "api.md").read_text(encoding="utf-8"), "run python docs/make_api.py"
