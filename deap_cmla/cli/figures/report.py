"""What the figures share: sample sizes, style, output directory and verdicts."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deap_cmla import experiments

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers reject the default, Type 3.
}
#: A sampled mean agrees with a formula within this many standard errors. Among a hundred
#: comparisons with a true formula, one would miss that about once in a thousand times.
TOLERANCE = 4.5


class Scale(NamedTuple):
    """The size of the studies."""

    runs: int  # of a strategy
    long_runs: int  # on LeadingOnesBlocks
    starts: int  # of the model
    draws: int  # in a sampled mean
    resolution: int  # cells along a basin map


FULL = Scale(runs=50, long_runs=50, starts=4000, draws=100_000, resolution=120)
QUICK = Scale(runs=10, long_runs=4, starts=150, draws=5000, resolution=24)


class Verdict(NamedTuple):
    figure: str
    claim: str
    holds: bool
    evidence: str


class Report:
    """Writes figures and tables into `output_directory`, and prints each verdict."""

    def __init__(self, output_directory: Path, scale: Scale, workers: int | None) -> None:
        output_directory.mkdir(parents=True, exist_ok=True)
        self.output_directory, self.scale, self.workers = output_directory, scale, workers
        self.verdicts: list[Verdict] = []

    def run_each[T](self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        return list(experiments.run_each(function, items, workers=self.workers))

    def save_figure(self, name: str, figure: Figure) -> None:
        figure.savefig(self.output_directory / f"{name}.png")
        # The layout is the slow part of drawing, and the second format can keep the first's.
        figure.set_layout_engine("none")
        figure.savefig(self.output_directory / f"{name}.pdf")

    def save_table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        experiments.write_csv(self.output_directory / f"{name}.csv", header, rows)

    def record_verdict(self, figure: str, claim: str, holds: Any, evidence: str) -> None:
        self.verdicts.append(Verdict(figure, claim, bool(holds), evidence))
        print(f"{'holds' if holds else 'FAILS'}  {figure}: {claim}\n       {evidence}", flush=True)

    def write_summary(self) -> None:
        self.save_table("verdicts", Verdict._fields, self.verdicts)
        confirmed_count = sum(verdict.holds for verdict in self.verdicts)
        print(
            f"The data supports {confirmed_count} of {len(self.verdicts)} claims. "
            f"Figures and tables are in {self.output_directory}"
        )


def create_panels(count: int, title: str, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    """A figure as wide as a page's column for one panel, or as its text for several."""
    figure = Figure(figsize=(4.8 if count == 1 else 7.2, height), layout="constrained")
    figure.suptitle(title)
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def format_numbers(numbers: Iterable[float], format_spec: str) -> str:
    return ", ".join(format(number, format_spec) for number in numbers)
