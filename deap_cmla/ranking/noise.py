"""The detection of noise, and the decision whether it matters."""

import math

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.ranking.incumbent import Incumbent
from deap_cmla.ranking.race import REPEATS_PER_SAMPLE, Race
from deap_cmla.state import Saved, declare_state

#: Smaller relative differences are rounding errors, as of a sum in another order.
ROUNDING = 1e-12
# A candidate is probed whenever the evaluations have grown by this factor.
_PROBE_SPACING = 4
# In units of the largest observed noise: values closer than the first are ties, and the noise is
# negligible if nine in ten of the other distances from the best value exceed the second.
_TIE_DISTANCE = 8
_SAFE_DISTANCE = 100
_MAX_TIE_DISTANCE = 1000
# Beside a large penalty all noise looks small, so it must be small beside the value too.
_MAX_RELATIVE_NOISE = 1e-3
_RECENT_GENERATIONS = 16
_RECENT_ROWS = 256
_MAX_QUIET_ROUNDS = 32


@declare_state(
    "noise_handler",
    *("is_declared", "is_detecting", "is_confirmed", "race", "race_count", "quiet_round_count"),
    *("next_probe", "probe_count", "probe_candidate", "probed", "is_repeat_pending"),
    *("noise", "recent_fitness", "tie_values"),
    derived=["_no_rows"],
)
class NoiseHandler(Saved):
    """Plans the repeated evaluations, and holds what they have shown.

    A *probe* evaluates a good candidate once more. If the difference is significant beside the
    differences between candidates, a `race` starts. A round of the race confirms the noise, and
    rounds without significant noise end the race. Noise that is not significant only breaks
    ties, which `record_sample` restores.
    """

    def __init__(self, no_rows: Array, *, is_detecting: bool) -> None:
        self.is_declared = False
        self.is_detecting = is_detecting
        self.is_confirmed = False
        self.race: Race | None = None
        self.race_count = 0
        self.quiet_round_count = 0
        self.next_probe = 1
        self.probe_count = 0
        #: The best evaluated trial since the last probe, and the one whose probe is pending.
        self.probe_candidate: Incumbent | None = None
        self.probed: Incumbent | None = None
        self.is_repeat_pending = False
        #: For each column of the fitness, the largest difference between repeats, if any differ.
        self.noise: Floats | None = None
        self.recent_fitness: list[Floats] = []
        self.tie_values: dict[int, Floats] = {}
        self._no_rows = no_rows

    def declare_noise(self) -> None:
        """Treat the objective as noisy for good."""
        self.is_declared = self.is_confirmed = True
        self.race = self.race or Race(self._no_rows, None)

    @property
    def can_probe(self) -> bool:
        return self.is_detecting and self.probe_candidate is not None and not self.is_repeat_pending

    def estimate_std(self) -> float | None:
        """The size of the noise in the first objective; None if no result is known to be noisy."""
        if self.noise is None and self.race is None:
            return None
        largest = 0.0 if self.noise is None else self.noise.item(1)
        return max(largest, self.race.noise_std if self.race else 0.0)

    def is_unverified(self, best: Incumbent | None) -> bool:
        """Whether a probe that is due or pending may yet show `best` to be a lucky score."""
        if not self.is_detecting or self.race or best is None:
            return False
        if self.race_count:
            return best in (self.probe_candidate, self.probed)
        finished_count = self.probe_count - (self.probed is not None)
        return not finished_count and bool(self.probe_candidate or self.probed)

    def get_challenger(self) -> Incumbent | None:
        """The trial that the next repeat would evaluate."""
        return self.race.challenger if self.race else self.probe_candidate

    def consider(self, trial: Incumbent) -> None:
        """Take the best of some evaluated trials."""
        if trial.beats(self.get_challenger()):
            if self.race:
                self.race.challenger = trial
            else:
                self.probe_candidate = trial

    def add_samples(self, count: int) -> None:
        """Allow repeats in proportion to `count` more evaluations of new candidates."""
        if self.race:
            self.race.repeat_budget += REPEATS_PER_SAMPLE * count

    def is_repeat_due(self, evaluations: int, best: Incumbent | None) -> bool:
        if self.race:
            return self.race.is_round_due and not self.is_repeat_pending
        if not self.can_probe:
            return False
        # An objective that has shown noise once may do so again, so each record is verified.
        return evaluations >= self.next_probe or (
            self.race_count > 0 and self.probe_candidate is best
        )

    def plan_probe(self, evaluations: int) -> Array:
        """The one row to evaluate again."""
        assert self.probe_candidate is not None
        self.probed, self.probe_candidate = self.probe_candidate, None
        if evaluations >= self.next_probe:
            self.next_probe = _PROBE_SPACING * evaluations
        self.probe_count += 1
        self.is_repeat_pending = True
        return self.probed.row[None].copy()

    def plan_round(self, modes: Array) -> Array:
        """The rows of the race's next round."""
        assert self.race is not None
        self.is_repeat_pending = True
        return self.race.plan_round(modes)

    @np.errstate(over="ignore")
    def record_repeats(self, rows: Array, fitness: Floats, best: Incumbent | None) -> Race | None:
        """Take the results of a probe or a round. Returns the race, if they have ended it."""
        self.is_repeat_pending = False
        probed, self.probed = self.probed, None
        if probed is not None:
            first, second = np.array(probed.fitness, dtype=float), fitness[0]
            if np.array_equal(rows[0], probed.row) and np.isfinite([*first, *second]).all():
                self._record_noise(np.abs(second - first), second)
                self._start_race_if_significant(best)
            return None
        race = self.race
        assert race is not None
        deviations = race.record_round(rows, fitness)
        if self.is_declared:
            return None
        if not self.quiet_round_count:
            self.noise = None
        self._record_noise(deviations, race.means[0] if len(race.means) else deviations)
        self.quiet_round_count += 1
        if self._is_significant():
            self.is_confirmed, self.quiet_round_count = True, 0
        required_count = _MAX_QUIET_ROUNDS if self.is_confirmed else 2 ** (self.race_count - 1)
        if self.quiet_round_count < min(required_count, _MAX_QUIET_ROUNDS):
            return None
        self.race = None
        return race

    def _record_noise(self, differences: Floats, fitness: Floats) -> None:
        differences = np.where(differences > ROUNDING * np.abs(fitness), differences, 0)
        if differences.any():
            self.noise = differences if self.noise is None else np.maximum(self.noise, differences)

    def record_sample(self, fitness: Floats, best: Incumbent | None) -> Floats:
        """Take a generation's fitness, and return it with the ties that noise broke restored."""
        recent = self.recent_fitness
        recent.append(fitness if len(fitness) <= _RECENT_ROWS else fitness[-_RECENT_ROWS:].copy())
        del recent[:-_RECENT_GENERATIONS]
        if self.noise is None or self._start_race_if_significant(best):
            return fitness
        merged = fitness.copy()
        for column in self.noise.nonzero()[0].tolist():
            if column not in self.tie_values:
                self._merge_ties(column, self._get_recent_values(column))
            merged[:, column] = self._merge_ties(column, fitness[:, column])
        return merged

    def _start_race_if_significant(self, best: Incumbent | None) -> bool:
        """Returns whether there is a race."""
        if self.race is None and self._is_significant():
            self.race, self.is_confirmed = Race(self._no_rows, best), False
            self.race_count += 1
            self.quiet_round_count = 0
        return self.race is not None

    def _get_recent_values(self, column: int) -> Floats:
        parts = [part[:, column] for part in self.recent_fitness if column < part.shape[1]]
        values = np.concatenate([np.zeros(0), *parts])
        return values[np.isfinite(values)]

    def _is_significant(self) -> bool:
        """Whether the noise could change the order of the recent candidates near the best."""
        noise = [] if self.noise is None else self.noise.tolist()
        return any(
            self._measure_gap(column) < _SAFE_DISTANCE * size
            for column, size in enumerate(noise)
            if size
        )

    @np.errstate(over="ignore")
    def _measure_gap(self, column: int) -> float:
        """A small distance from the best recent value that is not noise; 0 if there is none."""
        assert self.noise is not None
        noise, values = self.noise[column], self._get_recent_values(column)
        top = values.max(initial=-math.inf)
        gaps = np.sort(top - values[values < top - _TIE_DISTANCE * noise])
        is_measurable = len(gaps) and noise <= _MAX_RELATIVE_NOISE * abs(top)
        return gaps.item(len(gaps) // 10) if is_measurable else 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def _merge_ties(self, column: int, values: Floats) -> Floats:
        """`values`, each replaced by one fixed representative of the values within its noise."""
        assert self.noise is not None
        # A few repeats can understate the noise, so ties reach as far as the gaps allow.
        reach = self._measure_gap(column) * _TIE_DISTANCE / _SAFE_DISTANCE
        tolerance = min(reach, _MAX_TIE_DISTANCE * self.noise[column])
        representatives = self.tie_values.get(column, np.zeros(0))
        is_finite = np.isfinite(values)
        ascending = np.sort(values[is_finite])
        starts = representatives.searchsorted(ascending - tolerance)
        new = ascending[starts == representatives.searchsorted(ascending + tolerance, "right")]
        representatives = np.union1d(
            representatives, new[np.diff(new, append=math.inf) > tolerance]
        )
        self.tie_values[column] = representatives[-_RECENT_ROWS:]
        merged = values.copy()
        merged[is_finite] = representatives[
            representatives.searchsorted(values[is_finite] - tolerance)
        ]
        return merged
