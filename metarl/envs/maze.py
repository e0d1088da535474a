"""The maze of Kobayashi et al. (2009), section 4.1, which changes in mid-run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from annotated_types import Interval
from gymnasium.spaces import Discrete

from metarl.envs.inputs import read_input
from metarl.envs.maze_generator import LARGEST, SMALLEST, random_maze
from metarl.envs.maze_layout import MOVES, PAPER, Grid, grid, tidy
from metarl.jit import compiled
from metarl.protocols import Task
from metarl.ranges import Count, CountOrZero, Fraction, Resolve
from metarl.streams import Stream, below, uniform

BUILT_IN = {"paper": PAPER}
RANDOM = "random"


class Rewards(NamedTuple):
    goal: float
    wall: float
    step: float


@compiled
class MazeWorld(NamedTuple):
    """The cells of all the mazes in use are numbered in one sequence."""

    shape: tuple[int, ...]
    walls: np.ndarray
    views: np.ndarray  # the observation in each cell
    offsets: np.ndarray
    starts: np.ndarray
    goals: np.ndarray
    cells: np.ndarray  # where each slot's agent is
    steps_left: np.ndarray
    patience: int
    rewards: Rewards
    slip: float

    def reset(self, slot: int, rng: Stream) -> int:
        self.cells[slot], self.steps_left[slot] = self.starts[slot], self.patience
        return self.views[self.starts[slot]]

    def step(self, slot: int, action: int, rng: Stream) -> tuple[int, float, bool, bool]:
        if self.slip > 0 and uniform(rng) < self.slip:
            action = below(rng, len(self.offsets))
        ahead = self.cells[slot] + self.offsets[action]
        blocked, arrived = self.walls[ahead], ahead == self.goals[slot]
        cell = self.cells[slot] if blocked else ahead
        self.cells[slot] = cell
        self.steps_left[slot] -= 1
        rewards = self.rewards
        reward = rewards.goal if arrived else rewards.wall if blocked else rewards.step
        return self.views[cell], reward, arrived, self.steps_left[slot] == 0

    def success(self, slot: int) -> float:
        return 1.0 if self.cells[slot] == self.goals[slot] else 0.0


def resolve_layout(layout: str) -> str:
    """A built-in name stays; a path or a drawing becomes the canonical drawing."""
    if layout in (*BUILT_IN, RANDOM):
        return layout
    return tidy(layout if "\n" in layout else read_input(layout))


@dataclass(frozen=True)
class Maze:
    layout: Annotated[str, Resolve(resolve_layout)]
    size: Annotated[int, Interval(ge=SMALLEST, le=LARGEST)]
    observation: Literal["neighbours", "position"]
    rewards: Rewards
    slip: Fraction
    max_steps: Count

    columns: ClassVar = ("greedy_steps", "success")
    evaluation_starts: ClassVar = 1

    @property
    def task_parameters(self) -> dict[str, Any]:
        return {"maze_seed": CountOrZero} if self.layout == RANDOM else {}

    @property
    def observation_space(self) -> Discrete:
        return Discrete(
            256 if self.observation == "neighbours" else self.grid({}, False).walls.size
        )

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(MOVES))

    @property
    def idle_keys(self) -> list[str]:
        return [] if self.layout == RANDOM else ["env.size"]

    def drawing(self, task: Task) -> str:
        if self.layout == RANDOM:
            return random_maze(task.get("maze_seed", 0), self.size)
        return BUILT_IN.get(self.layout, self.layout)

    def grid(self, task: Task, changed: bool) -> Grid:
        return grid(self.drawing(task), changed)

    def views(self, maze: Grid) -> np.ndarray:
        return maze.patterns() if self.observation == "neighbours" else np.arange(maze.walls.size)

    def notices(self, tasks: Sequence[Task]) -> list[str]:
        if self.layout == RANDOM:  # no two cells of these look alike
            return []
        grids = (self.grid(task, changed) for task in tasks for changed in (False, True))
        if self.observation == "neighbours" and (aliased := max(g.count_aliased() for g in grids)):
            return [
                f"{aliased} cells of this maze look alike to the agent, which sees only its eight "
                "neighbours, so it may never learn the way; env.observation=position lets it see "
                "which cell it is in."
            ]
        return []

    def world(self, tasks: Sequence[Task], changed: bool, evaluating: bool) -> MazeWorld:
        drawings = [self.drawing(task) for task in tasks]
        numbers = {drawing: number for number, drawing in enumerate(dict.fromkeys(drawings))}
        grids = [grid(drawing, changed) for drawing in numbers]
        which, size = np.array([numbers[drawing] for drawing in drawings]), grids[0].walls.size
        return MazeWorld(
            shape=grids[0].walls.shape,
            walls=np.concatenate([maze.walls.ravel() for maze in grids]),
            views=np.concatenate([self.views(maze) for maze in grids]).astype(np.int64),
            offsets=np.array(grids[0].offsets()),
            starts=np.array([maze.start for maze in grids])[which] + which * size,
            goals=np.array([maze.goal for maze in grids])[which] + which * size,
            cells=np.zeros(len(tasks), np.int64),
            steps_left=np.zeros(len(tasks), np.int64),
            # The greedy path never slips, so with more steps than cells it is going in circles.
            patience=size if evaluating else self.max_steps,
            rewards=self.rewards,
            slip=0.0 if evaluating else self.slip,
        )
