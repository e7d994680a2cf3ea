"""The infinite-population model of cooperative coevolution (the paper's sections 3 and 7)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats, row_maxima
from deap_cmla.egt.games import MAX_PAYOFF_SIZE, validate_payoff
from deap_cmla.egt.rules import Fitness, FitnessRule, Proportional, SelectionRule

JointGenotype = tuple[int, ...]

UNSETTLED = -1
_PURITY_THRESHOLD = 1 - 1e-6  # A population with this share on one genotype counts as pure.
_MIN_SHARE = 1e-100  # In `destinations`, a positive share never falls below this.
_MAX_ARRAY_SIZE = 10**8  # The most numbers that a trajectory or a set of starts may hold.


class Model:
    """Infinite populations, one for each axis of `payoff`, that change by selection alone.

    A state is one vector of genotype shares for each population. Give the vectors equal leading
    axes to advance many states at once. Two populations follow Equations 1 to 5 of "Cooperative
    Coevolution and Univariate Estimation of Distribution Algorithms"; more follow 8 and 9.

    >>> from deap_cmla import egt
    >>> model = egt.Model([[2, 0], [0, 1]], egt.MaxOfN(2), egt.Tournament(2))
    >>> model.fitness([[0.5, 0.5], [0.5, 0.5]])
    [array([1.5 , 0.75]), array([1.5 , 0.75])]
    >>> model.step([[0.5, 0.5], [0.5, 0.5]])
    [array([0.75, 0.25]), array([0.75, 0.25])]
    >>> model.fixed_points()
    [(0, 0), (1, 1)]
    """

    def __init__(self, payoff: ArrayLike, fitness: FitnessRule, selection: SelectionRule) -> None:
        self._payoff = validate_payoff(payoff)
        if not isinstance(fitness, FitnessRule):
            raise TypeError(
                checks.format_argument_error("fitness", "Mean(), Max() or MaxOfN(n)", fitness)
            )
        if not isinstance(selection, SelectionRule):
            expected = "Proportional() or Tournament(size)"
            raise TypeError(checks.format_argument_error("selection", expected, selection))
        lowest = self._payoff.min()
        if isinstance(selection, Proportional) and lowest < 0:
            raise ValueError(
                f"proportional selection (Equation 2) takes no negative reward, got {lowest:g}: "
                f"add {-lowest:g} to the payoff, or use Tournament"
            )
        self._fitness_rule, self._selection_rule = fitness, selection

    @property
    def payoff(self) -> Floats:
        """The reward of each joint genotype, read-only."""
        return self._payoff

    def fitness(self, populations: Sequence[ArrayLike]) -> list[Floats]:
        """The fitness of each genotype of each population."""
        state, batch = self._validate_state(populations)
        return [fitness.values.reshape(*batch, -1) for fitness in self._compute_fitness(state)]

    def step(self, populations: Sequence[ArrayLike]) -> list[Floats]:
        """The populations one generation later. All are evaluated before any is selected."""
        return [path[1] for path in self.trajectory(populations, 1)]

    def trajectory(self, populations: Sequence[ArrayLike], generations: int) -> list[Floats]:
        """For each population, its shares at the start and after each generation, along axis 0."""
        state, batch = self._validate_state(populations)
        max_generations = max(1, _MAX_ARRAY_SIZE // sum(shares.size for shares in state))
        states = [state]
        for _ in range(checks.integer("generations", generations, 0, max_generations)):
            states.append(self._apply_selection(states[-1], self._compute_fitness(states[-1])))
        return [np.reshape(path, (len(states), *batch, -1)) for path in zip(*states, strict=True)]

    def random_populations(self, samples: int, seed: int | None = None) -> list[Floats]:
        """A batch of states drawn uniformly from the simplices, as in Lemmas 1 and 2."""
        samples = checks.integer("samples", samples, 1, _MAX_ARRAY_SIZE // sum(self._payoff.shape))
        rng = np.random.default_rng(seed)
        return [rng.dirichlet(np.ones(size), samples) for size in self._payoff.shape]

    def is_fixed_point(self, populations: Sequence[ArrayLike]) -> NDArray[np.bool_]:
        """Whether a generation leaves the state, pure or mixed, as it is."""
        state, batch = self._validate_state(populations)
        return _is_unchanged(
            state, self._apply_selection(state, self._compute_fitness(state))
        ).reshape(batch)[()]

    def fixed_points(self) -> list[JointGenotype]:
        """The attracting pure states: those in which any other genotype would be less fit.

        Every pure state is fixed, since selection creates no genotype, but only these attract.
        """
        return [
            tuple(joint) for joint in np.argwhere(self._find_equilibria(strictly=True)).tolist()
        ]

    def destinations(
        self, populations: Sequence[ArrayLike], generations: int = 20_000
    ) -> NDArray[np.intp]:
        """The joint genotype, along the last axis, at which each state of a batch ends.

        It is all `UNSETTLED` (-1) for a state that rests in a mixture, or that still moves after
        `generations`. All states advance together, and each leaves the batch when it has settled.
        """
        state, batch = self._validate_state(populations)
        is_equilibrium = self._find_equilibria(strictly=False)
        destinations = np.full((len(state[0]), len(state)), UNSETTLED, dtype=np.intp)
        active_indices = np.arange(len(destinations))
        for _ in range(checks.integer("generations", generations)):
            next_state = list(
                map(
                    _prevent_underflow,
                    state,
                    self._apply_selection(state, self._compute_fitness(state)),
                    strict=False,
                )
            )
            modes = np.stack([shares.argmax(axis=1) for shares in state], axis=1)
            is_pure = np.all([row_maxima(shares) > _PURITY_THRESHOLD for shares in state], axis=0)
            # A nearly pure state is transient if a rare genotype's share is growing.
            is_converged = (
                is_pure & is_equilibrium[tuple(modes.T)] & ~_is_invaded(state, next_state)
            )
            is_converged |= _is_unchanged(state, next_state)
            destinations[active_indices[is_converged & is_pure]] = modes[is_converged & is_pure]
            active_indices, state = (
                active_indices[~is_converged],
                [shares[~is_converged] for shares in next_state],
            )
            if not active_indices.size:
                break
        return destinations.reshape(*batch, -1)

    def basins(
        self, samples: int = 4000, seed: int | None = None, generations: int = 20_000
    ) -> dict[JointGenotype | None, float]:
        """The share of uniformly drawn starts that ends at each joint genotype, largest first.

        Starts that end at none (see `destinations`) are counted under the key None.
        """
        destinations = self.destinations(self.random_populations(samples, seed), generations)
        counts = Counter(
            None if UNSETTLED in destination else tuple(destination)
            for destination in destinations.tolist()
        )
        return {joint: count / len(destinations) for joint, count in counts.most_common()}

    def _validate_state(
        self, populations: Sequence[ArrayLike]
    ) -> tuple[list[Floats], tuple[int, ...]]:
        """Checked shares as (state, genotype) arrays, and the shape of their batch."""
        sizes = self._payoff.shape
        if not np.iterable(populations) or len(populations) != len(sizes):
            expected = f"one vector for each of the {len(sizes)} populations"
            raise ValueError(checks.format_argument_error("populations", expected, populations))
        state = [np.asarray(shares, dtype=float) for shares in populations]
        batch = state[0].shape[:-1]
        for index, (shares, size) in enumerate(zip(state, sizes, strict=True)):
            name = f"populations[{index}]"
            if shares.shape != (*batch, size) or not shares.size:
                raise ValueError(
                    checks.format_argument_error(name, f"of shape {(*batch, size)}", shares.shape)
                )
            if not (np.all(shares >= 0) and np.all(abs(shares.sum(axis=-1) - 1) <= 1e-6)):
                expected = "a distribution: shares of at least 0 that sum to 1"
                raise ValueError(checks.format_argument_error(name, expected, shares.tolist()))
        flat = [shares.reshape(-1, shares.shape[-1]) for shares in state]
        return [shares / shares.sum(axis=1, keepdims=True) for shares in flat], batch

    def _compute_fitness(self, state: list[Floats]) -> list[Fitness]:
        """Each population's fitness, in chunks of states if the game is large."""
        count, chunk = len(state[0]), MAX_PAYOFF_SIZE // self._payoff.size
        result = []
        for axis, size in enumerate(self._payoff.shape):
            rewards = np.moveaxis(self._payoff, axis, 0).reshape(size, -1)
            parts = []
            for first in range(0, count, chunk):
                tuples = _compute_tuple_shares(
                    [shares[first : first + chunk] for shares in state], axis
                )
                parts.append(self._fitness_rule.compute_fitness(rewards, tuples))
            result.append(Fitness(*map(np.concatenate, zip(*parts, strict=True))))
        return result

    def _apply_selection(self, state: list[Floats], fitness: list[Fitness]) -> list[Floats]:
        return list(map(self._selection_rule.select, state, fitness, strict=False))

    def _find_equilibria(self, *, strictly: bool) -> NDArray[np.bool_]:
        """Which pure states have no fitter alternative; `strictly`, no equally fit one either."""
        is_equilibrium = np.ones(self._payoff.shape, dtype=bool)
        for axis in range(self._payoff.ndim):
            fitness = self._fitness_rule.compute_pure_fitness(self._payoff, axis)
            is_fittest = fitness == fitness.max(axis=axis, keepdims=True)
            is_equilibrium &= is_fittest
            if strictly:
                is_equilibrium &= is_fittest.sum(axis=axis, keepdims=True) == 1
        return is_equilibrium


