"""Reading earlier results: a history, a data frame, or (x, value) pairs."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.space import Space
from deap_cmla.trials.batch import TrialBatch, get_variable_column_name
from deap_cmla.trials.history import TrialHistory
from deap_cmla.trials.results import Score, parse_result


def read_prior_trials(space: Space, prior_trials: Any) -> tuple[Array, list[Any], int]:
    """The rows that are in `space`, their parsed results, and the number of skipped trials."""
    if isinstance(prior_trials, TrialHistory):
        prior_trials = prior_trials.to_batch()
    decode: Callable[[Any], Any] | None = None
    if isinstance(prior_trials, TrialBatch):
        batch = prior_trials.take(np.flatnonzero(prior_trials.states != "cancelled"))
        scores = map(Score, batch.violations.tolist(), batch.values.tolist(), strict=True)
        pairs = list(zip(batch.candidates, scores, strict=True))
    elif hasattr(prior_trials, "columns"):
        pairs, decode = _read_data_frame(space, prior_trials), space.from_table_row
    else:
        pairs = _read_pairs(prior_trials)

    rows, results, first_error = [], [], None
    for candidate, result in pairs:
        try:
            rows.append(space.encode(decode(candidate) if decode else candidate))
        except (TypeError, ValueError) as error:
            first_error = first_error or error
        else:
            results.append(result)
    if first_error and not rows:
        warnings.warn(f"every prior trial is outside the space: {first_error}", stacklevel=4)
    genes = np.array(rows, dtype=space.dtype).reshape(-1, space.size)
    return genes, results, len(pairs) - len(rows)


def _read_pairs(pairs: Any) -> list[tuple[Any, Any]]:
    expected = "a history, a data frame, or (x, value) pairs"
    is_iterable = isinstance(pairs, Iterable) and not isinstance(pairs, Mapping | str)
    listed: list[Any] = list(pairs) if is_iterable else [None]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in listed):
        raise TypeError(checks.format_argument_error("prior_trials", expected, pairs))
    try:
        return [(candidate, parse_result(value)) for candidate, value in listed]
    except TypeError as error:
        raise TypeError(f"in prior_trials, {error}") from None


def _read_data_frame(space: Space, frame: Any) -> list[tuple[Any, Any]]:
    columns = set(frame.columns)
    numbered = itertools.takewhile(columns.__contains__, map("value_{}".format, itertools.count()))
    value_names = list(numbered) or ["value"]
    names = {get_variable_column_name(n): n for each in space.table_columns.values() for n in each}
    if missing := [name for name in [*names, *value_names] if name not in columns]:
        raise ValueError(f"prior_trials lacks the columns {missing!s:.200}")
    if "state" in columns:
        frame = frame[frame["state"] != "cancelled"]
    try:
        values = frame[value_names].to_numpy(float, na_value=np.nan).tolist()
        violations = frame["violation"].fillna(0) if "violation" in columns else [0] * len(frame)
        scores = list(map(Score, map(float, violations), values, strict=True))
    except (TypeError, ValueError) as error:
        raise TypeError(f"prior_trials must have numbers in {value_names}: {error}") from None
    records = frame[list(names)].rename(columns=names).to_dict("records")
    return list(zip(records, scores, strict=True))
