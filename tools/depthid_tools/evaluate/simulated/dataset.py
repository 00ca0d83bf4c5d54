"""Films scripts in parallel, each once, and plays them to as many galleries as asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import joblib

from depthid.identity.match import Matcher
from depthid.identity.people import Roster
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.evaluate.simulated.scripts import Script
from depthid_tools.harness.code_digest import EDGE, TOOLS, code_digest
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Views, enrolled, roster_of
from depthid_tools.harness.variant import Variant, models_of
from depthid_tools.harness.visits import Trace, VisitOutcome, play, trace

Result = TypeVar("Result")
Call = tuple[Script, Sequence[str]]  # a visit, and the galleries that it is played to

ENROLMENT_FRAMES = 18  # just more than a person has views
FRAMES_PER_TASK = 1500  # a few seconds' work, against which sending the galleries costs little


@dataclass(frozen=True)
class Household:
    people: frozenset[str]  # also any whom enrolment refused
    roster: Roster

    @classmethod
    def of(cls, views: Mapping[str, Views]) -> "Household":
        return cls(frozenset(views), roster_of(views))


@dataclass(frozen=True)
class SimulatedDataset:
    head_model: Path
    seed: int
    size: float
    cache: Path | None
    variant: Variant

    @classmethod
    def open(cls, head_model: Path, seed: int, size: float, cache: Path | None, variant: Variant) -> "SimulatedDataset":
        load_head_model(head_model)  # fails here, and not in every process
        return cls(head_model, seed, size, cache and cache / _cache_key(variant), variant)

    def count(self, full: int, multiple: int = 1) -> int:
        return multiple * max(1, round(full * self.size / multiple))

    def script(self, cast: str, number: int, scene: str, **more: Any) -> Script:
        return Script(self.head_model, self.seed, cast, number, scene, **more)

    def enrol(self, cast: str, people: int, **more: Any) -> dict[str, Views]:
        scripts = [self.script(cast, number, "enrolment", length=ENROLMENT_FRAMES, **more) for number in range(people)]
        views = run_parallel(f"Enrolling {cast}s", self._made, [(_views, script) for script in scripts])
        return {script.person: own for script, own in zip(scripts, views, strict=True)}

    def receive(
        self, title: str, calls: Sequence[Call], homes: Mapping[str, Household]
    ) -> list[dict[str, VisitOutcome]]:
        """For each call, how it went at each of its galleries."""
        step = max(1, min(FRAMES_PER_TASK // calls[0][0].length, len(calls) // 8))
        batches = [calls[start : start + step] for start in range(0, len(calls), step)]
        tasks = [(batch, {key: homes[key] for _, keys in batch for key in keys}) for batch in batches]
        return [outcomes for batch in run_parallel(title, self._receive, tasks) for outcomes in batch]

    def _receive(self, calls: Sequence[Call], homes: Mapping[str, Household]) -> list[dict[str, VisitOutcome]]:
        matchers = {key: Matcher(models_of(self.variant), home.roster) for key, home in homes.items()}
        outcomes = []
        for script, keys in calls:
            visit = partial(play, script.name, script.person, self._made(_trace, script))
            outcomes.append({key: visit(matchers[key], member=script.person in homes[key].people) for key in keys})
        return outcomes

    def _made(self, make: Callable[[Script, Variant], Result], script: Script) -> Result:
        made: Result = joblib.Memory(self.cache, verbose=0).cache(make)(script, self.variant)
        return made


def _views(script: Script, variant: Variant) -> Views:
    return tuple(replace(view, surface=b"") for view in enrolled([script.frames()], models_of(variant)))


def _trace(script: Script, variant: Variant) -> Trace:
    return trace(script.frames(), models_of(variant))


def _cache_key(variant: Variant) -> str:
    """Of all that a cached code depends on. Names are decided after the cache, so that code is left out."""
    code = (EDGE / "vision", EDGE / "identity", TOOLS / "harness/subjects.py", TOOLS / "harness/visits.py")
    own, models = Path(__file__), (variant.folder or EDGE / "models").glob("*.*")
    return code_digest(own, own.with_name("scripts.py"), *code, *models, without=("decide.py", "verdict.py"))
