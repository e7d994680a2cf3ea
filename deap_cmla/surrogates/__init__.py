"""The models that are fitted to scores."""
