"""A game of your own: what the paper's model predicts, and what CMLA really does.

Writes own_game.png into the working directory.
"""

import numpy as np
from matplotlib.figure import Figure

from deap_cmla import CMLA, egt, experiments, plots

# Two hunters share their catch. A stag is best, but if only one goes after it both go hungry.
PREY = ["stag", "boar", "hare"]
GAME = egt.Game([[10, 0, 0], [0, 7, 4], [0, 4, 5]])
UNIFORM_STATE = [[1 / 3] * 3] * 2
GENERATIONS, RUNS = 15, 20


def draw_model_and_runs(collaborators, basin_axes, path_axes):
    model = egt.Model(GAME, egt.MaxOfN(collaborators), egt.Tournament(2))
    histories = [
        experiments.marginal_history(
            GAME,
            CMLA(GAME.space, collaborators=collaborators, learning_rate=1, margin=0, seed=seed),
            GENERATIONS,
        )
        for seed in range(RUNS)
    ]
    first_hunter = np.stack(histories, axis=1)[:, :, 0]
    print(
        f"N = {collaborators}: the stag wins {model.basins(1000, seed=1).get((0, 0), 0):.0%} of "
        f"the model's starts, and {np.mean(first_hunter[-1, :, 0] > 0.5):.0%} of CMLA's runs"
    )

    plots.basins(model, resolution=40, corners=PREY, ax=basin_axes)
    basin_axes.set_title(f"N = {collaborators}")
    plots.simplex(first_hunter, label="CMLA", corners=PREY, alpha=0.4, ax=path_axes)
    plots.simplex(
        model.trajectory(UNIFORM_STATE, GENERATIONS)[0], label="model", color="k", ax=path_axes
    )


if __name__ == "__main__":
    figure = Figure(figsize=(8, 7), layout="constrained")
    for collaborators, column in zip((1, 3, 9), figure.subplots(2, 3).T, strict=True):
        draw_model_and_runs(collaborators, *column)
    figure.savefig("own_game.png")
    print(f"Theorem 1 promises 95% from N = {egt.collaborators_bound(GAME, epsilon=0.05)}")
