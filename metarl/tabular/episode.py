"""The compiled episode loops, which serve every TD learner, env and controller."""

import math
from typing import Any, NamedTuple

import numpy as np

from metarl.jit import kernel
from metarl.protocols import Controller, RewardTransform, Step, Transition, World
from metarl.store.rows import close_row, open_row
from metarl.streams import child, restart, uniform
from metarl.tabular.policy import boltzmann, greedy_action


class Members(NamedTuple):
    """A population's arrays, each with the members on axis 0."""

    tables: np.ndarray  # [members, states, columns]
    controls: np.ndarray
    keys: np.ndarray
    budget: np.ndarray
    rows: np.ndarray
    streams: np.ndarray  # [members, 2]: the world's and the agent's


@kernel
def play_episodes(
    learner: Any,
    world: World,
    controller: Controller,
    transform: RewardTransform,
    members: Members,
    scratch: np.ndarray,
    learning: bool,
) -> None:
    """One episode for each member."""
    for member in range(len(members.tables)):
        table, control, row = members.tables[member], members.controls[member], members.rows[member]
        open_row(row)
        if members.budget[member] == 0:
            continue
        world_rng, rng = members.streams[member, 0], members.streams[member, 1]
        restart(world_rng, rng, members.keys[member])
        state = world.reset(member, world_rng)
        for _ in range(members.budget[member]):
            action = -1
            if learning:
                controller.before_step(control, rng)
                action = controller.choose_action(control, table, state, rng)
            if action < 0:
                action = boltzmann(table, state, control.temperature, uniform(rng), scratch)
            next_state, reward, terminated, truncated = world.step(member, action, world_rng)
            row.steps += 1
            row.total_reward += reward
            row.gamma += control.gamma
            row.temperature += control.temperature
            if learning:
                reward = transform.apply(reward, world_rng)
                controller.on_reward(control, reward)
                step = Transition(state, action, reward, next_state, terminated)
                controller.revise_table(control, learner, table, step)
                future = 0.0 if terminated else learner.value(table, next_state)
                target = controller.teach(control, reward, terminated) + control.gamma * future
                td_error = learner.td_error(table, state, action, target)
                controller.after_step(control, Step(state, action, reward, td_error, terminated))
                change = control.alpha * td_error
                learner.learn(table, state, action, change)
                row.diverged = not math.isfinite(change + control.temperature)
            row.alpha += control.alpha
            if terminated or truncated or row.diverged:
                break
            state = next_state
        row.success = world.success(member)
        close_row(row)


@kernel
def play_greedily(
    world: World, members: Members, starts: int, actions: int, max_steps: int
) -> None:
    """The greedy policy of each member with a budget, from so many starts."""
    for member in range(len(members.tables)):
        table, row = members.tables[member], members.rows[member]
        if members.budget[member] == 0:
            continue
        total_reward = total_steps = 0.0
        for start in range(starts):
            slot, rng = member * starts + start, members.streams[member, 0]
            rng.state = child(members.keys[member], np.uint64(start))
            state, terminated = world.reset(slot, rng), False
            for _ in range(max_steps):
                action = greedy_action(table, state, actions)
                state, reward, terminated, truncated = world.step(slot, action, rng)
                total_reward += reward
                total_steps += 1
                if terminated or truncated:
                    break
            if not terminated:
                total_steps = math.nan
        row.eval_return, row.greedy_steps = total_reward / starts, total_steps / starts
