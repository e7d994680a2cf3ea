"""Migrations from format version 2 to 3."""

from deap_cmla.checkpoint.migrations.version_2 import core, discrete, numeric

MIGRATIONS = core.MIGRATIONS | discrete.MIGRATIONS | numeric.MIGRATIONS
