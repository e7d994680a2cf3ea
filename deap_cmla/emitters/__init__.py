"""The searches that `AutoEDA` combines, and their schedulers."""
