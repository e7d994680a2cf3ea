"""The peers on COCO. Like AutoEDA, pycma starts at the centre of the box and knows its bounds."""

from functools import partial

import numpy as np

from perf.mixed.optimizers import run_catcmawm, run_optuna

MAX_RESTARTS = 20


def run_pycma(function_name, space, objective, budget, seed):
    """IPOP-CMA-ES, with a fifth of each range as the step size and uniform restart points."""
    import cma

    rng, is_integer = np.random.default_rng(seed), space.counts > 0
    centre, span = (space.low + space.high) / 2, space.high - space.low
    starts = iter([centre, *centre + span * rng.uniform(-0.4, 0.4, (MAX_RESTARTS, space.size))])
    options = {
        "bounds": [space.low, space.high],
        "CMA_stds": span + is_integer,
        "integer_variables": is_integer.nonzero()[0].tolist(),
        "seed": seed,
        "verbose": -9,
    }

    def compute_loss(x):
        return -objective(np.where(is_integer, np.rint(x), x).clip(space.low, space.high))

    minimize = getattr(cma, function_name)
    minimize(compute_loss, starts.__next__, 0.2, options, restarts=MAX_RESTARTS)


PEERS = {
    "pycma": partial(run_pycma, "fmin2"),
    "lq-CMA-ES": partial(run_pycma, "fmin_lq_surr2"),
    "CatCMAwM": run_catcmawm,
    "TPE": partial(run_optuna, "TPESampler"),
    "GPSampler": partial(run_optuna, "GPSampler"),
}
