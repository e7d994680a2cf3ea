"""Tabu search that stores the gain of each move, and tests the promising moves more often."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete.member import BASE_WEIGHT, PortfolioMember, SharedSearchState
from deap_cmla.emitters.discrete.scalar_fitness import compute_scores
from deap_cmla.state import declare_state

# The move with the best stored gain is tested e^_SELECTION_PRESSURE times as often as the worst.
_SELECTION_PRESSURE = 1.5
_TABU_TENURE = 4
# A sweep is as many tests as there are moves. These are the sweeps without a gain before a
# worsening move, and the sweeps without a new best score before a restart.
_MAX_STALL_SWEEPS = 0.25
_RESTART_SWEEPS = 7


@declare_state(
    "tabu_search",
    "gains",
    "tested_at",
    "tabu_until",
    "move_count",
    "fallback",
    "row",
    "score",
    "known_best_score",
    "run_best_score",
    "sweeps_since_gain",
    "sweeps_since_run_best",
)
class TabuSearch(PortfolioMember):
    """A move is a one-hot column, and `gains` holds the last change of score that it gave.

    All tested moves that lose nothing are applied at once. After a stall, the least harmful move is
    applied. A move cannot be undone during its tenure (Glover 1989). Times are in `move_count`.
    """

    noise_weight_factor = 0.2

    def __init__(self, shared: SharedSearchState) -> None:
        super().__init__(shared, BASE_WEIGHT)
        self.gains = np.zeros(len(shared.encoding))
        self.tested_at = np.full(len(shared.encoding), -1e12)
        self.tabu_until = np.zeros(len(shared.encoding))
        self.move_count = 0
        self.fallback: tuple[Array, float] | None = None
        self.row = shared.best_row.copy()
        self.score: float | None = None
        self.known_best_score = self.run_best_score = -np.inf
        self.sweeps_since_gain = self.sweeps_since_run_best = 0.0

    def propose(self, count: int) -> Proposal:
        shared, rng, encoding = self.shared, self.shared.rng, self.shared.encoding
        if shared.best_score > self.known_best_score:
            self.known_best_score = shared.best_score
            if shared.best_score > self.run_best_score:
                self._restart(shared.best_row, shared.best_score)
        elif self.sweeps_since_run_best > _RESTART_SWEEPS:
            rate = min(4 / shared.size, 1) ** rng.random() / 2
            near_best = shared.mutate(shared.best_row, rng.random(shared.size) < rate)
            self._restart(near_best if rng.random() < 0.5 else shared.independent_row, None)

        moves = encoding.find_moves(self.row)
        gains = self.gains[moves]
        quantiles = np.sort(gains).searchsorted(gains) / max(len(moves), 1)
        priorities = np.exp(_SELECTION_PRESSURE * quantiles + rng.random(len(moves)))
        priorities *= self.move_count - self.tested_at[moves]
        priorities[self.tabu_until[moves] > self.move_count] = -1
        # After several moves at once, the last row evaluates their result.
        needs_score = self.score is None or not len(moves)
        moves = moves[(-priorities).argsort()[: shared.get_proposal_size(count) - needs_score]]
        self.tested_at[moves] = self.move_count
        rows = self.row[None].repeat(len(moves) + needs_score, axis=0)
        rows[np.arange(len(moves)), encoding.variables[moves]] = encoding.values[moves]
        return Proposal(rows, (moves, self.score, self.move_count))

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores, encoding = compute_scores(fitness), self.shared.encoding
        moves, score, move_count = proposal.tag
        score = scores.item(-1) if score is None else score
        is_current = move_count == self.move_count
        if is_current:
            self.score = score
        if not len(moves):
            return
        gains = scores[: len(moves)] - score
        order = (-gains).argsort(kind="stable")
        top_score = scores.item(order[0])
        is_valid = np.ones(len(moves), dtype=bool)
        if not is_current:
            # Other proposals have changed the row. A gain still holds if its variable is unchanged.
            is_valid = self.tabu_until[moves] <= self.move_count
            is_valid &= self.row[encoding.variables[moves]] != encoding.values[moves]
        self.gains[moves[is_valid]] = gains[is_valid]
        if is_current:
            fallback, self.fallback = self.fallback, None
            if fallback and max(top_score, score) < fallback[1]:
                # Moves that gained singly have lost together, as at the boundary of a constraint.
                self._move_to(*fallback)
                return
        sweeps = len(rows) / (len(encoding) - self.shared.size)
        self.sweeps_since_gain = 0 if top_score > score else self.sweeps_since_gain + sweeps
        is_run_best = top_score > self.run_best_score
        self.sweeps_since_run_best = 0 if is_run_best else self.sweeps_since_run_best + sweeps
        self.run_best_score = max(self.run_best_score, top_score, score)

        accepted = moves[order[((gains >= 0) & is_valid)[order]]]
        if len(accepted):
            if not self.shared.is_binary:
                accepted = accepted[np.unique(encoding.variables[accepted], return_index=True)[1]]
            is_score_known = is_current and len(accepted) == 1
            if not is_score_known and top_score > score:
                self.fallback = rows[order[0]].copy(), top_score
            self._apply_moves(accepted, top_score if is_score_known else None)
        elif self.sweeps_since_gain >= _MAX_STALL_SWEEPS and is_current:
            self._apply_worsening_move()

    def start_from(self, rows: Array, fitness: Floats) -> None:
        """One row gives a model nothing to fit, so its single moves are tested first."""
        if len(rows) == 1 and not self.move_count:
            self.weighted_stall_count = -self.shared.size / BASE_WEIGHT

    def _apply_worsening_move(self) -> None:
        """Apply the least harmful of the moves that were tested from the current row."""
        moves = self.shared.encoding.find_moves(self.row)
        is_tested = (self.tested_at[moves] == self.move_count) & (self.gains[moves] < 0)
        moves = moves[is_tested & (self.tabu_until[moves] <= self.move_count)]
        if len(moves):
            moves = self.shared.rng.permutation(moves)
            move = moves[self.gains[moves].argmax()]
            is_score_known = self.score is not None and not self.pending_count
            score = (self.score or 0.0) + self.gains.item(move)
            self._apply_moves(move[None], score if is_score_known else None)
            self.sweeps_since_gain = 0.0
        else:
            self.move_count += 1

    def _move_to(self, row: Array, score: float | None) -> None:
        (changed,) = (row != self.row).nonzero()
        self._apply_moves(self.shared.encoding.offsets[changed] + row[changed], score)

    def _restart(self, row: Array, score: float | None) -> None:
        self._move_to(row, score)
        self.tabu_until[:] = 0
        self.fallback = None
        self.sweeps_since_gain = self.sweeps_since_run_best = 0.0
        self.run_best_score = -np.inf

    def _apply_moves(self, moves: Array, score: float | None) -> None:
        """Gains are relative to the current values, so those of the changed variables shift."""
        encoding = self.shared.encoding
        variables = encoding.variables[moves]
        reversals = encoding.offsets[variables] + self.row[variables]
        shifts = np.zeros(self.shared.size)
        shifts[variables] = self.gains[moves]
        self.gains[reversals] = 0
        self.gains -= shifts[encoding.variables]
        self.row[variables], self.score = encoding.values[moves], score
        self.tested_at[reversals] = self.tested_at[moves] + 1
        self.move_count += len(moves)
        tenure = _TABU_TENURE * (0.5 + self.shared.rng.random())
        self.tabu_until[reversals] = self.move_count + 1 + tenure
