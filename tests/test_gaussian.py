"""The unit cube, and the Gaussian marginals that PBIL and UMDA keep on it."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla import PBIL, UMDA, Integer, Real, Space, minimize
from deap_cmla.distributions.gaussian import Gaussian
from deap_cmla.distributions.unit_cube import UnitCube, reflect

each_strategy = pytest.mark.parametrize("algorithm", [PBIL, UMDA])


def create_cube(variable):
    return UnitCube(Space(variable), np.arange(1))


@given(st.floats(-20, 20))
def test_reflection_is_a_walk_between_two_mirrors(point):
    folded = point
    while not 0 <= folded <= 1:
        folded = -folded if folded < 0 else 2 - folded
    assert reflect(np.array([point])) == pytest.approx(folded, abs=1e-12)


@given(st.integers(-(10**12), 10**12), st.integers(0, 30))
def test_each_integer_owns_an_equal_cell(low, width):
    cube = create_cube(Integer(low, low + width))
    points = (np.arange(4 * (width + 1))[:, None] + 0.5) / (4 * (width + 1))
    genes = cube.to_genes(points)
    assert genes.ravel().tolist() == np.arange(low, low + width + 1).repeat(4).tolist()
    assert cube.snap(points) == pytest.approx(cube.to_unit(genes))


@pytest.mark.parametrize(
    "variable",
    [
        Real(0.1, 0.3),
        Real(-8e307, 8e307),
        Real(5e-324, 1.7e308, log=True),
        Real(1e300, math.nextafter(1e300, math.inf), log=True),
        Integer(-(2**52), 2**52),
        Integer(7, 7),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("error")
def test_the_cube_stays_within_extreme_bounds(variable):
    cube = create_cube(variable)
    genes = cube.to_genes(np.linspace(0, 1, 11)[:, None])
    assert variable.low <= genes.min() <= genes.max() <= variable.high
    assert (np.abs(cube.to_unit(genes) - 0.5) <= 0.5).all()


def test_a_log_scale_gives_each_decade_an_equal_share():
    genes = create_cube(Real(1e-4, 1, log=True)).to_genes(np.linspace(0, 1, 5)[:, None])
    assert genes.ravel() == pytest.approx([1e-4, 1e-3, 1e-2, 0.1, 1])


def test_a_settled_integer_leaves_its_value_at_the_margin():
    model = Gaussian(Space(Integer(0, 10**9)), np.arange(1), margin=0.1)
    for _ in range(500):
        model.blend(np.full((5, 1), 123_456), 1)
    samples = model.sample(np.random.default_rng(0), 20_000)
    assert np.mean(samples != 123_456) == pytest.approx(0.1, abs=0.01)


@each_strategy
def test_the_first_generation_is_near_uniform(algorithm):
    genes = algorithm(Real(0, 1), lambda_=20_000, seed=1).ask()
    assert np.histogram(genes, 10, (0, 1))[0] / 2000 == pytest.approx(np.ones(10), abs=0.1)


@each_strategy
@pytest.mark.parametrize("size", [1, 5, 20])
def test_an_optimum_near_a_bound_is_found_without_a_pile(algorithm, size):
    seen = []

    def loss(x):
        seen.append(x)
        return ((x - 0.99) ** 2).sum(axis=1)

    strategy = algorithm(Real(0, 1, size=size), seed=1)
    assert minimize(loss, strategy, vectorized=True, target=1e-10, max_evals=40_000).value <= 1e-10
    assert not np.isin(np.vstack(seen), [0, 1]).any()


@each_strategy
def test_an_optimum_on_a_bound_is_approached(algorithm):
    result = minimize(sum, algorithm(Real(0, 1, size=5), seed=1), target=1e-6, max_evals=20_000)
    assert result.reason == "target"


@each_strategy
@pytest.mark.parametrize("size", [1, 10])
def test_a_narrow_gaussian_widens_on_a_slope(algorithm, size):
    strategy = algorithm(Real(0, 1, size=size), seed=1)
    ((_, model),) = strategy._model.gaussians
    model.mean[:], model.std[:] = 0.1, 1e-4
    result = minimize(lambda x: ((x - 0.9) ** 2).sum(), strategy, target=1e-6, max_evals=30_000)
    assert result.reason == "target"


@each_strategy
def test_a_light_variable_outlasts_the_heavy_ones(algorithm):
    weights = np.logspace(0, 6, 8)
    strategy = algorithm(Real(-5, 5, size=8), seed=1)
    result = minimize(lambda x: weights @ (x - 3) ** 2, strategy, target=1e-6, max_evals=30_000)
    assert result.reason == "target"


@each_strategy
def test_one_integer_in_a_billion_is_found_in_little_memory(algorithm):
    tracemalloc.start()
    strategy = algorithm(Integer(0, 10**9), seed=1)
    result = minimize(lambda x: abs(x - 123_456_789), strategy, target=0, max_evals=10_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.x == 123_456_789
    assert peak < 10**7
