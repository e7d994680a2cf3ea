"""From the scores of collaborations to the members' fitness, and to an archive."""

import numpy as np

from deap_cmla.arrays import Floats
from deap_cmla.ranking import compute_scalar_fitness


def compute_max_credit(fitness: Floats, teams: int) -> Floats:
    """The best scalar fitness in each member's `teams` consecutive rows (Equation 5, sampled)."""
    return compute_scalar_fitness(fitness).reshape(-1, teams).max(axis=1)


def compute_mean_credit(fitness: Floats, teams: int) -> Floats:
    """The scalar fitness of each member's mean fitness (Equation 1, sampled).

    Members with fewer NaN scores come first, and are compared on the scores that they have.
    """
    trials = fitness.reshape(-1, teams, fitness.shape[1])
    failed = np.isnan(trials).any(axis=2, keepdims=True)
    # Scaling by a power of two rounds nothing, and keeps the sum from overflowing.
    scale = 2.0 ** -teams.bit_length()
    with np.errstate(invalid="ignore"):
        means = np.where(failed, 0, trials * scale).sum(axis=1) / (teams * scale)
    return compute_scalar_fitness(
        np.hstack([-failed.sum(axis=1), means]) if failed.any() else means
    )


def select_archive(rewards: Floats, max_size: int) -> list[int]:
    """Up to `max_size` members (rows) that rank the teams (columns) as the whole population does.

    A team's reward is its best with a chosen member. The best member comes first. Then, while some
    member would reverse the order of two teams, the one that does so with the highest reward joins.
    Earlier rows win ties.

    >>> select_archive(np.array([[1, 2, 0], [9, 0, 0], [0, 1, 1], [0, 0, 3]]), max_size=4)
    [1, 3]
    """
    chosen = [int(rewards.max(axis=1).argmax())]
    while len(chosen) < max_size:
        team_rewards = rewards[chosen].max(axis=0)
        new_rewards = np.maximum(team_rewards, rewards)
        overtakes = (team_rewards[:, None] <= team_rewards) & (
            new_rewards[:, :, None] > new_rewards[:, None]
        )
        if not overtakes.any():
            break
        overtaking_rewards = np.where(overtakes.any(axis=2), new_rewards, -np.inf)
        chosen.append(int(overtaking_rewards.max(axis=1).argmax()))
    return chosen
