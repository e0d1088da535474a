"""A learner that is shown a Bayesian belief about its task, and is trained on whole trials.

With a replay, the belief is over a learned latent (`belief.py`, trained by `offpolicy.py`). With
PPO, on few states and actions, it is over each pair's outcomes (`table.py`, read by `scorer.py`).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from annotated_types import Interval, MaxLen
from gymnasium.spaces import Discrete

from metarl.algos.dqn import DQN
from metarl.algos.ppo import PPO
from metarl.deep.agent import Width
from metarl.deep.encoding import count_features
from metarl.deep.learner import DeepLearner
from metarl.errors import UserError, WrongLearner
from metarl.meta.budget import batch_lessons
from metarl.meta.context.belief import LatentBelief
from metarl.meta.context.offpolicy import OffPolicy
from metarl.meta.context.scorer import Scorer
from metarl.meta.context.table import TableBelief
from metarl.meta.context.trials import Schedule
from metarl.meta.fixed import Fixed
from metarl.meta.informed import varied
from metarl.meta.trial_agent import IDLE_KEYS, longer_test
from metarl.protocols import Lesson, Parameters, Population, Setup, TaskBatch
from metarl.ranges import Count, CountOrZero, Fraction, TimeConstant

MOST_TASKS, MOST_PAIRS = 1000, 256
_TABLE_KEYS = "task_batch horizon"
_LATENT_KEYS = (
    "averaged_share latents model_hidden model_share particles refits straying memory "
    "centre_rewards frozen_steps least_plasticity"
)


@dataclass
class Context:
    """The defaults here are for stored runs of format 1, whose configs lack those keys."""

    tasks: Count
    episodes_per_task: Count | None
    averaged_share: Fraction
    latents: Annotated[int, Interval(ge=1, le=32)]
    model_hidden: Annotated[tuple[Width, ...], MaxLen(16)]
    model_share: Annotated[float, Interval(gt=0, lt=1)]
    memory: TimeConstant
    steps: Count = 1
    trial_episodes: Count = 1
    refits: Annotated[tuple[Annotated[float, Interval(gt=0, lt=1)], ...], MaxLen(16)] = ()
    centre_rewards: bool = False
    particles: bool = False
    straying: Fraction = 0.0
    frozen_steps: CountOrZero = 0
    least_plasticity: Fraction = 1.0
    task_batch: Annotated[int, Interval(ge=2, le=4096)] = 2
    horizon: Annotated[int, Interval(ge=1, le=100)] = 1
    _off_policy: OffPolicy | None = field(default=None, init=False)

    @property
    def idle_keys(self) -> list[str]:
        keys = _TABLE_KEYS if self._off_policy else _LATENT_KEYS
        keys += " steps" if self.episodes_per_task else " tasks" * (not self._off_policy)
        others = ["trainer.test_algo.warmup_steps"] if self._off_policy else IDLE_KEYS
        return [*(f"meta.{key}" for key in keys.split()), *others]

    def notices(self, test_episodes: int) -> list[str]:
        return [] if self._off_policy else longer_test(test_episodes, self, "trial_episodes")

    def prepare(self, setup: Setup, train_ranges: Mapping[str, Any]) -> Setup:
        learner, env, self._max_steps = setup.learner, setup.env, setup.env.max_steps
        spaces = env.observation_space, env.action_space
        observations, actions = map(count_features, spaces)
        few = all(isinstance(x, Discrete) for x in spaces) and observations * actions <= MOST_PAIRS
        if type(learner) is PPO and few and isinstance(setup.controller, Fixed):
            varied(train_ranges, "context")
            if self.episodes_per_task:
                self.steps = self.tasks * self.episodes_per_task * env.max_steps
            settings = env.max_steps, self.trial_episodes, self.horizon
            return setup._replace(augmentation=TableBelief(observations, actions, *settings))
        if not (isinstance(learner, DeepLearner | DQN)):
            raise WrongLearner(
                "meta=context needs a deep learner with a replay (sac, td3, ddpg or dqn), or else "
                f"ppo with no controller and at most {MOST_PAIRS} pairs of a state and an action"
            )
        varied(train_ranges, "context")
        if not 2 <= self.tasks <= MOST_TASKS:
            raise UserError(f"meta.tasks={self.tasks}: meta=context takes 2 to {MOST_TASKS:,}")
        self._off_policy = OffPolicy(self, setup)
        outputs = (self.latents + 2) * (observations + 1)
        network = observations + actions, *self.model_hidden, outputs
        sizes = network, self.latents, self.memory, self.tasks * self.particles
        strays = self.straying > 0 and self.particles
        schedule = Schedule(self.trial_episodes, strays, self.frozen_steps, self.least_plasticity)
        return setup._replace(augmentation=LatentBelief(*sizes, self.centre_rewards, schedule))

    def agent(self, learner: Any, testing: bool) -> Any:
        if not self._off_policy:
            return Scorer.of(learner, self, testing)
        return replace(learner, warmup_steps=0 if testing else self._off_policy.warm_up)

    def lessons(self) -> list[Lesson]:
        if self._off_policy:
            return self._off_policy.lessons()
        batch = TaskBatch(self.task_batch, self.trial_episodes)
        return batch_lessons(self.steps, batch, self._max_steps)

    def update(
        self, initialisation: Parameters, learners: Population, lesson: Lesson
    ) -> Parameters:
        if self._off_policy:
            return self._off_policy.update(initialisation, learners)
        return learners.parameters
