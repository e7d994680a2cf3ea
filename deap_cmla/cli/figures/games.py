"""The games of the figures, for two populations and for three."""

from deap_cmla import egt

CLIMB = egt.Climb()
#: Ours: three populations, rewarded with the mean of Climb over their three pairs.
CLIMB_OF_THREE = egt.Game(
    (CLIMB.payoff[:, :, None] + CLIMB.payoff[:, None, :] + CLIMB.payoff[None, :, :]) / 3
)
GAMES = {"Climb": CLIMB, "Climb of three": CLIMB_OF_THREE}
UNIFORM_STATE = [[1 / 3] * 3] * 2


def create_lenient_model(game: egt.Game, collaborators: int) -> egt.Model:
    """The model of Theorem 1, with the paper's tournament size."""
    return egt.Model(game, egt.MaxOfN(collaborators), egt.Tournament(2))
