import array
from pathlib import Path

import numpy as np
import pytest
from deap import base, creator
from hypothesis import settings

import deap_cmla

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

STRATEGIES = [
    item
    for item in map(vars(deap_cmla).get, deap_cmla.__all__)
    if isinstance(item, type)
    and issubclass(item, deap_cmla.Strategy)
    and not item.__abstractmethods__
]


@pytest.fixture(params=STRATEGIES, ids=lambda kind: kind.__name__)
def kind(request):
    """Each strategy class that the package exports."""
    return request.param


@pytest.fixture
def instances():
    """The directory of public problem files, which is kept beside the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "instances"
    if not directory.is_dir():
        pytest.skip("the public problem files are not beside the checkout")
    return directory


@pytest.fixture
def toolbox_for():
    """Builds the toolbox of an ordinary DEAP script around a strategy."""
    containers = {"list": list, "array": array.array, "ndarray": np.ndarray, "set": set}

    def build(strategy, evaluate, container="list", weights=(1.0,), typecode="b", fitness=None):
        for name in ("TestFitness", "TestIndividual"):
            vars(creator).pop(name, None)
        creator.create("TestFitness", fitness or base.Fitness, weights=weights)
        creator.create(
            "TestIndividual", containers[container], fitness=creator.TestFitness, typecode=typecode
        )
        toolbox = base.Toolbox()
        toolbox.register("generate", strategy.generate, creator.TestIndividual)
        toolbox.register("update", strategy.update)
        toolbox.register("evaluate", evaluate)
        return toolbox

    return build
