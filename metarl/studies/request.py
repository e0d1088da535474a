"""What a user asked `reproduce` for: the plans that it needs, and where its output belongs."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from metarl.config.keys import unknown_key
from metarl.config.overrides import override_key
from metarl.config.plan import Plan
from metarl.config.schema import Options
from metarl.errors import UserError, one_line
from metarl.fingerprint import digest
from metarl.studies.catalogue import Selection
from metarl.studies.planner import Planner
from metarl.studies.results import RunKey
from metarl.studies.study import Runs, Study

NO_EFFECT_ON_NUMBERS = {"hydra", *Options._fields} - {"seed", "seeds", "paper_seeds", "device"}
LONGEST_NAME = 80


@dataclass
class Planned:
    """One study's runs, as `Results` has them."""

    due: dict[RunKey, Plan] = field(default_factory=dict)  # to train, or to find in the store
    kept: dict[RunKey, Plan] = field(default_factory=dict)
    reasons: dict[RunKey, str] = field(default_factory=dict)

    @property
    def plans(self) -> dict[RunKey, Plan]:
        return self.due | self.kept


@dataclass(frozen=True)
class Request:
    quick: bool = False
    overrides: Sequence[str] = ()
    guests: Sequence[str] = ()  # each is the text of one --with
    config_dir: str | None = None
    added: Sequence[str] = ()  # names of optional runs, or their first words
    skipped: Sequence[str] = ()
    fresh: bool = False  # use no kept results

    @property
    def changes(self) -> list[str]:
        """The overrides that can change numbers."""
        return [each for each in self.overrides if _section(each) not in NO_EFFECT_ON_NUMBERS]

    @property
    def hydra_overrides(self) -> list[str]:
        return [each for each in self.overrides if _section(each) == "hydra"]

    @property
    def guest_labels(self) -> list[str]:
        return list(dict.fromkeys(map(_guest_label, self.guests)))

    @property
    def arguments(self) -> list[str]:
        """What sets this request apart from the plain reproduction, as it is typed."""
        flags = [word for pair in self._flags for word in pair]
        folder = ["--config-dir", self.config_dir] if self.config_dir else []
        return [f"--{each}" for each in self._switches] + folder + flags + self.changes

    @property
    def _switches(self) -> list[str]:
        return ["quick"] * self.quick + ["fresh"] * self.fresh

    @property
    def _flags(self) -> list[tuple[str, str]]:
        given = {"--with": self.guests, "--add": self.added, "--skip": self.skipped}
        return [(flag, value) for flag, values in given.items() for value in values]

    def command(self, name: str) -> str:
        return shlex.join(["metarl", "reproduce", name, *self.arguments])

    def folder(self, results_dir: str) -> Path:
        """The results folder itself, or a folder in its `variants/` that is this request's."""
        root = Path(results_dir).expanduser()
        if not self.arguments:
            return root
        flags = [f"{flag[2:]}-{value}" for flag, value in self._flags]
        words = self._switches + flags + self.changes
        exact = "+".join(words or ["config-dir"])
        name = re.sub(r"[^A-Za-z0-9_.=+,-]+", "_", exact).lstrip(".")[:LONGEST_NAME]
        if name != exact or self.config_dir:  # the name alone would not tell two requests apart
            name += f"-{digest(repr(self.arguments))[:8]}"
        return root / "variants" / name

    def plans(self, selections: Sequence[Selection]) -> dict[str, Planned]:
        """By the study's name. Raises UserError for anything wrong with the request."""
        self._check(selections)
        planner, read = Planner(self.config_dir), set[str]()
        found = {each.name: self._planned(each, planner, read) for each in selections}
        for override in (each for each in self.changes if each not in read):
            plans = [plan for each in found.values() for plan in each.plans.values()]
            raise _unread(override_key(override), plans)
        return found

    def _planned(self, selection: Selection, planner: Planner, read: set[str]) -> Planned:
        """Adds to `read` the overrides that any run takes."""
        study, plans, planned = selection.study, {}, Planned()
        for key, own in self._runs(selection).items():
            quick = study.quick if self.quick else ()
            further = [*study.common, *(quick(key) if callable(quick) else quick)]
            try:
                plans[key], taken = planner.plan_with(own, [*further, *self._own_overrides])
                read.update(taken)
            except UserError:
                if not (reason := study.unfit and _refusal(planner, own, study.common)):
                    raise
                planned.reasons[key] = reason
        for key, plan in plans.items():
            if reason := study.unfit and study.unfit(key, plans):
                planned.reasons[key] = reason
            elif study.kept and not (self.fresh or plan.options.retrain) and study.kept(key, plan):
                planned.kept[key] = plan
            else:
                planned.due[key] = plan
        for guest in self.guests:
            reasons = [planned.reasons.get(key) for key in _guest_runs(study, guest)]
            if reasons and all(reasons):
                raise UserError(f"--with {guest}: {reasons[0]}")
        return planned

    def bare_plan(self) -> Plan:
        """For its options, where the outputs need no run."""
        return Planner(self.config_dir).plan(["env=maze", *self._own_overrides])

    @property
    def _own_overrides(self) -> list[str]:
        return [each for each in self.overrides if each not in self.hydra_overrides]

    def duration(self, selection: Selection, planned: Planned) -> str:
        """How long the full form takes, in words. Empty if the study does not say."""
        cost, name = selection.study.core_minutes, selection.name
        due = [key for key in planned.due if key in selection.study.runs]
        if cost is None or not due:
            return ""
        minutes = sum(map(cost, due)) if callable(cost) else cost
        time = f"about {minutes:,.0f} minutes" if minutes >= 1.5 else "a minute or less"
        return f"In full, {name} takes {time} of one core, less what is already stored."

    def _own_runs(self, selection: Selection) -> Runs:
        """Of an --add and a --skip that both name a run, the longer name counts."""
        study, choices = selection.study, [(name, True) for name in self.added]
        choices += [(name, False) for name in self.skipped]
        wanted = dict(study.optional)
        for name, choice in sorted(choices, key=lambda each: len(each[0])):
            wanted |= {key: choice for key in wanted if _names(name, key)}
        return {key: study.runs[key] for key in selection.keys if wanted.get(key, True)}

    def _runs(self, selection: Selection) -> Runs:
        study, runs = selection.study, dict(self._own_runs(selection))
        if all(output.runs is not None for output in selection.outputs):
            return runs
        for guest in self.guests:
            added = _guest_runs(study, guest)
            if any(key in study.runs for key in added):
                raise UserError(f"--with {guest}: {selection.name} already has this method")
            runs.update(added)
        return runs

    def _check(self, selections: Sequence[Selection]) -> None:
        hosts = [
            each
            for each in selections
            if each.study.guest and any(output.runs is None for output in each.outputs)
        ]
        if self.guests and not hosts:
            names = " and ".join(each.name for each in selections)
            raise UserError(
                f"--with has no place in {names}; --list shows the studies that take it"
            )
        optional = [key for each in selections for key in each.keys if key in each.study.optional]
        for name in (*self.added, *self.skipped):
            if not any(_names(name, key) for key in optional):
                raise UserError(f"no optional run here is named {name}; --list shows their names")
            if name in self.added and name in self.skipped:
                raise UserError(f"--add and --skip both name {name}")
        if self.fresh and not any(each.study.kept for each in selections):
            raise UserError("--fresh has no place here: no kept results are used")
        for key in map(override_key, self.changes):
            for name, study, _ in selections:
                within = tuple(f"{each}." for each in study.fixed if "." in each)
                if key in ("env", "meta", *study.fixed) or key.startswith(within):
                    hint = "; --with meta=NAME adds a method" * bool(study.guest and key == "meta")
                    raise UserError(f"{key} cannot be overridden: {name} relies on its value{hint}")


