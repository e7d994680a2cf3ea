"""The distributions that candidates are sampled from."""
