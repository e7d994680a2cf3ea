"""Rows of genes to DEAP individuals, and evaluated individuals back to trial results."""

import array
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from deap import base, creator
lazy import psutil

from deap_cmla.arrays import Array
from deap_cmla.space import Space
from deap_cmla.strategies.fitness_patches import patch_fitnesses
from deap_cmla.trials.batch import TrialBatch
from deap_cmla.trials.results import TrialResults
from deap_cmla.trials.scores import compute_violation, to_numbers, unwrap_scalars

type IndividualMaker = Callable[[Any], Any]

#: The higher bits of an individual's `eda_trial_id` identify its strategy.
TRIAL_ID_BITS = 40
_MAPPING_MESSAGE = (
    "a dict or Counter individual cannot hold a row of genes; use lists, and get named values "
    "with space.decode(individual)"
)
_BLOCK_GENES = 1 << 17
_OBJECT_BYTES = 500
_ALWAYS_FITS = 1 << 27


def check_type(ind_init: IndividualMaker, space: Space, count: int) -> None:
    """Refuse a type of individual that cannot hold the genes, or of which `count` cannot fit."""
    # The usual toolbox.individual takes no genes: it draws its own.
    draws_genes = isinstance(ind_init, partial) and ind_init.func.__module__ == "deap.tools.init"
    if draws_genes or not callable(ind_init):
        raise TypeError(f"ind_init must be a class such as creator.Individual, got {ind_init!r}")
    if isinstance(ind_init, type) and issubclass(ind_init, Mapping):
        raise TypeError(_MAPPING_MESSAGE)
    dtype = _get_array_dtype(ind_init)
    if dtype is not None and not _can_hold(dtype, space):
        raise TypeError(
            f"individuals with typecode {dtype.char!r} cannot hold the genes of this space; "
            "use typecode 'd', or lists"
        )
    if _is_set(ind_init) and (
        not space.is_integer.all()
        or space.low.any()
        or space.high.max() > 1
        or space.has_permutations
    ):
        raise TypeError(
            "a set individual lists the bits that are 1, and this space has more than bits; "
            "use lists"
        )
    _check_memory(ind_init, space, count)


def _check_memory(ind_init: IndividualMaker, space: Space, count: int) -> None:
    dtype = _get_array_dtype(ind_init)
    boxed_gene_bytes = 80 if _is_set(ind_init) else 8 if space.dtype == np.uint8 else 40
    gene_bytes = boxed_gene_bytes if dtype is None else dtype.itemsize
    needed = count * (space.size * gene_bytes + _OBJECT_BYTES)
    # DEAP's loop still holds one generation while it makes the next, and so do we.
    if needed > _ALWAYS_FITS and 3 * needed > (available := psutil.virtual_memory().available):
        raise MemoryError(
            f"a generation of {count:,} individuals with {space.size:,} genes takes "
            f"{needed / 1e9:.1f} GB, DEAP's loop needs three times that, and "
            f"{available / 1e9:.1f} GB are free; use maximize() or ask() and tell(), "
            "which stream a generation in small blocks"
        )


def _can_hold(dtype: np.dtype[Any], space: Space) -> bool:
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        largest = np.where(space.is_integer, 2.0 ** (limits.nmant + 1), float(limits.max))
        return bool((np.maximum(-space.low, space.high) <= largest).all())
    bounds = np.iinfo(dtype)
    is_in_range = bounds.min <= space.low.min() and space.high.max() <= bounds.max
    return bool(is_in_range and space.is_integer.all())


def create_population(ind_init: IndividualMaker, batch: TrialBatch, id_prefix: int) -> list[Any]:
    """An individual for each trial, with `id_prefix` plus the trial's ID in `eda_trial_id`."""
    population = list(_create_individuals(ind_init, batch.space, batch.compact_genes))
    if not hasattr(population[0], "fitness"):
        raise TypeError(
            "individuals need a fitness attribute: pass a class from "
            "creator.create('Individual', list, fitness=...)"
        )
    if isinstance(population[0], Mapping):
        raise TypeError(_MAPPING_MESSAGE)
    for individual, full_id in zip(population, _list_full_ids(batch, id_prefix), strict=True):
        individual.eda_trial_id = full_id
    patch_fitnesses(population)
    return population


def _list_full_ids(batch: TrialBatch, id_prefix: int) -> list[int]:
    if isinstance(ids := batch.compact_ids, range):
        return list(range(id_prefix + ids.start, id_prefix + ids.stop))
    return (id_prefix + ids).tolist()


def _create_individuals(ind_init: IndividualMaker, space: Space, rows: Array) -> Iterable[Any]:
    if (dtype := _get_array_dtype(ind_init)) is not None:
        return map(ind_init, _to_row_bytes(rows, dtype))
    if ind_init.__new__ is creator.class_replacers[np.ndarray].__new__:
        return _view_rows(ind_init, rows.astype(space.wide_dtype))
    if rows.dtype == np.uint8 and getattr(ind_init, "__base__", None) is list:
        return map(ind_init, _to_row_bytes(rows, rows.dtype))
    if _is_set(ind_init):
        return (ind_init(row.nonzero()[0].tolist()) for row in rows)
    is_integer = space.is_integer
    if rows.dtype.kind == "f" and is_integer.any():
        integers = rows[:, is_integer].astype(np.int64)
        rows = rows.astype(object)
        rows[:, is_integer] = integers
    return map(ind_init, map(np.ndarray.tolist, rows))


