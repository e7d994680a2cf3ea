"""The logs of repeated runs, and their means and intervals."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.checks import PathLike
from deap_cmla.tables import write_csv

Axis = Literal["generations", "evaluations"]
Aim = Literal["maximize", "minimize"]

AXES: tuple[Axis, ...] = ("generations", "evaluations")
CURVE_POINTS = 1000


class Run(NamedTuple):
    """One run's log. `best` is the best first score so far, and NaN until one is feasible."""

    seed: int
    generations: Array
    evaluations: Array
    best: Floats
    reason: str


class Interval(NamedTuple):
    """A mean, and its 95% confidence interval."""

    mean: Any
    low: Any
    high: Any


class Curve(NamedTuple):
    """The mean best so far at each `x`, and its 95% confidence interval."""

    x: Array
    mean: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Study:
    """What `compare` found: for each label, a `Run` for each seed."""

    runs: dict[str, list[Run]]
    aim: Aim = "maximize"

    def __repr__(self) -> str:
        counts = {label: len(runs) for label, runs in self.runs.items()}
        return f"<Study with runs {counts}>"

    def only(self, *labels: str) -> Study:
        """The part of the study with these labels, in this order."""
        return Study({label: self._get_runs(label) for label in labels}, self.aim)

    def final(self, label: str) -> Floats:
        """Each run's best score at its end."""
        return np.array([run.best[-1] for run in self._get_runs(label)])

    def evaluations_to(self, label: str, value: float) -> Floats:
        """Each run's evaluations up to the generation that reached `value`, or infinity."""
        value = checks.number("value", value)
        has_reached = np.greater_equal if self.aim == "maximize" else np.less_equal
        return np.array(
            [
                np.where(has_reached(run.best, value), run.evaluations, np.inf).min()
                for run in self._get_runs(label)
            ]
        )

    def curve(self, label: str, against: Axis = "generations") -> Curve:
        """The best so far, over all runs. A run that has ended keeps its last value.

        The mean is NaN until every run has a value, since the earliest ones would bias it.
        """
        checks.one_of("against", against, AXES)
        logs = [(getattr(run, against), run.best) for run in self._get_runs(label)]
        x = np.unique(np.concatenate([steps for steps, _ in logs]))
        x = x[np.linspace(0, len(x) - 1, min(len(x), CURVE_POINTS)).round().astype(int)]
        values = [np.append(np.nan, best)[steps.searchsorted(x, "right")] for steps, best in logs]
        return Curve(x, *interval(values))

    def to_csv(self, path: PathLike) -> None:
        """Write every run's log."""
        rows = (
            (label, run.seed, *entry)
            for label, runs in self.runs.items()
            for run in runs
            for entry in zip(run.generations, run.evaluations, run.best, strict=True)
        )
        write_csv(path, ["label", "seed", "generations", "evaluations", "best"], rows)

    def curves_to_csv(self, path: PathLike, against: Axis = "generations") -> None:
        """Write every label's `curve`."""
        rows = [
            (label, *point)
            for label in self.runs
            for point in zip(*self.curve(label, against), strict=True)
        ]
        write_csv(path, ["label", against, "mean", "low", "high"], rows)

    def _get_runs(self, label: str) -> list[Run]:
        return self.runs[checks.one_of("label", label, self.runs)]


def interval(values: ArrayLike) -> Interval:
    """The mean along the first axis, with Student's 95% interval, which one value leaves NaN.

    >>> [round(float(end), 2) for end in interval([4, 5, 6])]
    [5.0, 2.52, 7.48]
    """
    samples = np.asarray(values, dtype=float)
    count = len(samples)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = samples.mean(axis=0)
        error = np.hypot.reduce(samples - mean, axis=0) / np.sqrt(count * (count - 1))
        half_width = stdtrit(count - 1, 0.975) * error
        return Interval(mean, mean - half_width, mean + half_width)
