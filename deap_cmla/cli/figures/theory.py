"""Our figures of the paper's theory: overgeneralisation, basins, the lemmas and Theorem 1."""

from itertools import pairwise, product

import numpy as np

from deap_cmla import egt, plots
from deap_cmla.arrays import Floats
from deap_cmla.cli.figures.games import CLIMB, GAMES, UNIFORM_STATE, create_lenient_model
from deap_cmla.cli.figures.report import TOLERANCE, Report, create_panels, format_numbers

SEED = 1
EPSILONS = (0.3, 0.1, 0.03)


def draw_overgeneralisation(report: Report) -> None:
    """Section 3: mean fitness leads away from a narrow optimum, and maximum fitness does not."""
    payoff = CLIMB.payoff + 30  # Equation 2 takes no negative reward.
    models = {
        "Mean, proportional (Equations 1, 2)": egt.Model(payoff, egt.Mean(), egt.Proportional()),
        "Maximum, tournament (Equations 3, 4)": egt.Model(payoff, egt.Max(), egt.Tournament(2)),
    }
    averaged, optimistic = _draw_basin_maps(report, "overgeneralisation", "Climb + 30", models)
    report.record_verdict(
        "overgeneralisation",
        "under Equations 1 and 2, most starts miss the optimum",
        averaged < 0.5,
        f"{averaged:.1%} of {report.scale.starts} uniform starts end at it",
    )
    report.record_verdict(
        "overgeneralisation",
        "under Equations 3 and 4, every start reaches it",
        optimistic == 1,
        f"{optimistic:.1%} do",
    )


def draw_basins(report: Report) -> None:
    """Best-of-N fitness interpolates between mean and maximum fitness."""
    counts = (1, 5, 20)
    models = {f"Best of N = {n}": create_lenient_model(CLIMB, n) for n in counts}
    shares = _draw_basin_maps(report, "basins", "Climb", models)
    report.record_verdict(
        "basins",
        "under Equations 5 and 4, the optimum's basin grows with N",
        all(fewer < more for fewer, more in pairwise(shares)),
        f"for N = {format_numbers(counts, 'd')} "
        f"it holds {format_numbers(shares, '.1%')} of uniform starts",
    )


def _draw_basin_maps(
    report: Report, name: str, game: str, models: dict[str, egt.Model]
) -> list[float]:
    """Draw each model's map, and give the share of uniform starts that end at the optimum."""
    title = f"{game}: where the model ends if both populations start at the same point"
    figure, axes = create_panels(len(models), title, 3.7 if len(models) == 2 else 3.3)
    rows, shares = [], []
    for ax, (label, model) in zip(axes, models.items(), strict=True):
        plots.basins(model, resolution=report.scale.resolution, ax=ax)
        path = model.trajectory(UNIFORM_STATE, 500)[0]
        plots.simplex(path, label="from equal shares", color="black", linewidth=1, ax=ax)
        ax.set_title(label)
        basin_shares = model.basins(report.scale.starts, SEED)
        rows += [(label, joint, share) for joint, share in basin_shares.items()]
        shares.append(basin_shares.get((0, 0), 0.0))
    report.save_figure(name, figure)
    report.save_table(name, ["model", "end", "share of uniform starts"], rows)
    return shares


