"""The Python blocks of the manual of release 0.1.0 run unchanged. Each file holds one page's."""

import subprocess
import sys
from pathlib import Path

import pytest

PAGES = sorted(Path(__file__).with_name("released_manual").glob("*.txt"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_runs(page, tmp_path):
    run = subprocess.run([sys.executable, page], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
