"""PPO on whole trials, a trial being all the episodes on one task. On test tasks it is frozen."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from torch import Tensor

from metarl.algos.ppo import PPO
from metarl.deep.data import Steering, Trial
from metarl.deep.experience.trials import Trials
from metarl.deep.frozen import Frozen, FrozenPopulation
from metarl.deep.networks import Trainable
from metarl.deep.population import AgentPopulation
from metarl.errors import UserError

IDLE_KEYS = (
    *("algo.envs", "algo.rollout_steps"),
    *(f"trainer.test_algo.{each.name}" for each in fields(PPO) if each.name != "temperature"),
)


def longer_test(test_episodes: int, method: Any, key: str) -> list[str]:
    notice = (
        f"A test task has {test_episodes:,} episodes, but the memory is trained for "
        f"{method.trial_episodes:,}; meta.{key} sets that"
    )
    return [notice] * (test_episodes > method.trial_episodes)


@dataclass(frozen=True)
class TrialAgent(PPO):
    """Its `method` has `steps`, `task_batch` and `trial_episodes`."""

    method: Any
    testing: bool

    reward_offset: ClassVar = 0.0  # they are only inputs: `Trials` uses the raw ones
    return_discount: ClassVar = 0.0

    def __post_init__(self) -> None:
        """PPO's limits on its rollouts do not apply."""
        if self.method.task_batch % self.minibatches:
            raise UserError(
                "a minibatch has whole tasks: algo.minibatches must divide meta.task_batch"
            )

    @classmethod
    def of(cls, learner: PPO, method: Any, testing: bool) -> Self:
        settings = {each.name: getattr(learner, each.name) for each in fields(PPO) if each.init}
        return cls(**settings, method=method, testing=testing)

    @property
    def population(self) -> type[AgentPopulation]:  # type: ignore[override]
        return FrozenPopulation if self.testing else AgentPopulation

    @property
    def experience(self) -> Any:
        if self.testing:
            return Frozen()
        return Trials(
            self.method.task_batch,
            self.epochs,
            episodes=self.method.trial_episodes,
            minibatches=self.minibatches,
            gae_lambda=self.gae_lambda,
            steps=self.method.steps,
            noise_size=self.noise_size,
        )

    @property
    def noise_size(self) -> int:
        return 0

    def trial_loss(
        self,
        trained: Mapping[str, Trainable],
        output: Tensor,
        value: Tensor,
        batch: Trial,
        steering: Steering,
    ) -> Tensor:
        """PPO's, with an entropy bonus that fades."""
        acted = batch._replace(extras=batch.extras[..., : super().extras_size])
        share = 1 if self.spaces.choices else self.method.gaussian_entropy_share
        entropy_weight = share * self.entropy_weight * (1 - batch.progress)
        loss, terms = self.objective(trained, output, value, acted, entropy_weight)
        steering.log(**{name: term * batch.weight for name, term in terms.items()})
        return loss * batch.weight
