"""Store a checkpoint of each strategy that has none in the current format version.

Run `python tests/checkpoints/write.py` after adding a strategy, a case or a format version.
The files of a released version stand for users' files, so they are never written again.
"""

from pathlib import Path

import numpy as np

import deap_cmla
from deap_cmla import (
    AutoEDA,
    Binary,
    Choice,
    Integer,
    Permutation,
    Real,
    Space,
    Strategy,
    Subset,
    checkpoint,
)

DIRECTORY = Path(__file__).parent
STORED_EVALUATIONS = 333
CASES = {
    "bits": (Space(24), {"cache": True}),
    "mixed": (
        Space({"on": Binary(3), "kind": Choice(["a", "b", None]), "depth": Integer(-3, 6)}),
        {"noisy": True, "constraints": lambda x: x["depth"] - 4},
    ),
}
#: From format version 2 on, these reach the emitters and distributions that `CASES` do not.
SEARCH_CASES = {
    "reals": (Space(Real(0, 1, size=5)), {}),
    "permutation": (Space(Permutation(12)), {}),
    "subset": (Space(Subset(30, 8)), {}),
    "blocks": (Space([Binary(60), Real(0, 1, size=2), Permutation(5)]), {}),
    "pareto": (Space(24), {"pareto": True}),
}


def score(case, x):
    space, options = (CASES | SEARCH_CASES)[case]
    genes = space.encode(x)
    value = (genes @ np.arange(len(genes)) + 3 * (genes[1:] != genes[:-1]).sum()).item()
    return (value, -genes.sum()) if "pareto" in options else value


def get_stored_path(kind, case, version=checkpoint.file.VERSION):
    return DIRECTORY / f"v{version}" / f"{kind.__name__}-{case}.ckpt"


def run(kind, case, path, max_evals):
    """The result, and the candidate of each call."""
    (space, options), calls = (CASES | SEARCH_CASES)[case], []

    def objective(x):
        calls.append(x)
        return score(case, x)

    strategy = kind(space, seed=1)
    result = deap_cmla.maximize(
        objective, strategy, max_evals=max_evals, checkpoint=path, **options
    )
    return result, calls


def list_stored_runs(version=checkpoint.file.VERSION):
    """The strategy class and the case of each file of that version."""
    exported = [getattr(deap_cmla, name) for name in deap_cmla.__all__ if name[0].isupper()]
    kinds = [
        kind for kind in exported if issubclass(kind, Strategy) and not kind.__abstractmethods__
    ]
    searches = [(kind, case) for kind in (AutoEDA, deap_cmla.PBIL) for case in SEARCH_CASES]
    return [(kind, case) for kind in kinds for case in CASES] + searches * (version > 1)


def main():
    for kind, case in list_stored_runs():
        if not (path := get_stored_path(kind, case)).exists():
            run(kind, case, path, STORED_EVALUATIONS)
            Path(f"{path}.lock").unlink()
            print(path)


if __name__ == "__main__":
    main()
