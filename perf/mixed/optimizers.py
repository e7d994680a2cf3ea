"""AutoEDA and its peers, on their defaults. The peers get one score at a time, their best case."""

import warnings
from functools import partial

import numpy as np

from deap_cmla import Choice, Integer, Real, maximize
from deap_cmla.distributions.unit_cube import UnitCube
from deap_cmla.strategies.auto import AutoEDA

# CatCMAwM takes a list of an integer's values, so it gets a longer range as a real.
MAX_LISTED_VALUES = 1000


def decode_genes(space, genes):
    (values,) = space.decode_rows(np.asarray(genes, dtype=float)[None])
    return values


def run_auto_eda(space, objective, budget, seed, **options):
    maximize(objective, AutoEDA(space, seed=seed, **options), max_evals=budget)


def run_random_search(space, objective, budget, seed):
    cube = UnitCube(space, np.arange(space.size))
    rows = cube.to_genes(np.random.default_rng(seed).random((budget, space.size)))
    for values in space.decode_rows(rows):
        objective(values)


def run_ngopt(space, objective, budget, seed):
    import nevergrad as ng

    def parameters(kind):
        size = kind.size or 1
        if isinstance(kind, Choice):
            return [ng.p.Choice(range(kind.count), repetitions=size)]
        if kind.log:
            return [ng.p.Log(lower=kind.low, upper=kind.high) for _ in range(size)]
        array = ng.p.Array(shape=(size,), lower=kind.low, upper=kind.high)
        return [array if isinstance(kind, Real) else array.set_integer_casting()]

    genes = ng.p.Tuple(*(part for kind in space.variables.values() for part in parameters(kind)))
    genes.random_state = np.random.RandomState(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        optimizer = ng.optimizers.NGOpt(genes, budget=budget)
        for _ in range(budget):
            candidate = optimizer.ask()
            optimizer.tell(candidate, -objective(decode_genes(space, np.hstack(candidate.value))))


def run_catcmawm(space, objective, budget, seed):
    """Restarted whenever it says that it should stop."""
    from cmaes import CatCMAwM

    listed = space.ordered & (space.counts > 0) & (space.counts <= MAX_LISTED_VALUES)
    reals = space.ordered & ~listed
    cube, genes = UnitCube(space, reals.nonzero()[0]), np.zeros(space.size)
    bounds = zip(space.low[listed], space.high[listed], strict=True)
    spaces = {
        "x_space": [[0, 1]] * reals.sum() or None,
        "z_space": [np.arange(low, high + 1) for low, high in bounds] or None,
        "c_space": space.counts[~space.ordered].tolist() or None,
    }
    for restart in range(budget):
        optimizer = CatCMAwM(**spaces, seed=1000 * seed + restart)
        while not optimizer.should_stop():
            scored = []
            for _ in range(optimizer.population_size):
                solution = optimizer.ask()
                if solution.x is not None:
                    genes[reals] = cube.to_genes(solution.x)
                if solution.z is not None:
                    genes[listed] = solution.z
                if solution.c is not None:
                    genes[~space.ordered] = solution.c.argmax(axis=1)
                scored.append((solution, -objective(decode_genes(space, genes))))
            optimizer.tell(scored)


def run_optuna(sampler_name, space, objective, budget, seed):
    import optuna

    def suggest(trial, name, kind):
        if isinstance(kind, Real):
            return trial.suggest_float(name, kind.low, kind.high, log=kind.log)
        if isinstance(kind, Integer):
            return trial.suggest_int(name, kind.low, kind.high, log=kind.log)
        return trial.suggest_categorical(name, range(kind.count))

    def score(trial):
        genes = space.low.copy()
        for index, kind in enumerate(kinds):
            if not space.has_conditions or space.compute_active_mask(genes[None])[0, index]:
                genes[index] = suggest(trial, str(index), kind)
        return objective(decode_genes(space, genes))

    kinds = [kind for kind in space.variables.values() for _ in range(kind.size or 1)]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = getattr(optuna.samplers, sampler_name)(seed=seed)
    optuna.create_study(direction="maximize", sampler=sampler).optimize(score, n_trials=budget)


PEERS = {
    "NGOpt": run_ngopt,
    "CatCMAwM": run_catcmawm,
    "TPE": partial(run_optuna, "TPESampler"),
    "random": run_random_search,
}
