"""The ways to learn from what the collector stores. An agent names one as its `experience`."""

from metarl.deep.experience.episodes import Episodes
from metarl.deep.experience.replay import Replay
from metarl.deep.experience.rollouts import Rollouts

Experience = Replay | Rollouts | Episodes
__all__ = ["Episodes", "Experience", "Replay", "Rollouts"]
