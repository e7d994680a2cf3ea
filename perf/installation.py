"""Installs a wheel, a source archive and a git URL of HEAD, and runs the main job with each.

    python -m perf.installation

Each gets a clean environment, and runs a copy of examples/solve_file.py outside the checkout,
serially and on two SCOOP workers. Needs a package index, and takes a few minutes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tests.scoop_launch import get_scoop_command, run_in_own_group

ROOT = Path(__file__).parents[1]
GUARD = 'if __name__ == "__main__":'
RECORD_PROCESSES = """
import os
from deap_cmla.benchmarks import MaxCut

def score_and_record_process(self, genes, score=MaxCut._score):
    open(f"{os.getpid()}.pid", "w").close()
    return score(self, genes)

MaxCut._score = score_and_record_process
"""


def install_package(directory, requirement):
    """The interpreter of a new environment that has `requirement`."""
    venv.create(directory, with_pip=False, symlinks=True)
    python = directory / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", requirement], check=True)
    return python


def build_distributions(directory):
    """The requirements that name HEAD's wheel, source archive and repository."""
    clone = directory / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    python = install_package(directory / "builder", "build")
    subprocess.run([python, "-m", "build", clone], check=True, capture_output=True)
    (wheel,), (archive,) = clone.glob("dist/*.whl"), clone.glob("dist/*.tar.gz")
    return {"wheel": wheel, "source archive": archive, "git URL": f"git+{clone.as_uri()}"}


def run_main_job(launcher, directory):
    """The output, and the number of processes that evaluated."""
    directory.mkdir()
    source = (ROOT / "examples" / "solve_file.py").read_text()
    (directory / "job.py").write_text(source.replace(GUARD, RECORD_PROCESSES + GUARD))
    shutil.copy(ROOT / "examples" / "data" / "maxcut.txt", directory)
    command = [*launcher, "job.py", "maxcut.txt", "--strategy", "CMLA", "--max-evals", 100_000]
    output = run_in_own_group(command, marker="CMLA found", cwd=directory)
    return output, len(list(directory.glob("*.pid")))


def main():
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as name:
        for label, requirement in build_distributions(Path(name)).items():
            directory = Path(name, label)
            python = install_package(directory, requirement)
            serial_output, serial_count = run_main_job([python], directory / "serial")
            launcher = get_scoop_command("-n", 2, python=python)
            output, count = run_main_job(launcher, directory / "scoop")
            assert (output, serial_count, count) == (serial_output, 1, 2), (output, count)
            print(f"{label}: the same output from 1 process and from 2: {output.splitlines()[-1]}")


if __name__ == "__main__":
    main()
