"""A block's request for evaluations, and how its results update the anchors of all blocks."""

from dataclasses import dataclass

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.blocks.block import Anchor, Block
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.state import Saved, declare_state


@declare_state("block_snapshot", "emitter_ids", "anchors")
@dataclass(eq=False)
class Snapshot(Saved):
    """The emitter ID and the anchor of each block at the time of a proposal."""

    emitter_ids: list[int]
    anchors: list[Anchor | None]

    @classmethod
    def capture(cls, blocks: list[Block]) -> Snapshot:
        return cls([block.emitter_id for block in blocks], [block.anchor for block in blocks])


@declare_state(
    "block_request", "block_index", "rows", "new_indices", "proposal", "expected_fitness"
)
@dataclass(eq=False)
class Request(Saved):
    """A block's canonical `rows`, of which only those at `new_indices` are evaluated.

    They come from the emitter's `proposal`, are references with `expected_fitness`, or are retried.
    """

    block_index: int
    rows: Array
    new_indices: Array
    proposal: Proposal | None
    expected_fitness: Floats | None


def update_anchors(
    blocks: list[Block],
    rows: Array,
    fitness: Floats,
    snapshot: Snapshot,
    block_index: int | None = None,
    block_fitness: Floats | None = None,
) -> None:
    """Give each block the best of `rows` in which it is active, if that beats its anchor.

    `block_fitness` is `fitness` on the scale of the emitter at `block_index`, which proposed them.
    """
    (scored,) = (~np.isnan(fitness).any(axis=1)).nonzero()
    if not len(scored):
        return
    order = scored[np.argsort(-compute_scalar_fitness(fitness[scored]), kind="stable")]
    for index, block in enumerate(blocks):
        projection, active = block.projection, order
        if projection.space.has_conditions:
            active = order[projection.compute_activity(rows[order])]
        if not len(active):
            continue
        best = active[0]
        row, row_fitness = rows[best].copy(), fitness[best].copy()
        is_better = block.anchor is None or row_fitness.tolist() > block.anchor.fitness.tolist()
        if index != block_index or block_fitness is None:
            if is_better and not block.is_independent:
                is_current = snapshot.emitter_ids[index] == block.emitter_id
                earlier = snapshot.anchors[index] if is_current else None
                _transfer_anchor(block, row, row_fitness, earlier)
        elif is_better:
            block.set_anchor(Anchor(row, row_fitness, block_fitness[best].copy()))
            block.stall_count = block.unchecked_count = 0
            block.has_improved = True
        elif block.anchor and block_fitness[best].tolist() > block.anchor.block_fitness.tolist():
            # Another block improved the anchor while this trial was pending.
            block.retry_rows = projection.project(row[None])


def _transfer_anchor(block: Block, row: Array, fitness: Floats, earlier: Anchor | None) -> None:
    """Give `block` a better trial from another emitter, proposed while its anchor was `earlier`."""
    previous, columns = block.anchor, block.projection.columns
    if earlier is not None and earlier.fitness.shape != fitness.shape:
        earlier = None
    if previous is None:
        # The first values are arbitrary, so the emitter need not start from them.
        block.anchor = Anchor(row, fitness, fitness)
        return
    if np.array_equal(row[columns], previous.row[columns]):
        block_fitness = previous.block_fitness
    elif earlier is not None and np.array_equal(row[columns], earlier.row[columns]):
        # The block improved while this trial was pending.
        block_fitness = earlier.block_fitness
        block.retry_rows = block.projection.project(previous.row[None])
    else:
        # The gain may include that of other blocks, which the references would show as interaction.
        block_fitness = (earlier or previous).rebase(fitness[None])[0]
        block.needs_start = True
        block.clear_references()
    block.set_anchor(Anchor(row, fitness, block_fitness))
    block.has_new_context = not block.projection.is_whole
