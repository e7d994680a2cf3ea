"""One block of variables: its emitter, and the fitness scale on which that emitter works."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.blocks.partition import Projection
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.state import Saved, declare_state

# How many of the first rows, and of the best, are kept to test for interactions. One of them
# is usually the anchor, so the others fill a default batch without padding.
_FIRST_REFERENCE_COUNT, _BEST_REFERENCE_COUNT = 4, 5
# A relative change of a reference's distance from the best that counts as an interaction.
_INTERACTION_TOLERANCE = 0.01
# The relative rounding error of a difference between two objective values.
_ROUNDING_ERROR = 2.0**-49
_MAX_KNOWN_VALUES = 256

type EmitterFactory = Callable[[Projection, SearchContext], Emitter]


@declare_state("block_anchor", "row", "fitness", "block_fitness")
@dataclass(frozen=True, eq=False)
class Anchor(Saved):
    """A row of the whole space, its `fitness`, and that fitness on the scale of an emitter."""

    row: Array
    fitness: Floats
    block_fitness: Floats

    def rebase(self, fitness: Floats) -> Floats:
        """`fitness` without the gains that other blocks have made since the emitter began."""
        if fitness.shape[1] != len(self.fitness) or (self.fitness == self.block_fitness).all():
            return fitness
        with np.errstate(invalid="ignore", over="ignore"):
            shifted = self.block_fitness + (fitness - self.fitness)
        # Feasibility is absolute, and a shifted violation must not round to zero.
        is_unshifted = (fitness[:, :1] == 0) & (self.fitness[0] < 0)
        shifted[:, 0] = np.where(shifted[:, 0] < 0, shifted[:, 0], fitness[:, 0])
        return np.where(is_unshifted | ~np.isfinite(shifted), fitness, shifted)


@declare_state(
    "block",
    "emitter",
    "emitter_id",
    "anchor",
    "needs_start",
    "needs_reset",
    "has_new_context",
    "has_improved",
    "is_checked",
    "stall_count",
    "unchecked_count",
    "check_interval",
    "credit",
    "reference_rows",
    "reference_fitness",
    "retry_rows",
    "known_values",
    derived=["projection", "horizon", "create_emitter"],
)
class Block(Saved):
    """An emitter that searches some variables while the others keep their best known values.

    `anchor` is the best trial in which the block is active. As other blocks improve it, the fitness
    that the emitter gets is shifted so that the anchor's stays constant. That is exact if the
    objective is a sum over blocks. Otherwise reference rows, evaluated again, show the interaction,
    and a new emitter starts from the anchor. `horizon` is a typical number of evaluations between
    two improvements.
    """

    def __init__(
        self,
        projection: Projection,
        horizon: float,
        create_emitter: EmitterFactory,
        context: SearchContext,
    ) -> None:
        self.projection, self.horizon, self.create_emitter = projection, horizon, create_emitter
        self.anchor: Anchor | None = None
        self.emitter_id = 0
        self.check_interval = horizon
        #: The evaluations that the scheduler owes the block.
        self.credit = 0.0
        #: The block's evaluations since it last improved the anchor.
        self.stall_count = 0.0
        self.has_improved = True
        #: The first test for interactions precedes any stall. A numeric block leaves it to others.
        self.is_checked = projection.kind == "numeric"
        self.reset_emitter(context)

    def reset_emitter(self, context: SearchContext) -> None:
        """Replace the emitter with a new one, which will start from the anchor."""
        subspace = self.projection.subspace
        self.emitter = self.create_emitter(
            self.projection, SearchContext(subspace, context.rng, context.batch_size)
        )
        self.emitter_id += 1
        if not self.has_improved:
            self.check_interval *= 2
        if (anchor := self.anchor) is not None:
            self.anchor = Anchor(anchor.row, anchor.fitness, anchor.fitness)
        self.needs_start = anchor is not None
        self.needs_reset = self.has_new_context = self.has_improved = False
        #: The block's evaluations since its last improvement or test for interactions.
        self.unchecked_count = 0
        self.clear_references()
        #: A row that improved an outdated anchor, to be evaluated with the current one.
        self.retry_rows = np.zeros((0, subspace.size), dtype=subspace.dtype)
        self.known_values = np.zeros(0)

    @property
    def weight(self) -> float:
        """The relative share of evaluations. Among stalled blocks it tends to that of `horizon`."""
        return self.horizon / (1 + self.stall_count / self.horizon) ** 2

    @property
    def is_independent(self) -> bool:
        """Whether this is a numeric search over all variables, whose runs nothing interrupts."""
        return self.projection.kind == "numeric" and self.projection.is_whole

    @property
    def is_exhausted(self) -> bool:
        """Whether the emitter has proposed every row, and the results still hold."""
        is_current = not (self.has_new_context or self.needs_reset or len(self.retry_rows))
        return is_current and self.emitter.context.index.is_exhausted

    @property
    def is_check_due(self) -> bool:
        """Whether to evaluate the reference rows again."""
        is_stalled = self.unchecked_count >= self.check_interval or not self.is_checked
        return self.has_new_context and (is_stalled or self.emitter.context.index.is_exhausted)

    def prepare_emitter(self, context: SearchContext) -> None:
        """Bring the emitter up to date with the anchor and the noise setting."""
        if self.needs_reset:
            self.reset_emitter(context)
        self.emitter.context.is_noisy = context.is_noisy
        if self.needs_start and self.anchor is not None and not context.is_noisy:
            rows, fitness = (
                self.projection.project(self.anchor.row[None]),
                self.anchor.block_fitness[None],
            )
            self.emitter.start_from(rows, fitness.copy())
            self.needs_start = False

    def rebase(self, anchor: Anchor | None, fitness: Floats) -> Floats:
        """`fitness` of rows that were derived from `anchor`, on the emitter's scale."""
        rebased = fitness if anchor is None else anchor.rebase(fitness)
        values, known = rebased[:, 1], self.known_values
        if rebased is not fitness and len(known):
            # Restore the exact ties that the rounding of the shift has broken.
            with np.errstate(invalid="ignore", over="ignore"):
                nearest = known[np.abs(values[:, None] - known).argmin(axis=1)]
                is_tied = np.abs(values - nearest) < _ROUNDING_ERROR * (
                    np.abs(fitness[:, 1]) + np.abs(nearest)
                )
            values[is_tied] = nearest[is_tied]
        self.known_values = np.union1d(known, values[np.isfinite(values)])[-_MAX_KNOWN_VALUES:]
        return rebased

    def clear_references(self) -> None:
        subspace = self.projection.subspace
        self.reference_rows: Array = np.zeros((0, subspace.size), dtype=subspace.dtype)
        self.reference_fitness: Floats = np.zeros((0, 2))

    def add_references(self, rows: Array, block_fitness: Floats) -> None:
        """Keep the emitter's first rows and its best."""
        is_scored = ~np.isnan(block_fitness).any(axis=1)
        rows, fitness = rows[is_scored], block_fitness[is_scored]
        if self.reference_fitness.shape[1] == fitness.shape[1]:
            rows = np.concatenate([self.reference_rows, rows])
            fitness = np.concatenate([self.reference_fitness, fitness])
        if len(rows) > _FIRST_REFERENCE_COUNT + _BEST_REFERENCE_COUNT:
            first = np.arange(_FIRST_REFERENCE_COUNT)
            order = len(first) + compute_scalar_fitness(fitness[len(first) :]).argsort(
                kind="stable"
            )
            kept = np.append(first, order[-_BEST_REFERENCE_COUNT:])
            rows, fitness = rows[kept], fitness[kept]
        self.reference_rows, self.reference_fitness = rows, fitness

    def set_anchor(self, anchor: Anchor) -> None:
        """Accept a better trial."""
        if self.anchor is not None and anchor.fitness[0] == 0 > anchor.block_fitness[0]:
            # Another block has reached feasibility, which no shift can express.
            self.needs_reset = True
        self.anchor = anchor


def shows_interaction(anchor: Anchor, expected: Floats, observed: Floats) -> bool:
    """Whether the block fitness of rows differs between two evaluations with other anchors."""
    if expected.shape != observed.shape:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.abs(expected - anchor.block_fitness)
        tolerances = _INTERACTION_TOLERANCE * distances + _ROUNDING_ERROR * 64 * (
            np.abs(anchor.fitness) + np.abs(anchor.block_fitness)
        )
        return bool((np.abs(observed - expected) > np.nan_to_num(tolerances, posinf=0)).any())


def shows_reordering(anchor: Anchor, expected: Floats, observed: Floats) -> bool:
    """Whether the two evaluations order any two rows, or a row and the anchor, differently."""
    before, after = (
        compute_scalar_fitness(np.vstack([anchor.block_fitness, f])) for f in (expected, observed)
    )
    return bool(((before[:, None] >= before) & (after[:, None] < after)).any())
