import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from deap_cmla import egt, plots
from deap_cmla.experiments import Run, Study

CLIMB = egt.Model(egt.Climb(), egt.MaxOfN(5), egt.Tournament())
GENERATIONS = np.arange(1, 4)
RUNS = [
    Run(seed, GENERATIONS, 10 * GENERATIONS, GENERATIONS * (seed + 1.0), "target")
    for seed in range(3)
]


@pytest.fixture
def ax():
    return Figure().subplots()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_best_so_far_draws_the_curve_and_its_band(ax):
    study = Study({"a": RUNS})
    assert plots.best_so_far(study, "evaluations", ax=ax) is ax
    assert ax.lines[0].get_xydata().tolist() == [[10, 2], [20, 4], [30, 6]]
    band, curve = ax.collections[0].get_paths()[0].vertices[:, 1], study.curve("a")
    assert set(band) == {*curve.low, *curve.high}


def test_without_axes_a_figure_is_made():
    pyplot.switch_backend("agg")
    ax = plots.best_so_far(Study({"a": RUNS[:1]}))
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)


@pytest.mark.parametrize("label", [r"$\nonsense$", "$1 to $2", "_hidden", r"a \$ b"])
def test_labels_stay_text(label):
    figure = Figure()
    first, second = figure.subplots(2)
    plots.best_so_far(Study({label: RUNS}), ax=first)
    plots.simplex([[1, 0, 0]], label=label, corners=[label, "b", "c"], ax=second)
    with pyplot.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file := io.StringIO(), format="svg")
    assert file.getvalue().count(f"{label}</text>") == 3


def test_marginals_have_time_across_and_genes_up(ax):
    history = np.random.default_rng(0).dirichlet(np.ones(3), size=(6, 4))
    assert (plots.marginals(history, 2, ax=ax).images[0].get_array() == history[:, :, 2].T).all()


def test_the_simplex_maps_pure_states_to_its_corners(ax):
    plots.simplex(np.eye(3), label="one", ax=ax)
    plots.simplex(CLIMB.trajectory(CLIMB.random_populations(4, 1), 5)[0], label="four", ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [text.xy for text in ax.texts])
    assert get_legend_labels(ax) == ["one", "four"]
    assert (len(ax.lines), len({line.get_color() for line in ax.lines})) == (5, 2)


def get_cell_centers(ax):
    """The centres of the cells of each attractor."""
    return {
        region.get_label(): np.array(
            [path.vertices[:-1].mean(axis=0) for path in region.get_paths()]
        )
        for region in ax.collections
    }


def test_a_basin_map_colours_each_cell_by_its_attractor(ax):
    cells = get_cell_centers(plots.basins(CLIMB, resolution=12, ax=ax))
    assert list(cells) == get_legend_labels(ax) == ["(0, 0): reward 11", "(1, 1): reward 7"]
    assert sum(map(len, cells.values())) == 12**2
    for genotype, (x, y) in enumerate(centres.T for centres in cells.values()):
        top = y / 0.75**0.5
        start = np.column_stack([1 - x - top / 2, x - top / 2, top])
        assert (CLIMB.destinations([start, start]) == genotype).all()


def test_a_basin_map_with_a_given_partner(ax):
    plots.basins(CLIMB, resolution=4, others=[[0, 1, 0]], ax=ax)
    assert get_legend_labels(ax) == ["(1, 1): reward 7"]


def test_a_two_by_two_game_fills_a_square(ax):
    model = egt.Model([[0, 0], [1, 0]], egt.Mean(), egt.Tournament())
    assert len(get_cell_centers(plots.basins(model, resolution=5, ax=ax))["(1, 0): reward 1"]) == 25
    model = egt.Model([[3, 0], [0, 1]], egt.Mean(), egt.Proportional())
    cells = get_cell_centers(plots.basins(model, resolution=10, ax=Figure().subplots()))
    assert cells["(1, 1): reward 1"].sum(axis=1).min() > 1


def test_unsettled_starts_are_shown(ax):
    plots.basins(egt.Model(egt.Penalty(), egt.Max(), egt.Tournament()), resolution=3, ax=ax)
    assert get_legend_labels(ax) == ["no pure state"]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: plots.best_so_far({"a": RUNS}), "study must be"),
        (lambda: plots.best_so_far(Study({"a": RUNS}), "time"), "against must be"),
        (lambda: plots.best_so_far(Study({"a": RUNS}), ax=Figure()), "ax must be"),
        (lambda: plots.marginals(np.ones((3, 4))), "shape of history"),
        (lambda: plots.marginals(np.ones((3, 4, 2)), 2), "value must be"),
        (lambda: plots.simplex([[0.5, 0.5]]), "shape of paths"),
        (lambda: plots.simplex([[1, 1, 1]]), "distributions"),
        (lambda: plots.simplex([[1, 0, 0]], corners="ab"), "three names"),
        (lambda: plots.basins(egt.Climb()), "model must be"),
        (
            lambda: plots.basins(egt.Model(np.eye(4), egt.Mean(), egt.Tournament())),
            "three genotypes",
        ),
        (lambda: plots.basins(CLIMB, resolution=10**6), "resolution"),
    ],
)
def test_errors_name_the_argument(action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action()


def test_a_bare_vector_for_the_other_populations_is_named(ax):
    with pytest.raises(ValueError, match="others must be a list with a vector"):
        plots.basins(CLIMB, others=[0.2, 0.3, 0.5], ax=ax)
