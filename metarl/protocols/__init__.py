"""The four things that plug into the trainer: env, learner, initialiser and controller.

`hooks.py` has the members that they may leave out.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Space

from metarl.jit import compiled
from metarl.streams import Keys, Stream, normal

Task = Mapping[str, Any]  # a value for each task parameter
Parameters = np.ndarray  # [members, weights]: tables and networks alike, laid flat
Rows = np.ndarray  # of `store.rows.ROW`
Scalars = Mapping[str, np.ndarray]  # for updates.csv, each as [members, (sum, count)]
Control = Any  # one member's meta-parameters and controller memory: see `control.py`


class World(Protocol):
    """Copies of an env, one in each slot. Usually a `@compiled` NamedTuple of arrays.

    Observations and actions are ints for Discrete spaces, and flat sequences for others: see
    `spaces.py`.
    """

    def reset(self, slot: int, rng: Stream) -> Any:
        """Start an episode, and return its first observation."""

    def step(self, slot: int, action: Any, rng: Stream) -> tuple[Any, float, bool, bool]:
        """Return (observation, reward, terminated, truncated). The caller applies `max_steps`."""

    def success(self, slot: int) -> float:
        """1 or 0 for the episode that just ended, or NaN in an env with no notion of success."""


class Env(Protocol):
    """A family of tasks that share their spaces."""

    @property
    def observation_space(self) -> Space: ...
    @property
    def action_space(self) -> Space: ...
    @property
    def max_steps(self) -> int: ...

    @property
    def task_parameters(self) -> Mapping[str, Any]:
        """The type of each task parameter, annotated with its range."""

    @property
    def evaluation_starts(self) -> int:
        """From how many starts the greedy policy is tried."""

    @property
    def columns(self) -> Sequence[str]:
        """Which of `success`, `eval_return` and `greedy_steps` mean something here."""

    def world(self, tasks: Sequence[Task], changed: bool, evaluating: bool) -> World:
        """A slot for each task.

        `changed` is set from `env.change_episode` on. When `evaluating`, each task is repeated
        `evaluation_starts` times in a row, and a seed's slots get the same streams every time.
        """


class Step(NamedTuple):
    """What a controller is shown after each step."""

    state: int  # `state` and `action` are 0 where their space is not finite
    action: int
    reward: float
    td_error: float  # δ of this very step, with its sign
    terminated: bool


class Transition(NamedTuple):
    """A tabular learner's step, before δ is formed."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool


