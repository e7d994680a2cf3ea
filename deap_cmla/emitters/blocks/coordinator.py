"""The emitter that schedules the blocks and combines their rows."""

from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.gaussian import Normal
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.emitters.blocks.anchors import Request, Snapshot, update_anchors
from deap_cmla.emitters.blocks.annealing import sample_new_neighbors
from deap_cmla.emitters.blocks.block import (
    Block,
    EmitterFactory,
    shows_interaction,
    shows_reordering,
)
from deap_cmla.emitters.blocks.partition import Projection
from deap_cmla.state import declare_state

# A block's horizon, in evaluations per gene.
_HORIZON_PER_GENE = {"discrete": 2, "subset": 2, "permutation": 8, "numeric": 8}
_MIN_HORIZON = 8
# The share of the search over all variables while no interaction between blocks is known.
_MIN_JOINT_SHARE = 0.03
_MAX_JOINT_NUMERIC_GENES = 200
_MAX_CACHED_PROPOSALS = 4


@declare_state(
    "block_coordinator",
    "blocks",
    "base_row",
    "refresh_counts",
    "is_coupled",
    "was_noisy",
    derived=["disjoint_count"],
)
class BlockCoordinator(Emitter):
    """Cooperative coevolution on a serial schedule, with the best trial as the collaborator.

    A block's share of the evaluations falls while it finds no improvement. A last block searches
    all variables jointly, since blocks that interact can stall where no single one can improve.
    Under noise, the collaborator is made of the emitters' modes.
    """

    def __init__(
        self, context: SearchContext, projections: list[Projection], create_emitter: EmitterFactory
    ) -> None:
        super().__init__(context)
        space = context.space
        self.blocks = [
            Block(
                p,
                max(_HORIZON_PER_GENE[p.kind] * p.subspace.size, _MIN_HORIZON),
                create_emitter,
                context,
            )
            for p in projections
        ]
        self.disjoint_count = len(self.blocks)
        if len(self.blocks) > 1:
            has_collections = space.has_permutations or space.has_subsets
            is_numeric = space.ordered.any() and space.size <= _MAX_JOINT_NUMERIC_GENES
            joint = Projection(
                space, space.variables, "numeric" if is_numeric and not has_collections else "mixed"
            )
            self.blocks.append(
                Block(joint, sum(b.horizon for b in self.blocks) / 2, create_emitter, context)
            )
        #: The values of the blocks that have no anchor, and of all blocks under noise.
        self.base_row = space.sample_uniform(context.rng, 1)[0]
        #: Under noise, each block's evaluations until its mode replaces its part of `base_row`.
        self.refresh_counts = np.zeros(self.disjoint_count)
        self.is_coupled = self.was_noisy = False

    def propose(self, count: int) -> Proposal:
        context = self.context
        if self.was_noisy and not context.is_noisy:
            for block in self.blocks:
                block.needs_reset = True
        self.was_noisy = context.is_noisy
        request, rows = None, self.base_row[None][:0]
        can_propose = context.is_noisy or not context.index.is_exhausted
        for _ in range(_MAX_CACHED_PROPOSALS if can_propose else 0):
            if (request := self._create_request(count)) is None:
                break
            if len(rows := request.rows[request.new_indices]):
                break
            self._complete_request(request, Snapshot.capture(self.blocks), rows, None)
            request = None
        if missing_count := -len(rows) % count if len(rows) else count:
            best_row = context.space.canonicalize(self._get_base_row(None)[None])[0]
            rows = np.concatenate([rows, sample_new_neighbors(context, best_row, missing_count)])
        if not len(rows):
            rows = context.space.sample_uniform(context.rng, count)
        return Proposal(rows, (request, Snapshot.capture(self.blocks)))

    def _compute_shares(self) -> Floats:
        """Each block's fraction of the next evaluations; all zero if no block can propose."""
        weights = np.zeros(len(self.blocks))
        for index, block in enumerate(self.blocks):
            if self.context.is_noisy:
                weights[index] = block.horizon * (index < self.disjoint_count)
            elif not block.is_exhausted:
                weights[index] = block.weight
            if self.context.space.has_conditions and block.anchor is None:
                base_row = self._get_base_row(block)
                weights[index] *= block.projection.compute_activity(base_row[None])[0]
        if not self.context.is_noisy and not any(block.anchor for block in self.blocks):
            # Without an anchor, the fitness of two blocks' rows cannot be put on one scale.
            weights *= (weights > 0).cumsum() == 1
        elif weights[self.disjoint_count :].any():
            weights[-1] = self._compute_joint_weight(weights[-1], weights[:-1].sum())
        return weights / (weights.sum() or 1)

    def _compute_joint_weight(self, own_weight: float, other_weights: float) -> float:
        if not self.is_coupled:
            return _MIN_JOINT_SHARE * other_weights or own_weight
        # Annealing improves only at the end of a cycle, so its stalls do not lower its share.
        return 2 * max(own_weight, 0 if self.blocks[-1].is_independent else other_weights)

    def _get_base_row(self, block: Block | None) -> Array:
        """The row into which `block` inserts its genes. An inactive block has its best genes."""
        anchors = [b.anchor for b in self.blocks if b.anchor is not None]
        if self.context.is_noisy or not anchors:
            row = self.base_row
            if block is None or block.anchor is None or not self.context.space.has_conditions:
                return row
            if block.projection.compute_activity(row[None])[0]:
                return row
        anchor = block and block.anchor
        row = (anchor or max(anchors, key=lambda anchor: anchor.fitness.tolist())).row
        for other in self.blocks if self.context.space.has_conditions else ():
            if other.anchor is not None and not other.projection.compute_activity(row[None])[0]:
                row = other.projection.embed(other.projection.project(other.anchor.row[None]), row)[
                    0
                ]
        return row

    def _create_request(self, count: int) -> Request | None:
        context, shares = self.context, self._compute_shares()
        if not shares.any():
            return None
        credits = np.array([block.credit for block in self.blocks]) + count * shares
        block_index = int(np.where(shares > 0, credits, -np.inf).argmax())
        block = self.blocks[block_index]
        block.prepare_emitter(context)
        if context.is_noisy:
            self._refresh_base_row()
        proposal = expected_fitness = None
        if len(block.retry_rows):
            block_rows, block.retry_rows = block.retry_rows, block.retry_rows[:0]
        elif block.is_check_due and len(block.reference_rows) and not context.is_noisy:
            block_rows, expected_fitness = block.reference_rows, block.reference_fitness
            block.has_new_context, block.unchecked_count, block.is_checked = False, 0, True
        else:
            proposal = block.emitter.propose(count)
            block_rows = proposal.rows
        base_row = self._get_base_row(block)
        rows = context.space.canonicalize(block.projection.embed(block_rows, base_row))
        if context.is_noisy:
            new_indices = np.arange(len(rows))
            self.refresh_counts[block_index] -= len(rows)
        else:
            digests = context.index.compute_digests(rows)
            new_indices = np.array(context.index.insert_new_digests(digests), dtype=np.intp)
        cost = max(len(rows), count)
        for other, share in zip(self.blocks, shares.tolist(), strict=True):
            other.credit += cost * share
        block.credit -= cost
        block.stall_count += cost
        block.unchecked_count += cost
        return Request(block_index, rows, new_indices, proposal, expected_fitness)

    def _refresh_base_row(self) -> None:
        """Under noise, copy the modes that are due. Each change is noise to the other blocks."""
        for index in (self.refresh_counts <= 0).nonzero()[0]:
            self.base_row = self._insert_mode(self.blocks[index], self.base_row)
            self.refresh_counts[index] = self.blocks[index].horizon

    def _insert_mode(self, block: Block, row: Array) -> Array:
        modes = block.emitter.get_modes()[:1]
        if not len(modes) and block.anchor is not None:
            modes = block.projection.project(block.anchor.row[None])
        return block.projection.embed(modes, row)[0] if len(modes) else row

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        index, (request, snapshot) = self.context.index, proposal.tag
        index.set_fitness(index.compute_digests(proposal.rows), fitness)
        if any(b.anchor and len(b.anchor.fitness) != fitness.shape[1] for b in self.blocks):
            # The number of objectives was unknown until now, so no anchor has a real value.
            for block in self.blocks:
                block.anchor = None
        own_count = 0 if request is None else len(request.new_indices)
        if request is not None:
            self._complete_request(request, snapshot, rows[:own_count], fitness[:own_count])
        update_anchors(self.blocks, rows[own_count:], fitness[own_count:], snapshot)
        if not self.context.is_noisy and not any(block.anchor for block in self.blocks):
            self.base_row = self.context.space.sample_uniform(self.context.rng, 1)[0]

    def _complete_request(
        self, request: Request, snapshot: Snapshot, new_rows: Array, new_fitness: Floats | None
    ) -> None:
        """Update the block. Rows that were not new get their fitness, or NaN, from the index."""
        index, block = self.context.index, self.blocks[request.block_index]
        rows, fitness = request.rows.copy(), new_fitness
        rows[request.new_indices] = new_rows
        if fitness is None or len(fitness) < len(rows):
            fitness = index.get_fitness(index.compute_digests(request.rows))
        block_fitness = None
        if snapshot.emitter_ids[request.block_index] == block.emitter_id:
            anchor, expected = snapshot.anchors[request.block_index], request.expected_fitness
            block_fitness = block.rebase(anchor, fitness)
            if request.proposal is not None:
                block_rows = request.proposal.rows.copy()
                is_repaired = (rows != request.rows).any(axis=1)
                block_rows[is_repaired] = block.projection.project(rows[is_repaired])
                block.add_references(request.proposal.rows, block_fitness)
                block.emitter.update_model(request.proposal, block_rows, block_fitness.copy())
            elif (
                anchor
                and expected is not None
                and shows_interaction(anchor, expected, block_fitness)
            ):
                block.needs_reset = True
                self.is_coupled |= shows_reordering(anchor, expected, block_fitness)
        if len(new := request.new_indices):
            own_fitness = None if block_fitness is None else block_fitness[new]
            update_anchors(
                self.blocks, rows[new], fitness[new], snapshot, request.block_index, own_fitness
            )

    def start_from(self, rows: Array, fitness: Floats) -> None:
        index = self.context.index
        index.set_fitness(index.compute_digests(rows), fitness)
        update_anchors(self.blocks, rows, fitness, Snapshot.capture(self.blocks))
        for block in self.blocks:
            if block.is_independent:
                block.emitter.start_from(rows, fitness.copy())
            if (anchor := block.anchor) is None or block.is_independent:
                continue
            # Only the rows that share the anchor's other genes are comparable within the block.
            is_comparable = np.delete(rows == anchor.row, block.projection.columns, axis=1).all(
                axis=1
            )
            if is_comparable.any():
                block.needs_start = False
                block.prepare_emitter(self.context)
                block_fitness = block.rebase(block.anchor, fitness[is_comparable])
                block.emitter.start_from(
                    block.projection.project(rows[is_comparable]), block_fitness
                )
        self.refresh_counts[:] = 0

    def get_modes(self) -> Array:
        row = self.base_row
        for block in self.blocks[: self.disjoint_count]:
            row = self._insert_mode(block, row)
        return self.context.space.canonicalize(row[None])

    def get_marginals(self) -> Any:
        space, entries = self.context.space, dict[int, Any]()
        for block in self.blocks[: self.disjoint_count]:
            marginals = block.projection.convert_marginals(block.emitter.get_marginals())
            entries.update(zip(block.projection.columns.tolist(), marginals, strict=True))
        return [
            entries[column]
            if column in entries
            else Normal(float(gene), 0.0)
            if space.ordered[column]
            else (np.arange(space.counts[column]) == gene) * 1.0
            for column, gene in enumerate(self.base_row)
        ]
