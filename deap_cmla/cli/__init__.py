"""The commands of `python -m deap_cmla`."""
