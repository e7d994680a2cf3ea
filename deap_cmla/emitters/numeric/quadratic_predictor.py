"""A candidate at the minimum of a least-squares quadratic, as in pycma's lq-CMA-ES."""

from typing import get_args

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.distributions.adaptive_gaussian import AdaptiveGaussian
from deap_cmla.distributions.choices import Choices
from deap_cmla.emitters.numeric.archive import TrialArchive
from deap_cmla.emitters.numeric.encoding import SampleEncoder, Samples
from deap_cmla.state import Saved, declare_state
from deap_cmla.surrogates import quadratic
from deap_cmla.surrogates.box_cox import compute_relative_losses

_MAX_TERM_COUNT = 600
_HESSIAN_RATE = 0.3
# Fits are spaced so that the cube of the term count is at most this for each evaluation.
_WORK_PER_EVALUATION = 400_000


@declare_state("quadratic_predictor", "encoder", "gaussian", "choices", "delay", "backoff")
class QuadraticPredictor(Saved):
    """Fits less often after each fit whose minimum was no new best, until `reset_backoff`."""

    def __init__(
        self, encoder: SampleEncoder, gaussian: AdaptiveGaussian, choices: Choices
    ) -> None:
        self.encoder, self.gaussian, self.choices = encoder, gaussian, choices
        #: The next fit is `delay + backoff` generations away.
        self.delay = 0
        self.backoff = 0

    @property
    def max_row_count(self) -> int:
        """How many trials the largest model needs."""
        # The archive holds only a few of the values of a long choice at a time.
        indicator_count = int(np.minimum(self.choices.counts - 1, 20).sum())
        term_count, form = self._select_model(indicator_count, _MAX_TERM_COUNT)
        # A spherical model only serves until there are enough trials for a larger one.
        return 0 if form == "spherical" else _count_rows(term_count)

    def _select_model(self, indicator_count: int, max_count: int) -> tuple[int, quadratic.Form]:
        """The term count and the form of the largest model within `max_count` terms, or 0 terms."""
        size = len(self.gaussian.mean)
        for form in get_args(quadratic.Form.__value__):
            count = quadratic.count_terms(size, indicator_count, form)
            if size and count <= max_count:
                return count, form
        return 0, "spherical"

    def reset_backoff(self) -> None:
        self.backoff = 0

    def predict_optimum(self, archive: TrialArchive, population_size: int) -> Samples | None:
        """The model's best candidate, if a fit is due and good. Call it once a generation."""
        self.delay -= 1
        if self.delay + self.backoff > 0:
            return None
        (usable,) = ((archive.fitness[:, 0] == 0) & np.isfinite(archive.fitness[:, 1])).nonzero()
        variables, _ = self.choices.find_values(archive.indices[usable])
        indicator_count = max(len(variables) - len(self.choices.counts), 0)
        max_count = min(len(usable) - 1, _MAX_TERM_COUNT)
        term_count, form = self._select_model(indicator_count, max_count)
        if not term_count:
            return None
        self.delay = term_count**3 // (_WORK_PER_EVALUATION * population_size)
        if form != "spherical":
            self.backoff += 1
        return self._minimize_fit(archive, usable[-_count_rows(term_count) :], form)

    def _minimize_fit(
        self, archive: TrialArchive, used: Array, form: quadratic.Form
    ) -> Samples | None:
        if (losses := compute_relative_losses(archive.fitness[used, 1])) is None:
            return None
        points, indices = archive.get_samples(used)
        best, gaussian = losses.argmin(), self.gaussian
        points = np.where(np.isnan(points), gaussian.mean, points)
        variables, values = self.choices.find_values(indices)
        is_other = indices[best, variables] != values
        variables, values = variables[is_other], values[is_other]
        steps = (points - points[best]) / gaussian.std
        model = quadratic.fit_model(steps, indices[:, variables] == values, losses, form)
        if model is None:
            return None
        if form == "full" and gaussian.is_correlated:
            hessian = gaussian.root @ model.hessian @ gaussian.root
            gaussian.apply_hessian_update(hessian, _HESSIAN_RATE)

        minimum = quadratic.minimize_model(model, points[best], gaussian, self.encoder.cube)
        predicted = indices[best].copy()
        for index in np.argsort(-model.effects):
            if model.effects[index] < 0:
                predicted[variables[index]] = values[index]
        return Samples(minimum[None], predicted[None])


def _count_rows(term_count: int) -> int:
    return term_count * 3 // 2 + 8