def _is_set(ind_init: IndividualMaker) -> bool:
    return isinstance(ind_init, type) and issubclass(ind_init, set | frozenset)


def _get_array_dtype(ind_init: IndividualMaker) -> np.dtype[Any] | None:
    if isinstance(ind_init, type) and issubclass(ind_init, array.array):
        return np.dtype(str(ind_init.typecode))
    return None


def _to_row_bytes(rows: Array, dtype: np.dtype[Any]) -> Iterable[bytes]:
    # A block at a time: two more copies of a large generation would be fresh memory, which is slow.
    size = rows.shape[1]
    step, as_bytes = _BLOCK_GENES // size + 1, f"V{size * dtype.itemsize}"
    return chain.from_iterable(
        np.ascontiguousarray(rows[start : start + step], dtype).view(as_bytes).ravel().tolist()
        for start in range(0, len(rows), step)
    )


def _view_rows(ind_init: Any, rows: Array) -> Iterable[Any]:
    # DEAP's own __new__ would take each row apart into a list and put it together again.
    for individual in rows.view(ind_init):
        individual.__init__(individual)
        yield individual


def sort_population(
    population: Iterable[Any], batch: TrialBatch, id_prefix: int
) -> tuple[list[Any], Sequence[int]]:
    """One individual for each trial of `batch` that has any, and the indices of those trials."""
    population, expected = list(population), _list_full_ids(batch, id_prefix)
    if not population:
        raise ValueError("the population is empty")
    try:
        full_ids = [individual.eda_trial_id for individual in population]
    except AttributeError:
        raise ValueError(
            "the population holds an individual that generate() did not make; "
            "to start from known candidates, use configure(warm_start=...)"
        ) from None
    if full_ids == expected:
        return population, range(len(population))
    by_id = dict(zip(full_ids, population, strict=True))
    if unknown := by_id.keys() - expected:
        if any(full_id >> TRIAL_ID_BITS != id_prefix >> TRIAL_ID_BITS for full_id in unknown):
            raise ValueError("the population holds an individual from another strategy")
        raise ValueError("the population holds a stale individual, from another generation")
    indices = [index for index, full_id in enumerate(expected) if full_id in by_id]
    return [by_id[expected[index]] for index in indices], indices


def read_results(population: list[Any]) -> TrialResults:
    """The fitness of evaluated individuals."""
    fitnesses = [individual.fitness for individual in population]
    values = [fitness.wvalues for fitness in fitnesses]
    weights = tuple(map(float, fitnesses[0].weights))
    table = np.zeros((len(values), 1 + len(weights)))
    if isinstance(fitnesses[0], base.ConstrainedFitness):
        # DEAP itself overlooks violations once a fitness has values, so scripts may omit those.
        table[:, 0] -= [_get_declared_violation(fitness) for fitness in fitnesses]
        for index in table[:, 0].nonzero()[0]:
            values[index] = values[index] or (math.nan,) * len(weights)
    if not all(values):
        raise ValueError(
            f"{sum(not row for row in values)} of {len(values)} individuals are unevaluated: "
            "their fitness is invalid (did the map return too few results?)"
        )
    try:
        table[:, 1:] = np.fromiter(chain.from_iterable(values), float).reshape(len(values), -1)
    except TypeError, ValueError:
        table[:, 1:] = to_numbers("fitness values", unwrap_scalars(values))
    exact_values = None
    if 0 in weights:
        exact_values = [list(map(_unweigh, row, weights, strict=True)) for row in values]
    return TrialResults(table, weights, exact_values)


def _unweigh(product: Any, weight: float) -> float:
    value = product / weight if weight else getattr(product, "value", math.nan)
    return float(unwrap_scalars(value))


def _get_declared_violation(fitness: Any) -> float:
    amounts = fitness.constraint_violation
    # Here True means violated, which as a float it still does.
    return 0.0 if amounts is None else compute_violation(np.asarray(amounts, dtype=float))


def warn_if_changed(individual: Any, row: Array) -> None:
    """Warn if `individual` no longer has the genes in `row`, since its score may not be theirs."""
    if isinstance(individual, set | frozenset):
        same = individual == set(row.nonzero()[0].tolist())
    else:
        genes = np.asarray(individual)
        same = np.array_equal(genes, row.astype(genes.dtype) if genes.dtype.kind == "f" else row)
    if not same:
        warnings.warn(
            "an individual was changed after generate(), and the strategy credits its score to "
            "the genes as they were drawn; to evaluate other genes, use configure(repair=...)",
            stacklevel=3,
        )