def _compute_tuple_shares(state: list[Floats], excluded_axis: int) -> Floats:
    """The share y_j of each tuple of collaborators, shaped (state, 1, tuple)."""
    tuples = np.ones((len(state[0]), 1, 1))
    for shares in state[:excluded_axis] + state[excluded_axis + 1 :]:
        tuples = (tuples.swapaxes(1, 2) * shares[:, None]).reshape(len(shares), 1, -1)
    return tuples


def _prevent_underflow(shares: Floats, next_state: Floats) -> Floats:
    """Keep positive shares above underflow, from which a genotype could not recover.

    Without this, a fifth of Climb's starts at N = 1 would end at states that do not attract.
    """
    return np.maximum(next_state, np.minimum(shares, _MIN_SHARE))


def _is_unchanged(state: list[Floats], next_state: list[Floats]) -> Array:
    """Which states are unchanged up to rounding. A tiny share that doubles is a change."""
    before, after = np.hstack(state), np.hstack(next_state)
    return np.all(abs(after - before) <= 1e-12 * before, axis=1)


def _is_invaded(state: list[Floats], next_state: list[Floats]) -> Array:
    """In which states the share of a minority genotype grew."""
    before, after = np.hstack(state), np.hstack(next_state)
    return np.any((after > before * (1 + 1e-12)) & (before < 0.5), axis=1)
