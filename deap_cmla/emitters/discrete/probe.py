"""A test, by bisection, of which variables one variable depends on."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state

MAX_LINKED_COUNT = 10


@declare_state(
    "linkage_probe",
    "row",
    "donor",
    "variable",
    "candidate_indices",
    "linked_indices",
    "lower",
    "upper",
    "prefix_length",
)
class LinkageProbe(Saved):
    """Finds the few changes to `row` after which a change of `variable` gains.

    A prefix of `candidate_indices` takes the values of `donor`, and bisection finds the index that
    reverses the outcome. That index keeps its new value while the search continues among the
    earlier ones, until `linked_indices` alone suffice. Only the order of scores matters.
    """

    def __init__(self, row: Array, donor: Array, variable: int, candidate_indices: Array) -> None:
        self.row, self.donor = row.copy(), donor
        self.variable, self.candidate_indices = variable, candidate_indices
        self.linked_indices: list[int] = []
        # The change gains with a prefix of length `upper`, and not with one of length `lower`.
        self.lower, self.upper = -1, len(candidate_indices) + 1
        self.prefix_length = len(candidate_indices)

    @property
    def has_succeeded(self) -> bool:
        return self.upper == 0 or len(self.linked_indices) == MAX_LINKED_COUNT

    @property
    def has_failed(self) -> bool:
        return self.lower == len(self.candidate_indices)

    def create_pair(self) -> Array:
        """The row with the prefix changed, without and with the change of `variable`."""
        pair, prefix = (
            self.row[None].repeat(2, axis=0),
            self.candidate_indices[: self.prefix_length],
        )
        pair[:, prefix] = self.donor[prefix]
        pair[1, self.variable] = self.donor[self.variable]
        return pair

    def record_outcome(self, has_gained: bool, distance_prior: Floats) -> None:
        """Take the outcome of `create_pair`. The prior is over index distances from `variable`."""
        if has_gained:
            self.upper = self.prefix_length
        else:
            self.lower = self.prefix_length
        if self.has_failed:
            return
        if self.lower >= 0 and self.upper == self.lower + 1:
            linked_index = self.candidate_indices.item(self.lower)
            self.linked_indices.append(linked_index)
            self.row[linked_index] = self.donor[linked_index]
            self.lower, self.upper = -1, self.lower
        if self.lower < 0:
            self.prefix_length = 0
        else:
            distances = np.abs(self.candidate_indices[self.lower : self.upper] - self.variable)
            masses = distance_prior[distances].cumsum()
            self.prefix_length = self.lower + 1 + int(np.abs(masses[:-1] - masses[-1] / 2).argmin())
