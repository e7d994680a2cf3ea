"""The allocation of generations to neighbourhoods."""

import math

from deap_cmla.state import Saved, declare_state

# Per observation: the discount of each arm's statistics, and the rate of their common baseline.
_DECAY = 0.997
_BASELINE_RATE = 0.025
# The weight, in observations, of the prior that every arm is at the baseline.
_PRIOR_WEIGHT = 4.0
# An arm's share is proportional to improvement**6 / disruption**9, plus a minimum.
_IMPROVEMENT_EXPONENT, _DISRUPTION_EXPONENT = 6, 9
_MIN_SHARE, _MIN_SHARE_AFTER_STALL = 0.02, 0.12


@declare_state("relative_means", "baseline", "sums", "weights")
class RelativeMeans(Saved):
    """Each arm's recent mean of a non-negative quantity, over a baseline that follows its trend."""

    def __init__(self, arm_count: int) -> None:
        self.baseline = 0.0
        self.sums, self.weights = [0.0] * arm_count, [0.0] * arm_count

    def get_mean(self, arm: int) -> float:
        return (self.sums[arm] + _PRIOR_WEIGHT) / (self.weights[arm] + _PRIOR_WEIGHT)

    def record_values(self, arm: int, values: list[float]) -> None:
        if not (count := len(values)):
            return
        mean = sum(value / count for value in values if value < math.inf)
        rate = _BASELINE_RATE * count if self.baseline else 1
        self.baseline += rate * (mean - self.baseline)
        decay = _DECAY**count
        self.sums = [decay * total for total in self.sums]
        self.weights = [decay * weight for weight in self.weights]
        self.sums[arm] += count * (mean / self.baseline if self.baseline else 1)
        self.weights[arm] += count


@declare_state("neighborhood_bandit", "improvements", "disruptions", "credits")
class NeighborhoodBandit(Saved):
    """Favours the arm whose moves improve most, and whose long-range moves change the least.

    Improvements are rare, so they are a noisy signal. The second one comes with every evaluation:
    a move that preserves what the objective depends on changes few of its terms.
    """

    def __init__(self, arm_count: int) -> None:
        self.improvements, self.disruptions = RelativeMeans(arm_count), RelativeMeans(arm_count)
        self.credits = [0.0] * arm_count

    def select_arm(self, *, has_stalled: bool) -> int:
        """The next arm of a weighted round robin."""
        arms = range(len(self.credits))
        weights = [
            self.improvements.get_mean(arm) ** _IMPROVEMENT_EXPONENT
            / self.disruptions.get_mean(arm) ** _DISRUPTION_EXPONENT
            for arm in arms
        ]
        minimum = max(weights) * (_MIN_SHARE_AFTER_STALL if has_stalled else _MIN_SHARE)
        for arm in arms:
            self.credits[arm] += (weights[arm] + minimum) / (sum(weights) + minimum * len(arms))
        selected = max(arms, key=self.credits.__getitem__)
        self.credits[selected] -= 1
        return selected

    def record_gains(self, arm: int, gains: list[float], long_range_gains: list[float]) -> None:
        self.improvements.record_values(arm, [max(gain, 0) for gain in gains])
        self.disruptions.record_values(arm, [abs(gain) for gain in long_range_gains])
