"""A GIF of what a seed learned: a panel for each test task and stage, playing side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from metarl.analysis.intervals import brief
from metarl.envs.drawing import INK
from metarl.inspection.agents import Agent, StoredSeed
from metarl.inspection.cameras import camera, font
from metarl.inspection.rollouts import Rollout
from metarl.store.atomic import whole_file

MOST_TASKS, MOST_FRAMES = 4, 250
WIDTH, TALLEST, MARGIN, LINE = 1000, 460, 12, 18  # pixels
STEP_SECONDS, PAUSE_SECONDS = 0.15, 1.5  # the first is for envs with no `dt` of their own


class Shot(NamedTuple):
    picture: Image.Image
    step: int
    total_reward: float


class Panel(NamedTuple):
    title: str
    task: str
    shots: list[Shot]  # every `stride` steps
    stride: int
    last: Shot
    failed: bool

    def at(self, step: int) -> Shot:
        return self.shots[step // self.stride] if step < self.last.step else self.last


def film(stored: StoredSeed, task_numbers: Sequence[int]) -> list[list[Panel]]:
    """Rows of panels: a row for each stage, or with one task, a single row."""
    titles = _titles(stored)
    agents = [agent for stage in titles for agent in stored.agents(stage, task_numbers)]
    for agent in agents:
        stored.require_fresh_env(agent, rewards=True)
    columns = len(task_numbers) if len(task_numbers) > 1 else len(agents)
    panels = [
        _panel(stored, agents, index, titles[agent.stage], WIDTH // columns - MARGIN)
        for index, agent in enumerate(agents)
    ]
    return [panels[start : start + columns] for start in range(0, len(panels), columns)]


def write_gif(rows: list[list[Panel]], step_seconds: float, path: Path) -> None:
    panels = [panel for row in rows for panel in row]
    stride, steps = max(p.stride for p in panels), max(p.last.step for p in panels)
    moments = [*range(0, steps, stride), steps]
    # Browsers slow down a GIF whose frames last under 20 ms.
    seconds = [min(max(stride * step_seconds, 0.02), STEP_SECONDS)] * (len(moments) - 1)
    durations = [round(1000 * each) for each in (*seconds, PAUSE_SECONDS)]
    frames = _frames(rows, moments)
    with whole_file(path) as draft:
        options = {"append_images": frames, "duration": durations, "loop": 0, "optimize": False}
        next(frames).save(draft, "GIF", save_all=True, **options)


def _titles(stored: StoredSeed) -> dict[str, str]:
    verb = "adapting" if stored.tasks_seen else "learning"
    start = {"initial": f"before {verb}"}
    if "before_change" not in stored.stages:
        return start | {"final": f"after {verb}"}
    changing = {"before_change": "before the change", "final": "after the change"}
    return start | changing if stored.tasks_seen else changing


def _panel(stored: StoredSeed, agents: list[Agent], index: int, title: str, width: int) -> Panel:
    """An episode's length is not known ahead, so a full reel drops every second shot."""
    rollout = Rollout(stored, agents, index)
    filming = camera(rollout.world, rollout.slot, rollout.state_values())

    def shoot(step: int, total_reward: float) -> Shot:
        picture = filming.picture()
        picture.thumbnail((width, TALLEST))
        return Shot(picture, step, total_reward)

    shots, stride = [], 1
    for step, total_reward in enumerate(rollout):
        filming.follow()
        if step % stride == 0:
            shots.append(shoot(step, total_reward))
        if len(shots) > MOST_FRAMES:
            shots, stride = shots[::2], 2 * stride
    task = stored.describe(agents[index].task)
    failed = "success" in stored.setup.env.columns and rollout.world.success(rollout.slot) == 0
    return Panel(title, task, shots, stride, shoot(step, total_reward), failed)


def _frames(rows: list[list[Panel]], moments: Sequence[int]) -> Iterator[Image.Image]:
    panels = [panel for row in rows for panel in row]
    heading = MARGIN + LINE * (2 if any(panel.task for panel in panels) else 1)
    width = max(220, *(panel.last.picture.width for panel in panels)) + MARGIN
    height = heading + max(panel.last.picture.height for panel in panels) + LINE + MARGIN
    background = Image.new("RGB", (len(rows[0]) * width + MARGIN, len(rows) * height), "white")
    places = [
        (panel, MARGIN // 2 + across * width + width // 2, down * height)
        for down, row in enumerate(rows)
        for across, panel in enumerate(row)
    ]
    pen = ImageDraw.Draw(background)
    for panel, middle, top in places:
        pen.text((middle, top + MARGIN // 2), panel.title, INK, font(15), "ma")
        pen.text((middle, top + MARGIN // 2 + LINE), panel.task, INK, font(13), "ma")

    def frame(step: int) -> Image.Image:
        image = background.copy()
        for panel, middle, top in places:
            shot = panel.at(step)
            image.paste(shot.picture, (middle - shot.picture.width // 2, top + heading))
            text = f"step {shot.step:,}   return {brief(round(shot.total_reward, 2) + 0.0)}"
            place = middle, top + height - LINE - MARGIN // 2
            ImageDraw.Draw(image).text(place, text, INK, font(13), "ma")
        return image

    # One palette for all frames keeps colours from flickering, and the file small.
    sample = Image.new("RGB", (background.width, 2 * background.height))
    sample.paste(frame(0))
    sample.paste(frame(moments[-1]), (0, background.height))
    palette = sample.quantize(method=Image.Quantize.MAXCOVERAGE)
    return (frame(step).quantize(palette=palette, dither=Image.Dither.NONE) for step in moments)
