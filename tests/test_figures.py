import argparse
import csv

import numpy as np
import pytest

from deap_cmla import egt
from deap_cmla.cli import figures
from deap_cmla.cli.figures import comparisons, theory, thesis
from deap_cmla.cli.figures.report import QUICK, Report
from deap_cmla.experiments import Run, Study

ADDITIONAL_FIGURES = [
    "marginals",
    "overgeneralisation",
    "basins",
    "lemmas",
    "theorem",
    "sampled_fitness",
    "trajectories",
]


def run_figures(*argv):
    parser = argparse.ArgumentParser()
    figures.add_arguments(parser)
    return figures.run_command(parser.parse_args(list(map(str, argv))))


def create_runs(evaluations, best):
    """Five runs that end after one generation, near the score `best`."""
    ones = np.ones(1)
    return [
        Run(seed, ones, evaluations * ones, (best + seed / 100) * ones, "") for seed in range(5)
    ]


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "save_figure", lambda *_: None)
    return Report(tmp_path, QUICK, None)


def test_the_quick_figures(tmp_path, capsys):
    assert run_figures("--quick", "--out", tmp_path / "new") == 0
    for name in [f"figure{number}" for number in range(1, 7)] + ADDITIONAL_FIGURES:
        for suffix, signature in ("png", b"\x89PNG"), ("pdf", b"%PDF"):
            content = (tmp_path / "new" / f"{name}.{suffix}").read_bytes()
            assert content.startswith(signature)
            assert len(content) > 100
        with open(tmp_path / "new" / f"{name}.csv", newline="") as file:
            header, *rows = csv.reader(file)
        assert all(cell[0].isalpha() for cell in header)
        assert len(rows) >= 3 and {len(row) for row in rows} == {len(header)}
        assert len({float(row[-1]) for row in rows}) > 1 or name == "theorem"
    with open(tmp_path / "new" / "verdicts.csv", newline="") as file:
        verdicts = list(csv.DictReader(file))
    output = capsys.readouterr().out
    assert all(verdict["claim"] in output for verdict in verdicts)
    assert [verdict["holds"] for verdict in verdicts] == ["True"] * 17
    assert "SharedCMLA" in (tmp_path / "new" / "figure6.csv").read_text()


def test_data_against_the_paper_fails_its_claims(report, capsys):
    study = Study(
        {"1": create_runs(900, 90), "4": create_runs(800, 80), "16": create_runs(700, 70)}
    )
    comparisons.check_max_ones_claims(report, study, list(study.runs))
    run_lists = [create_runs(10, 20), create_runs(10, 5), create_runs(10, 20), create_runs(10, 5)]
    run_lists[1][:3] = create_runs(10, 20)[:1] * 3
    comparisons.check_block_claims(
        report, Study(dict(zip(comparisons.BLOCK_STRATEGIES, run_lists, strict=True)))
    )
    report.write_summary()
    output = capsys.readouterr().out
    assert output.count("FAILS") == 6
    assert "0 of 6 claims" in output


@pytest.mark.parametrize(
    ("draw_figure", "name", "incorrect_formula"),
    [
        (theory.draw_lemmas, "chance_all_above", lambda sizes, floor: (1 - floor) ** sizes[0]),
        (theory.draw_lemmas, "share_floor", lambda sizes, epsilon: epsilon / 2),
        (thesis.draw_sampled_fitness, "MaxOfN", lambda n, real=egt.MaxOfN: real(n + 1)),
        (theory.draw_theorem, "collaborators_bound", lambda *_: 8),
    ],
)
def test_a_wrong_formula_fails_its_verdict(
    report, monkeypatch, draw_figure, name, incorrect_formula
):
    monkeypatch.setattr(egt, name, incorrect_formula)
    monkeypatch.setattr(egt, "collaborators_needed", lambda *_, **__: 1)
    draw_figure(report)
    assert not all(verdict.holds for verdict in report.verdicts)


def test_invalid_arguments_end_the_command_before_any_work(tmp_path):
    with pytest.raises(ValueError, match="--workers"):
        run_figures("--workers", 0, "--out", tmp_path / "new")
    assert not (tmp_path / "new").exists()
    (tmp_path / "file").touch()
    with pytest.raises(FileExistsError):
        run_figures("--out", tmp_path / "file")
