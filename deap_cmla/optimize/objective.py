"""Calling the user's objective on rows of genes, in this process or in a worker."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.parallel.batch import get_batch_function
from deap_cmla.space import Binary, Space
from deap_cmla.trials.results import Failed, parse_result, parse_vectorized_results
from deap_cmla.trials.scores import NUMBERS

# Candidates are decoded a few at a time, so that the objective finds them in the processor's cache.
_DECODED_GENES = 1 << 16


class Objective:
    """The work of an `Evaluator`: for each row, a result that `parse_results` reads.

    With `tolerant`, an exception or a result that is not a score becomes a `Failed`.
    """

    def __init__(
        self, function: Callable[[Any], Any], space: Space, vectorized: bool, tolerant: bool
    ) -> None:
        self._function = checks.function("the objective", function)
        self._space = space
        self._main_pid = os.getpid()
        self.is_tolerant = tolerant
        self.is_vectorized = vectorized
        self._takes_genes = False
        only_variable, batch_function = space.only_variable, get_batch_function(function)
        if batch_function and only_variable is not None and only_variable.size is not None:
            self._function, self.is_vectorized = batch_function, True
            self._takes_genes = isinstance(only_variable, Binary)

    def __call__(self, rows: Array) -> Iterable[Any]:
        return self._evaluate_together(rows) if self.is_vectorized else self._evaluate_each(rows)

    def _evaluate_each(self, rows: Array) -> Iterator[Any]:
        function, step = self._function, _DECODED_GENES // self._space.size + 1
        parts = (rows[start : start + step] for start in range(0, len(rows), step))
        for candidate in chain.from_iterable(map(self._space.decode_rows, parts)):
            try:
                result = function(candidate)
                if not isinstance(result, NUMBERS):
                    result = parse_result(result)
                    if isinstance(result, Failed):
                        raise result.error
                elif type(result) is int:
                    float(result)  # An overflow is this candidate's error.
            except (Exception, SystemExit) as error:
                result = self._handle_error(error)
            yield result

    def _evaluate_together(self, rows: Array) -> Iterable[Any]:
        if self._takes_genes:
            values = rows.view()
            values.setflags(write=False)
        else:
            values = self._space.decode_columns(rows)
        try:
            return parse_vectorized_results(self._function(values), len(rows))
        except (Exception, SystemExit) as error:
            return iter([self._handle_error(error)] * len(rows))

    def _handle_error(self, error: Exception | SystemExit) -> Failed:
        # In the main process, a SystemExit may come from a signal handler.
        if not self.is_tolerant or (
            isinstance(error, SystemExit) and os.getpid() == self._main_pid
        ):
            raise error
        if isinstance(error, SystemExit):
            return Failed(RuntimeError(f"the objective called sys.exit({error.code!r})"))
        return Failed(error)
