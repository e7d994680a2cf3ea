"""Migrations from format version 3 to 4."""

from deap_cmla.checkpoint.migrations.version_3 import discrete, numeric

MIGRATIONS = discrete.MIGRATIONS | numeric.MIGRATIONS
