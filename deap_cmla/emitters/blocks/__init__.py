"""Cooperative coevolution over blocks of variables, each with the search for its kind."""

from deap_cmla.emitters.blocks.coordinator import BlockCoordinator
from deap_cmla.emitters.blocks.partition import partition_space

__all__ = ["BlockCoordinator", "partition_space"]
