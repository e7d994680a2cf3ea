"""The evaluations that `AutoEDA` needs on application problems over bits and choices."""