def _names(name: str, key: str) -> bool:
    return f"{key}_".startswith(f"{name}_")


def _section(override: str) -> str:
    return re.split("[./]", override_key(override))[0]


def _refusal(planner: Planner, own: Sequence[str], common: Sequence[str]) -> str:
    """Why a run cannot be planned even without the user's overrides. Empty if it can."""
    try:
        planner.plan_with(own, common)
    except UserError as error:
        return one_line(error)
    return ""


def _guest_runs(study: Study, guest: str) -> Runs:
    return study.guest(_guest_label(guest), _guest_overrides(guest)) if study.guest else {}


def _guest_overrides(guest: str) -> list[str]:
    overrides = re.findall(r"(?:'[^']*'|\S)+", guest)  # the quotes stay, for Hydra
    if not overrides or not all("=" in each for each in overrides):
        raise UserError(f"--with {guest}: give KEY=VALUE overrides, such as --with meta=mine")
    return overrides


def _guest_label(guest: str) -> str:
    """`meta=mine meta.rate=2` becomes `mine meta.rate=2`."""
    return " ".join(each.removeprefix("meta=") for each in _guest_overrides(guest))


def _unread(key: str, plans: Sequence[Plan]) -> UserError:
    hints = (str(unknown_key(key, plan.config)).partition("; ")[2] for plan in plans)
    hint = next((f"; {each}" for each in hints if each.startswith("did you mean")), "")
    return UserError(f"none of these runs reads {key}{hint}")
