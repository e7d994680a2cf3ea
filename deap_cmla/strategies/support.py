"""The error for a variable that a strategy cannot search, which names the strategies that can."""

from collections.abc import Callable
from typing import Literal

from deap_cmla.space import Variable
from deap_cmla.strategies.base import Strategy

MAX_TABULATED_VALUES = 1000

type Feature = Literal["many_values", "collection", "condition", "step"]

# For each feature: its test, its description and the strategies that support it.
_FEATURES: dict[Feature, tuple[Callable[[Variable], bool], str, str]] = {
    "many_values": (
        lambda variable: variable.ordered and not 0 < variable.count <= MAX_TABULATED_VALUES,
        f"continuous Real and no number with over {MAX_TABULATED_VALUES} values",
        "AutoEDA, PBIL, UMDA, SharedCMLA and CCEA",
    ),
    "collection": (
        lambda variable: variable.has_dependent_genes,
        "Permutation and no Subset",
        "AutoEDA, PBIL, UMDA, SharedCMLA and CGA",
    ),
    "condition": (
        lambda variable: bool(variable.active_if),
        "variable with active_if",
        "AutoEDA, PBIL, UMDA, SharedCMLA and CCEA",
    ),
    "step": (
        lambda variable: variable.step != 1 or not variable.is_integer,
        "Real and no Integer with a step",
        "AutoEDA, PBIL, UMDA, SharedCMLA and CCEA",
    ),
}


def reject_features(strategy: Strategy, *features: Feature) -> None:
    """Raise a ValueError if a variable in the space of `strategy` has one of `features`."""
    for feature in features:
        has_feature, description, alternatives = _FEATURES[feature]
        for name, variable in strategy.space.variables.items():
            if has_feature(variable):
                raise ValueError(
                    f"{type(strategy).__name__} takes no {description}, and {name!r} is "
                    f"{variable!r:.200}; {alternatives} take it"
                )