def draw_lemmas(report: Report) -> None:
    """Both lemmas against populations drawn uniformly from the simplex."""
    draws, rng = report.scale.draws, np.random.default_rng(SEED)
    figure, (first, second) = create_panels(
        2, "Uniform starts: formulas (lines) and samples (dots)"
    )
    rows: list[tuple[int, int, int, float, float, float]] = []

    def estimate_extreme_probability(size: int, populations: int, floors: Floats) -> Floats:
        """For each floor, how many starts have a share within it of 0 or of 1."""
        starts = rng.dirichlet(np.ones(size), (draws, populations))
        nearest = np.minimum(starts, 1 - starts).min(axis=(1, 2))
        return (nearest[:, None] <= floors).mean(axis=0)

    for size, color in zip((3, 5, 10), plots.COLORS, strict=False):
        floors = np.linspace(0, 0.6 / size, 13)[1:]
        fine_floors = np.linspace(0, floors[-1], 100)
        exact, line = (
            [1 - egt.chance_all_above([size], f) for f in x] for x in (floors, fine_floors)
        )
        sampled = estimate_extreme_probability(size, 1, floors)
        first.plot(fine_floors, line, color=color, label=f"{size} genotypes")
        first.plot(floors, sampled, "o", color=color)
        rows += [(1, 1, size, *row) for row in zip(floors, exact, sampled, strict=True)]
    first.set(
        title="Lemma 1",
        xlabel=r"$\theta$",
        ylabel=r"Probability of a share within $\theta$ of 0 or 1",
    )

    for populations, color in zip((2, 3, 10), plots.COLORS, strict=False):
        epsilons = np.geomspace(0.01, 0.5, 8)
        floors = np.array([egt.share_floor([3] * populations, epsilon) for epsilon in epsilons])
        sampled = estimate_extreme_probability(3, populations, floors)
        second.loglog(floors, epsilons, color=color, label=f"{populations} populations")
        second.loglog(floors, sampled, "o", color=color)
        rows += [(2, populations, 3, *row) for row in zip(floors, epsilons, sampled, strict=True)]
    second.set(
        title="Lemma 2, 3 genotypes", xlabel=r"$\eta$", ylabel=r"The same probability, $\epsilon$"
    )
    first.legend()
    second.legend()
    report.save_figure("lemmas", figure)
    report.save_table(
        "lemmas", ["lemma", "populations", "genotypes", "floor", "law", "sampled"], rows
    )

    for lemma, subject in ((1, "one population"), (2, "several populations")):
        expected, observed = np.array([row[-2:] for row in rows if row[0] == lemma]).T
        # The floor of one draw keeps a probability near 1 from having no tolerance at all.
        errors = np.maximum(np.sqrt(expected * (1 - expected) / draws), 1 / draws)
        worst = (abs(observed - expected) / errors).max()
        report.record_verdict(
            "lemmas",
            f"Lemma {lemma}: an extreme share in {subject} is as rare as the law says",
            worst < TOLERANCE,
            f"{len(observed)} points of {draws} draws are within {worst:.1f} standard errors",
        )


def draw_theorem(report: Report) -> None:
    """Theorem 1's N beside the N that sampled starts need."""
    starts = report.scale.starts

    def measure_case(case: tuple[str, float]) -> tuple[str, float, int, int, int, float]:
        name, epsilon = case
        game = GAMES[name]
        bound = egt.collaborators_bound(game, epsilon)
        tighter = egt.collaborators_bound(game, epsilon, "minimum")
        needed = egt.collaborators_needed(game, epsilon, samples=starts, seed=SEED)
        missed = 1 - create_lenient_model(game, bound).basins(starts, SEED).get(
            (0,) * game.payoff.ndim, 0
        )
        return name, epsilon, bound, tighter, needed, missed

    rows = report.run_each(measure_case, product(GAMES, EPSILONS))
    figure, axes = create_panels(
        len(GAMES), "Theorem 1: the collaborators that keep misses below a share"
    )
    for ax, name in zip(axes, GAMES, strict=True):
        bounds, _, needed, missed = np.array([row[2:] for row in rows if row[0] == name]).T
        ax.loglog(EPSILONS, bounds, "o-", color=plots.COLORS[0], label="Theorem 1's bound")
        ax.loglog(
            EPSILONS, needed, "s--", color=plots.COLORS[1], label=f"needed by {starts} starts"
        )
        ax.set(title=name, xlabel=r"Share of starts that may miss the optimum, $\epsilon$")
        ax.set(ylabel="Collaborators, N", ylim=(1, 10 * max(row[2] for row in rows)))
        ax.set_xticks(EPSILONS, map(str, EPSILONS))
        ax.set_xticks([], minor=True)
        report.record_verdict(
            "theorem",
            f"Theorem 1 on {name}: at its N, fewer than a share epsilon of starts miss the optimum",
            np.all(missed < EPSILONS),
            f"for epsilon = {format_numbers(EPSILONS, 'g')} "
            f"its N is {format_numbers(bounds, '.0f')}, where "
            f"{format_numbers(missed, '.2%')} miss; N = {format_numbers(needed, '.0f')} would do",
        )
    axes[0].legend()
    report.save_figure("theorem", figure)
    header = ["game", "epsilon", "bound", "bound by minimum", "needed", "missed at the bound"]
    report.save_table("theorem", header, rows)
