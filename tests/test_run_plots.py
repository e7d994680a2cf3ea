"""The plots that draw a run's history."""

import io
import time

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from deap_cmla import (
    PBIL,
    Choice,
    Constrained,
    Integer,
    Permutation,
    Real,
    Space,
    benchmarks,
    maximize,
    minimize,
    plots,
)

pytestmark = pytest.mark.filterwarnings("error")
HOSTILE_NAME = r"_$\nonsense$"
SPACE = Space(
    {
        "rate": Real(1e-6, 1, log=True),
        HOSTILE_NAME: Choice(["$a$", "b\x1b", None]),
        "depth": Integer(1, 12, active_if={HOSTILE_NAME: ["$a$"]}),
        "order": Permutation(4),
    }
)


@pytest.fixture
def ax():
    pyplot.switch_backend("agg")
    yield Figure().subplots()
    pyplot.close("all")


@pytest.fixture(scope="module")
def result():
    def compute_loss(x):
        if x["rate"] > 0.1:
            raise ValueError("diverged")
        return Constrained(abs(np.log10(x["rate"]) + 3) + 1, [x.get("depth", 0) - 8])

    return minimize(compute_loss, PBIL(SPACE, seed=0), max_evals=80, on_error="worst")


def replay_values(values, direction="minimize"):
    """A strategy whose trials have `values`."""
    strategy = PBIL(Real(0, 1), seed=0, lambda_=len(values))
    strategy.configure(direction=direction)
    strategy.tell_trials(strategy.ask_trials(len(values)).trial_ids, values)
    return strategy


def get_artists(ax):
    return {artist.get_label(): artist for artist in [*ax.lines, *ax.collections]}


def render_svg(ax):
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return file.getvalue()


def test_progress_separates_feasible_infeasible_and_failed_trials(result, ax):
    artists, trials = get_artists(plots.progress(result, ax=ax)), result.history.to_batch()
    is_failed, is_feasible = trials.states == "failed", trials.violations == 0
    assert artists["failed"].get_xdata().tolist() == trials.trial_ids[is_failed].tolist()
    for label, mask in ("trial", is_feasible), ("infeasible", ~is_feasible & ~is_failed):
        expected = np.column_stack([trials.trial_ids, trials.values])[mask]
        assert artists[label].get_offsets().tolist() == expected.tolist()
    assert artists["best so far"].get_xydata()[-1].tolist() == [79, result.value]


@pytest.mark.parametrize(
    ("direction", "expected"),
    [("minimize", [[0, 5], [2, 3], [3, 3]]), ("maximize", [[0, 5], [1, 7], [3, 7]])],
)
def test_the_best_so_far_follows_the_direction(ax, direction, expected):
    plots.progress(replay_values([5, 7, 3, 4], direction), ax=ax)
    assert get_artists(ax)["best so far"].get_xydata().tolist() == expected


def test_a_penalty_is_marked_at_the_edge_of_the_axis(ax):
    plots.progress(replay_values([1e18, 5, 4, 3, 2, np.inf, 1]), ax=ax)
    assert ax.get_ylim()[1] < 6
    assert get_artists(ax)["off the scale"].get_xdata().tolist() == [0]
    assert get_artists(ax)["failed"].get_xdata().tolist() == [5]


@pytest.mark.parametrize(("direction", "scale"), [("minimize", "log"), ("maximize", "linear")])
def test_a_converged_run_keeps_its_first_trials_on_the_scale(ax, direction, scale):
    values = np.geomspace(1, 1e-12, 200) * (1 if direction == "minimize" else -1)
    plots.progress(replay_values(values, direction), ax=ax)
    assert (ax.get_yscale(), len(get_artists(ax)["trial"].get_offsets())) == (scale, 200)


def test_a_run_without_a_value_can_be_drawn(ax):
    strategy = replay_values([np.nan] * 3)
    assert len(get_artists(plots.progress(strategy, ax=ax))["failed"].get_xdata()) == 3
    assert "failed" in render_svg(plots.slices(strategy)[0])


