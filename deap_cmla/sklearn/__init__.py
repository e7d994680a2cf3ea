"""Feature selection for scikit-learn. Install it with the extra `sklearn`."""

from deap_cmla.sklearn.selector import EDAFeatureSelector

__all__ = ["EDAFeatureSelector"]
