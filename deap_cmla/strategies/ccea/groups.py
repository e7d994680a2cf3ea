"""How a CCEA's variables are divided among its populations."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.space import Space

Groups = int | Iterable[Iterable[int | str]]


def assign_groups(space: Space, groups: Groups | None) -> tuple[int | list[list[int]], Array]:
    """The setting in its checked form, and the number of each gene's group.

    A count cuts the genes into runs of nearly equal length. A partition lists each group's genes
    by position, or by the name of their variable.

    >>> assign_groups(Space(5), 2)
    (2, array([0, 0, 0, 1, 1], dtype=int32))
    >>> assign_groups(Space(3), [[0, 2], [1]])
    ([[0, 2], [1]], array([0, 1, 0], dtype=int32))
    """
    if groups is None:
        groups = math.ceil(math.sqrt(space.size))
    if not isinstance(groups, Iterable):
        count = checks.integer("groups", groups, 1, space.size)
        return count, (np.arange(space.size) * count // space.size).astype(np.int32)

    columns_by_name = {name: range(space.size)[space.get_columns(name)] for name in space.variables}
    listed = [_parse_group(group, columns_by_name, space.size) for group in groups]
    genes = np.array([gene for group in listed for gene in group], dtype=np.intp)
    uses = np.bincount(genes, minlength=space.size)
    for fault, is_invalid in (("is in several groups", uses > 1), ("is in no group", uses == 0)):
        if is_invalid.any():
            raise ValueError(f"groups must be a partition, but gene {is_invalid.argmax()} {fault}")
    group_of = np.empty(space.size, dtype=np.int32)
    group_of[genes] = np.arange(len(listed)).repeat(list(map(len, listed)))
    return listed, group_of


def split_columns_by_group(group_of: Array) -> list[Array]:
    """For each group, the ascending positions of its genes."""
    return np.split(np.argsort(group_of, kind="stable"), np.bincount(group_of).cumsum()[:-1])


def _parse_group(group: Any, columns_by_name: dict[Any, range], size: int) -> list[int]:
    expected = "a list of genes' positions or variables' names"
    if isinstance(group, str) or not isinstance(group, Iterable):
        raise TypeError(checks.format_argument_error("each of groups", expected, group))
    genes: list[int] = []
    for entry in group:
        if not isinstance(entry, str):
            genes.append(checks.integer("a position in groups", entry, 0, size - 1))
        elif entry in columns_by_name:
            genes += columns_by_name[entry]
        else:
            raise ValueError(
                checks.format_argument_error("a name in groups", "a variable's", entry)
            )
    if not genes:
        raise ValueError(
            checks.format_argument_error("each of groups", f"{expected}, not empty", group)
        )
    return genes