def test_a_large_history_is_sampled_but_keeps_its_best(ax):
    result = maximize(benchmarks.MaxOnes(), PBIL(40, seed=0), max_evals=50_000)
    artists = get_artists(plots.progress(result, ax=ax))
    assert len(artists["trial"].get_offsets()) <= 5001
    assert artists["best so far"].get_ydata()[-1] == result.value
    assert len(plots.timeline(result).collections[0].get_paths()) <= 2000


def test_importances_sum_the_variables_beyond_max_count(result, ax):
    shares = result.history.compute_importances()
    plots.importances(result, max_count=1, ax=ax)
    name, share = next(iter(shares.items()))
    assert all(f"{text}</text>" in render_svg(ax) for text in (name, "3 more"))
    expected = [share, 1 - share]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(expected)


@pytest.mark.usefixtures("ax")
def test_slices_show_each_kind_of_variable(result):
    rate, choice, depth, order = plots.slices(result)
    trials = result.history.to_batch()
    pairs = list(trials.take(trials.violations == 0))
    assert rate.get_xscale() == "log"
    assert rate.collections[-1].get_offsets().tolist() == [[x["rate"], y] for x, y in pairs]
    expected = [[x["depth"], y] for x, y in pairs if "depth" in x]
    assert depth.collections[-1].get_offsets().tolist() == expected
    distances = [(x["order"] != result.x["order"]).sum() for x, _ in pairs]
    assert order.collections[-1].get_offsets()[:, 0].tolist() == distances
    svg = render_svg(choice)
    assert all(f"{text}</text>" in svg for text in (HOSTILE_NAME, "$a$", r"b\x1b", "None"))


@pytest.mark.usefixtures("ax")
def test_slices_of_many_variables_start_with_the_most_important():
    result = maximize(lambda x: x[17], PBIL(Real(0, 1, size=20), seed=0), max_evals=60)
    axes = plots.slices(result)
    assert (len(axes), axes[0].get_xlabel()) == (12, "x[17]")
    panels = Figure().subplots(2)
    assert plots.slices(result, ["x[3]", "x[5]"], ax=panels) == list(panels)


def test_the_timeline_has_a_bar_for_each_evaluation(ax):
    def sleep_or_fail(x):
        time.sleep(0.002)
        return 1 / int(x[0])

    result = maximize(sleep_or_fail, PBIL(8, seed=0), max_evals=12, on_error="worst")
    artists, trials = get_artists(plots.timeline(result, ax=ax)), result.history.to_batch()
    for state in "complete", "failed":
        widths = [np.ptp(path.vertices[:, 0]) for path in artists[state].get_paths()]
        assert widths == pytest.approx(trials.seconds[trials.states == state], abs=1e-6)


def test_a_front_of_two_objectives_is_a_scatter_plot(ax):
    strategy = replay_values([(1, 5), (2, 6), (3, 2), (np.nan, 0), (4, 1)])
    artists = get_artists(plots.pareto_front(strategy, [HOSTILE_NAME, "mass"], ax=ax))
    assert artists["Pareto front"].get_offsets().tolist() == [[1, 5], [3, 2], [4, 1]]
    assert f"{HOSTILE_NAME} (minimised)</text>" in render_svg(ax)


def test_a_front_of_three_objectives_has_the_best_values_at_the_top(ax):
    strategy = replay_values([(1, 4e9, 7), (2, 2e9, 7), (3, 0, 7), (3, 4e9, 8)])
    lines = plots.pareto_front(strategy, ax=ax).collections[0].get_segments()
    assert [line[:, 1].tolist() for line in lines] == [[1, 0, 0.5], [0.5] * 3, [0, 1, 0.5]]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda result: plots.progress(result.logbook), "result must be a Result"),
        (lambda result: plots.progress(PBIL(3)), "at least one finished trial"),
        (lambda result: plots.progress(result, objective=1), "objective must be"),
        (lambda result: plots.slices(result, ["rat"]), "names of variables.*'rat'"),
        (lambda result: plots.slices(result, ax=Figure().subplots()), "4 axes"),
        (lambda result: plots.pareto_front(result), "number of objectives"),
        (lambda result: plots.pareto_front(replay_values([(1, 2)] * 2), "ab"), "2 names"),
        (lambda result: plots.timeline(replay_values([1, 2])), "trials' times"),
    ],
)
def test_errors_name_the_argument(result, action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action(result)
