"""Saving a strategy to a file, and resuming from it. Loading runs no code from the file."""

from deap_cmla.checkpoint.file import CheckpointError, load, save

__all__ = ["CheckpointError", "load", "save"]
