"""The paper's thesis: finite algorithms sample what the infinite-population model computes."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from deap_cmla import egt, experiments, plots
from deap_cmla.arrays import Floats
from deap_cmla.cli.figures.games import CLIMB, GAMES, UNIFORM_STATE, create_lenient_model
from deap_cmla.cli.figures.report import TOLERANCE, Report, create_panels, format_numbers
from deap_cmla.strategies.ccea import CCEA
from deap_cmla.strategies.cmla import CMLA

SEED = 1
NONUNIFORM_STATE = ([0.2, 0.5, 0.3], [0.15, 0.25, 0.6], [0.4, 0.35, 0.25])
COLLABORATORS = (1, 2, 4, 8, 16, 32)
PLOTTED_COLLABORATORS = 4
GENERATIONS = 20
MAX_DISTANCE = 0.05

# Both as the model has it: all populations at once, random collaborators, and selection alone.
STRATEGIES: dict[str, Any] = {
    "CMLA": partial(CMLA, CLIMB.space, learning_rate=1, margin=0),
    "CCEA": partial(
        CCEA,
        CLIMB.space,
        groups=2,
        schedule="parallel",
        population_size=1000,
        collaboration="random",
        crossover_rate=0,
        mutation_rate=0,
    ),
}


def draw_sampled_fitness(report: Report) -> None:
    """The best of N real trials, averaged, against Equations 5 and 8."""
    draws, rng = report.scale.draws, np.random.default_rng(SEED)
    figure, axes = create_panels(
        len(GAMES), "Best-of-N fitness: the model (lines) and sampled means (dots)"
    )
    rows = []
    for ax, (name, game), equation in zip(axes, GAMES.items(), (5, 8), strict=True):
        state = NONUNIFORM_STATE[: game.size]
        expected = np.array(
            [create_lenient_model(game, n).fitness(state)[0] for n in COLLABORATORS]
        )
        means, errors = np.empty((2, *expected.shape))
        for (index, n), genotype in product(enumerate(COLLABORATORS), range(3)):
            best = _sample_best_rewards(game, genotype, state[1:], (draws, n), rng)
            # If all draws agree, the error is still what one other draw could change.
            error = max(best.std() / draws**0.5, np.ptp(game.payoff) / draws)
            means[index, genotype], errors[index, genotype] = best.mean(), error
            rows.append((name, n, genotype, expected[index, genotype], best.mean(), error))
        for genotype, color in zip(range(3), plots.COLORS, strict=False):
            ax.plot(COLLABORATORS, expected[:, genotype], color=color, label=f"genotype {genotype}")
            ax.plot(COLLABORATORS, means[:, genotype], "o", color=color)
        ax.set(title=f"{name} (Equation {equation})", ylabel="Fitness in the first population")
        _format_collaborators_axis(ax)
        worst = (abs(means - expected) / errors).max()
        report.record_verdict(
            "sampled_fitness",
            f"the best of N trials has the mean that Equation {equation} gives",
            worst < TOLERANCE,
            f"on {name}, {means.size} means of {draws} are within {worst:.1f} standard errors",
        )
    axes[0].legend()
    report.save_figure("sampled_fitness", figure)
    header = ["game", "collaborators", "genotype", "model", "sampled", "standard error"]
    report.save_table("sampled_fitness", header, rows)


def _sample_best_rewards(
    game: egt.Game, genotype: int, others: Any, shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    collaborators = [rng.choice(len(shares), shape, p=shares) for shares in others]
    return game.payoff[genotype][tuple(collaborators)].max(axis=1)


def draw_trajectories(report: Report) -> None:
    """CMLA's and CCEA's paths on Climb beside the model's, all from equal shares."""
    seeds = range(report.scale.runs)
    jobs = list(product(STRATEGIES, COLLABORATORS, seeds))
    # The axes are strategy, N, seed, generation, population and genotype.
    paths = np.reshape(
        report.run_each(_compute_trajectory, jobs),
        (len(STRATEGIES), len(COLLABORATORS), len(seeds), -1, 2, 3),
    )
    model = np.array(
        [
            np.stack(create_lenient_model(CLIMB, n).trajectory(UNIFORM_STATE, GENERATIONS), axis=1)
            for n in COLLABORATORS
        ]
    )
    # The largest total variation distance from the model, over generations and populations.
    gaps = (abs(paths - model[:, None]).sum(axis=-1) / 2).max(axis=(-1, -2))

    figure, (*triangles, summary) = create_panels(3, "Climb: finite runs beside the model", 3.1)
    plotted_index = COLLABORATORS.index(PLOTTED_COLLABORATORS)
    for name, ax, runs, gap, color in zip(
        STRATEGIES, triangles, paths, gaps, plots.COLORS, strict=False
    ):
        first_population = runs[plotted_index, :, :, 0].swapaxes(0, 1)
        plots.simplex(
            first_population, label=f"{len(seeds)} runs", color=color, lw=0.7, alpha=0.4, ax=ax
        )
        plots.simplex(model[plotted_index, :, 0], label="model", color="black", lw=1.8, ax=ax)
        ax.set_title(f"{name}, N = {PLOTTED_COLLABORATORS}")
        mean, low, high = experiments.interval(gap.T)
        summary.plot(COLLABORATORS, mean, "o-", color=color, label=name)
        summary.fill_between(COLLABORATORS, low, high, color=color, alpha=0.2, linewidth=0)
        report.record_verdict(
            "trajectories",
            f"(ours) {name} comes within {MAX_DISTANCE} of the model's path as N grows",
            mean[-1] < MAX_DISTANCE < mean[0],
            f"for N = {format_numbers(COLLABORATORS, 'd')} "
            f"the mean largest gap is {format_numbers(mean, '.2f')}",
        )
    summary.set(ylabel="Largest gap from the model", ylim=(-0.03, 1.03))
    _format_collaborators_axis(summary)
    summary.legend()
    report.save_figure("trajectories", figure)

    labelled = [
        *zip(jobs, paths.reshape(len(jobs), -1, 6), strict=True),
        *((("model", n, ""), model[index].reshape(-1, 6)) for index, n in enumerate(COLLABORATORS)),
    ]
    header = ["label", "collaborators", "seed", "generations", "x0", "x1", "x2", "y0", "y1", "y2"]
    rows = [(*job, step, *shares) for job, path in labelled for step, shares in enumerate(path)]
    report.save_table("trajectories", header, rows)


def _compute_trajectory(job: tuple[str, int, int]) -> Floats:
    name, collaborators, seed = job
    strategy = STRATEGIES[name](collaborators=collaborators, seed=seed)
    return experiments.marginal_history(CLIMB, strategy, GENERATIONS)


def _format_collaborators_axis(ax: Axes) -> None:
    ax.set_xscale("log", base=2)
    ax.set_xticks(COLLABORATORS, map(str, COLLABORATORS))
    ax.set_xlabel("Collaborators, N")