class History(Protocol):
    """The steps that one learner's replay holds, since it was last given a task."""

    @property
    def length(self) -> int: ...

    def steps(self, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (observation, action), and of (its change, reward). Age 0 is the newest."""


class Controller(Protocol):
    """Steers α, γ and T during learning. Write one with `control.controller`."""

    memory: Sequence[str] | Mapping[str, Any]

    def start(self, control: Control) -> None:
        """Learning begins."""

    def before_step(self, control: Control, rng: Stream) -> None:
        """The learner is about to act with `control.temperature` and form δ with `.gamma`."""

    def on_reward(self, control: Control, reward: float) -> None:
        """A reward has arrived, in a warm-up step too. δ is not yet formed."""

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        """What the learner is taught in place of the reward; at an ending, its whole target.

        Replay asks again about old steps, so this must not change `control`.
        """

    def after_step(self, control: Control, step: Step) -> None:
        """δ is known. A tabular learner now learns from it with `control.alpha`."""

    def freeze(self, control: Control) -> None:
        """Learning is over: set the values that the frozen trials use."""

    def choose_action(self, control: Control, table: np.ndarray, state: int, rng: Stream) -> int:
        """A tabular learner's action while it learns, or −1 to leave it to the Boltzmann policy."""

    def revise_table(
        self, control: Control, learner: Any, table: np.ndarray, step: Transition
    ) -> None:
        """A tabular learner is about to form δ. This may change its table first."""

    def review_replay(self, control: Control, history: History) -> None:
        """A learner with a replay has stored another 100 steps. Plain Python."""

    def replay_span(self, control: Control) -> float:
        """How many of the newest steps a learner with a replay may draw from."""

    def replay_n_step(self, control: Control, usual: int) -> int:
        """How many rewards such a learner sums before it bootstraps."""

    def for_learner(self, learner: Any) -> "Controller":
        """The controller that this learner gets in this one's place. Plain Python."""


@compiled
class RewardTransform(NamedTuple):
    """Turns the env's reward into the one that the learner receives."""

    scale: float
    noise: float

    def apply(self, reward: float, rng: Stream) -> float:
        return self.scale * (reward + self.noise * normal(rng) if self.noise else reward)


class Augmentation(Protocol):
    """Inputs that an initialiser appends to a deep agent's observation."""

    @property
    def inputs(self) -> int: ...

    @property
    def parameter_sizes(self) -> Sequence[int]:
        """Of the tensors that it adds to each member's parameters."""

    @property
    def state_size(self) -> int:
        """Floats that it keeps for each env."""

    def initial_parameters(self, key: int) -> np.ndarray: ...

    def wrap(self, envs: Any, parameters: Sequence[Any], learning: Any) -> Any:
        """A `deep.vector_env.Wrapper`. One made to evaluate is given the one that is `learning`."""


class Setup(NamedTuple):
    """What the members of a population have in common."""

    learner: Any
    env: Env
    controller: Controller
    transform: RewardTransform
    device: str
    eager: bool
    augmentation: Augmentation | None = None
    testing: bool = False  # or else meta-training


class Footprint(NamedTuple):
    """What one member costs. The trainer sizes its populations from this."""

    parameter_bytes: int
    state_bytes: int
    best_size: int  # beyond this many members, a population is no faster
    episode_seconds: float  # a rough guess, to tell whether starting workers would pay
    warmup_steps: int
    uses_device: bool
    updates_each_step: bool = True
    shares_weights: bool = False  # a population has one initialisation, which it never changes


UNLIMITED = 2**62


class Quota(NamedTuple):
    """What each member may still play."""

    keys: Keys  # its episode n draws on the n-th child of this
    next_episode: np.ndarray
    episodes: np.ndarray
    steps: np.ndarray
    duration: Any = 0  # a round may go on starting episodes for this many steps
    final: bool = False  # whether learning ends when the episodes or steps run out


class Population(Protocol):
    """Independent learners that meet at the ends of rounds: of one episode each, or a few."""

    columns: Sequence[str]  # those that this kind of learner can report
    updates: np.ndarray  # learning steps of each member so far
    controls: np.ndarray
    rows: Rows  # equal room for each member's episodes in a round, up to one with no steps

    def __init__(self, setup: Setup, members: int, steps: int) -> None:
        """`steps` bounds how many steps a member takes between restarts."""

    @staticmethod
    def footprint(setup: Setup, steps: int) -> Footprint:
        """Raises UserError if the learner cannot work in the env."""

    @staticmethod
    def initial_parameters(setup: Setup, key: int) -> np.ndarray:
        """One member's parameters before any learning."""

    @property
    def parameters(self) -> Parameters:
        """A copy of what the members have learned."""

    def restart(self, parameters: Parameters) -> None:
        """Take these parameters, and forget all else: replay, optimiser, controller memory."""

    def assign(self, tasks: Sequence[Task], changed: bool) -> None:
        """Give each member its task for the coming episodes."""

    def warm_up(self, keys: Keys, budget: np.ndarray) -> None:
        """Spend the budget on random actions, to fill the replay."""

    def learn(self, quota: Quota) -> None:
        """Play a round, and learn from it."""

    def trial(self, quota: Quota) -> None:
        """Play a round with parameters and meta-parameters frozen."""

    def evaluate(self, keys: Keys, wanted: np.ndarray) -> Mapping[str, np.ndarray]:
        """Try the greedy policy of the `wanted` members. Returns their outcomes, by column."""

    def take_scalars(self) -> Scalars:
        """What learning has offered since the last call."""


class Learner(Protocol):
    """Write one by subclassing `deep.agent.Agent`, or with `tabular.population.tabular`."""

    @property
    def alpha(self) -> float: ...
    @property
    def gamma(self) -> float: ...
    @property
    def temperature(self) -> float: ...
    @property
    def population(self) -> type[Population]: ...


class TaskBatch(NamedTuple):
    size: int  # one task for each of the learner's envs
    episodes: int  # on each
    pool: int | None = None  # they come from so many training tasks, rather than being fresh


class Lesson(NamedTuple):
    """One visit to a training task."""

    task: int | None  # which draw from `env.train_tasks`; None is the middle of the ranges
    episodes: int  # 0 is a warm-up alone
    tasks_seen: int  # k: how many tasks have formed the initialisation after this lesson
    restart: bool = True  # begin from the initialisation, rather than carry on
    warm_up: bool = True
    steps: int | None = None  # stop after this many learning steps
    batch: TaskBatch | None = None  # spend those steps on fresh batches of tasks instead
    fill: bool = False  # where episodes end early, play more of them, until `steps` are spent


class Initialiser(Protocol):
    """Forms the parameters that learning starts from. It may keep state between lessons."""

    def lessons(self) -> Sequence[Lesson]:
        """The whole of meta-training, in order."""

    def update(
        self, initialisation: Parameters, learners: Population, lesson: Lesson
    ) -> Parameters:
        """The new initialisation, now that `learners` have had the lesson."""
