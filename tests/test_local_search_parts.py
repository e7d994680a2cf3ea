"""The neighbourhoods and models of the local search, against brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from deap_cmla.emitters.local import Features, Neighborhood
from deap_cmla.emitters.local.bandit import NeighborhoodBandit
from deap_cmla.emitters.local.gain_model import GainModel
from deap_cmla.emitters.local.memory import UNKNOWN_BIN, MoveMemory
from deap_cmla.emitters.local.neighborhood import CLASS_COUNT
from deap_cmla.emitters.local.selector import compute_log_expected_improvements
from deap_cmla.emitters.local.solution import compute_gain, to_fitness_lists
from deap_cmla.emitters.permutation.insertions import Insertions
from deap_cmla.emitters.permutation.segments import SegmentMoves
from deap_cmla.emitters.permutation.swaps import Swaps
from deap_cmla.emitters.subset.exchanges import Exchanges
from deap_cmla.ranking import compute_scalar_fitness

SEEDS, SIZES = st.integers(0, 2**32), st.integers(2, 12)
WEIGHTS = np.random.default_rng(0).normal(size=1 << 16)


def sample_case(neighborhood, seed, count=12):
    """A random permutation, and some of the moves that change it."""
    rng = np.random.default_rng(seed)
    row = rng.permutation(neighborhood.size)
    moves = neighborhood.sample_moves(rng, row)
    return row, rng.choice(moves[:, moves[0] != moves[1]], count, axis=1)


def apply_to_copy(neighborhood, row, move):
    row = row.copy()
    neighborhood.apply_move(row, list(map(int, move)))
    return row


def sum_weights(features):
    return (WEIGHTS[features.indices] * features.values).sum(axis=0)


@pytest.mark.parametrize(
    ("kind", "variant"), [(Swaps, 0), (Swaps, 1), *((SegmentMoves, v) for v in range(4))]
)
@given(size=st.integers(5, 12), seed=SEEDS)
def test_a_moves_features_are_the_difference_of_the_rows_features(kind, variant, size, seed):
    neighborhood = kind(size)
    row, moves = sample_case(neighborhood, seed)
    if variant >= 2:
        # The directed edges inside a reversed segment are only counted.
        moves = moves[:, moves[3] == 0]
    rows = np.array([row, *(apply_to_copy(neighborhood, row, move) for move in moves.T)])
    values = sum_weights(neighborhood.encode_rows(rows, variant))
    gains = sum_weights(neighborhood.compute_features(row, moves, variant))
    assert gains == pytest.approx(values[1:] - values[0], abs=1e-5)


@given(size=SIZES, seed=SEEDS)
def test_an_insertions_features_are_the_pairs_that_change_order(size, seed):
    neighborhood = Insertions(size)
    row, moves = sample_case(neighborhood, seed)

    def compute_value(row):
        earlier, later = row[np.array(np.triu_indices(size, 1))]
        pairs = WEIGHTS[neighborhood.encode_unordered_pairs(earlier, later)]
        priorities = sum_weights(neighborhood.encode_rows(row[None], 0))[0]
        return 0.3 * pairs @ np.sign(earlier - later) + priorities

    values = [compute_value(apply_to_copy(neighborhood, row, move)) for move in moves.T]
    gains = sum_weights(neighborhood.compute_features(row, moves, 0))
    assert gains == pytest.approx(np.array(values) - compute_value(row))


@pytest.mark.parametrize("size", [2, 7, 150])
def test_cumulative_sums_predict_what_the_features_do(size):
    rng, neighborhood = np.random.default_rng(size), Insertions(size)
    row = rng.permutation(size)
    moves = neighborhood.sample_moves(rng, row)
    arguments = row, moves, 1, lambda indices: (WEIGHTS[indices], WEIGHTS[indices] ** 2)
    actual = np.array(neighborhood.predict_gains(*arguments))
    expected = np.array(Neighborhood.predict_gains(neighborhood, *arguments))
    is_null = moves[0] == moves[1]
    assert actual[:, ~is_null] == pytest.approx(expected[:, ~is_null])
    assert actual[0, is_null].max() < actual[0, ~is_null].min()


@pytest.mark.parametrize("kind", [Swaps, Insertions, SegmentMoves])
@given(size=SIZES, seed=SEEDS)
def test_moves_and_their_transfers_give_other_permutations(kind, size, seed):
    neighborhood = kind(size)
    row, moves = sample_case(neighborhood, seed)
    assert set(neighborhood.classify_moves(moves)) <= set(range(CLASS_COUNT))
    assert neighborhood.compute_keys(row, moves).min() > 0
    target = apply_to_copy(neighborhood, row, moves[:, 0])
    for move in moves.T.tolist():
        assert neighborhood.transfer_move(move, row, row) in (move, None)
        if transferred := neighborhood.transfer_move(move, row, target):
            moved = apply_to_copy(neighborhood, target, transferred)
            assert sorted(moved) == sorted(row)
            assert moved.tolist() != target.tolist()


def test_a_transferred_segment_move_changes_the_same_edges():
    neighborhood, transfer_count = SegmentMoves(14), 0
    for seed in range(40):
        row, moves = sample_case(neighborhood, seed)
        target = apply_to_copy(neighborhood, row, moves[:, 0])
        for move in moves.T.tolist():
            if transferred := neighborhood.transfer_move(move, row, target):
                before = neighborhood.compute_features(row, np.array([move]).T, 0)
                after = neighborhood.compute_features(target, np.array([transferred]).T, 0)
                assert sum_weights(after) == pytest.approx(sum_weights(before))
                transfer_count += 1
    assert transfer_count > 100


@given(size=SIZES, seed=SEEDS)
def test_exchanges_keep_the_size_within_its_bounds(size, seed):
    rng = np.random.default_rng(seed)
    min_size, member_count, max_size = sorted(rng.integers(size + 1, size=3).tolist())
    neighborhood = Exchanges(size, min_size, max_size)
    row = (rng.permutation(size) < member_count).astype(int)
    moves = neighborhood.sample_moves(rng, row).T.tolist()
    neighbors = [apply_to_copy(neighborhood, row, move) for move in moves]
    other_count = size - member_count
    assert len({neighbor.tobytes() for neighbor in neighbors}) == (
        member_count * other_count
        + member_count * (member_count > min_size)
        + other_count * (member_count < max_size)
    )
    for move in moves:
        if transferred := neighborhood.transfer_move(move, row, neighbors[-1]):
            neighbors.insert(0, apply_to_copy(neighborhood, neighbors[-1], transferred))
    assert all(min_size <= neighbor.sum() <= max_size for neighbor in neighbors)


def test_the_first_update_gives_the_exact_posterior_mean():
    rng, model = np.random.default_rng(0), GainModel(20, 1)
    design, gains = rng.normal(size=(8, 5)), rng.normal(size=8)
    features = Features(np.arange(5)[:, None].repeat(8, axis=1), design.T)
    model.update([features], np.zeros(8, int), gains, 0)
    design = np.column_stack([design, np.full(8, 0.6)])
    covariance = np.linalg.inv(np.eye(6) + design.T @ design / 0.02)
    expected = covariance @ design.T @ (gains / model.unit) / 0.02
    assert model.means[0, 0, :5] == pytest.approx(expected[:5], rel=1e-2, abs=1e-3)
    assert 1 - model.certainties[0, 0, :5] == pytest.approx(covariance.diagonal()[:5], abs=1e-3)


@pytest.mark.parametrize("true_variant", range(4))
def test_the_model_selects_the_variant_that_made_the_gains(true_variant):
    neighborhood, model = SegmentMoves(10), GainModel(400, 4)
    for seed in range(120):
        row, moves = sample_case(neighborhood, seed, count=8)
        variants = [neighborhood.compute_features(row, moves, variant) for variant in range(4)]
        gains = 1e-30 * sum_weights(variants[true_variant])
        model.update(variants, neighborhood.classify_moves(moves), gains, 0)
    assert model.variant == true_variant


def test_an_update_that_arrives_late_keeps_the_variances_positive():
    model, features = GainModel(20, 1), Features(np.array([[3]]), np.ones((1, 1)))
    for time in (50, 0, 0):
        model.update([features], np.zeros(1, int), np.ones(1), time)
    assert 0 <= model.certainties.min() <= model.certainties.max() < 1


def test_the_memory_learns_how_much_of_an_offset_persists():
    rng, memory = np.random.default_rng(0), MoveMemory()
    memory.set_gains(np.array([5, 6]), np.array([1.0, 2.0]), step=10)
    gains, age_bins = memory.get_gains(np.array([5, 6, 7]), step=14)
    assert (gains.tolist(), age_bins.tolist()) == ([1, 2, 0], [3, 3, UNKNOWN_BIN])
    for offsets, noise in rng.normal(size=(200, 2, 8)):
        memory.update_calibration(np.full(8, 3), offsets, 0.8 * offsets + 0.5 * noise)
    assert np.ravel(memory.compute_calibration(np.array([3]))) == pytest.approx([0.8, 0.25], 0.15)


@pytest.mark.parametrize(("mean", "deviation"), [(0, 1), (-3, 0.7), (2, 5), (-0.01, 0.02)])
def test_expected_improvement_matches_its_integral(mean, deviation):
    density = stats.norm(mean, deviation).pdf
    expected = integrate.quad(lambda gain: gain * density(gain), 0, 10 * deviation)[0]
    actual = compute_log_expected_improvements(np.array([mean]), np.array([deviation]))
    assert actual[0] == pytest.approx(math.log(expected), abs=0.02)


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0.0, -1.0, -math.inf, math.nan]),
            *[st.sampled_from([0.0, 1e308, -1e308, math.inf, -math.inf, math.nan])] * 2,
        ),
        min_size=2,
        max_size=2,
    )
)
def test_a_gain_has_the_sign_of_the_fitness_order(rows):
    first, second = compute_scalar_fitness(np.array(rows))
    gain = compute_gain(*to_fitness_lists(np.array(rows)))
    # Two failures tie, though the ranking tells them apart by their violations.
    if not np.isnan(rows).any(axis=1).all():
        assert np.sign(gain) == np.sign(first - second)
    assert not math.isnan(gain)


@pytest.mark.parametrize("arm_gains", [([1, -1], [3, -1]), ([1, -3], [1, -1])])
def test_the_bandit_prefers_large_improvements_and_small_disruptions(arm_gains):
    bandit, arms = NeighborhoodBandit(2), []
    for _ in range(200):
        arms.append(arm := bandit.select_arm(has_stalled=False))
        bandit.record_gains(arm, arm_gains[arm] * 4, arm_gains[arm][1:] * 4)
    assert 170 < sum(arms) < 200


def test_a_difference_from_rounding_is_a_tie():
    assert compute_gain([0, 0.1 + 0.2, 5], [0, 0.3, 3]) == 2
