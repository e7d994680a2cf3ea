"""Trials: batches, pending trials, the history and the index of evaluated candidates."""
