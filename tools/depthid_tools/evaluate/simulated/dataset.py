"""Renders clips in parallel, each once, and plays them to as many galleries as asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import joblib

from depthid.identity.match import Matcher
from depthid.identity.people import Roster
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.evaluate.simulated.clip_spec import ClipSpec
from depthid_tools.harness.code_digest import EDGE, TOOLS, code_digest
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Views, enrolled, roster_of
from depthid_tools.harness.variant import Variant, models_of
from depthid_tools.harness.visits import Trace, VisitOutcome, play, trace

Result = TypeVar("Result")
Trial = tuple[ClipSpec, Sequence[str]]  # a visit, and the galleries that it is played to

ENROLMENT_FRAMES = 18  # just more than a person has views
FRAMES_PER_TASK = 1500  # a few seconds' work, against which sending the galleries costs little


@dataclass(frozen=True)
class Household:
    """The people of one simulated home, and their gallery."""

    people: frozenset[str]  # also any whom enrolment refused
    roster: Roster

    @classmethod
    def of(cls, views: Mapping[str, Views]) -> "Household":
        return cls(frozenset(views), roster_of(views))


@dataclass(frozen=True)
class SimulatedDataset:
    """Simulated people whose clips are rendered on demand, and optionally cached."""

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

    def spec(self, group: str, number: int, scene: str, **more: Any) -> ClipSpec:
        return ClipSpec(self.head_model, self.seed, group, number, scene, **more)

    def enrol(self, group: str, people: int, **more: Any) -> dict[str, Views]:
        specs = [self.spec(group, number, "enrolment", length=ENROLMENT_FRAMES, **more) for number in range(people)]
        views = run_parallel("Enrolling", self._cached, [(_views, spec) for spec in specs])
        return {spec.person: own for spec, own in zip(specs, views, strict=True)}

    def play(
        self, title: str, trials: Sequence[Trial], homes: Mapping[str, Household]
    ) -> list[dict[str, VisitOutcome]]:
        """For each trial, its outcome with each of its galleries."""
        step = max(1, min(FRAMES_PER_TASK // trials[0][0].length, len(trials) // 8))
        batches = [trials[start : start + step] for start in range(0, len(trials), step)]
        tasks = [(batch, {key: homes[key] for _, keys in batch for key in keys}) for batch in batches]
        return [outcomes for batch in run_parallel(title, self._play_batch, tasks) for outcomes in batch]

    def _play_batch(self, trials: Sequence[Trial], homes: Mapping[str, Household]) -> list[dict[str, VisitOutcome]]:
        matchers = {key: Matcher(models_of(self.variant), home.roster) for key, home in homes.items()}
        outcomes = []
        for spec, keys in trials:
            visit = partial(play, spec.name, spec.person, self._cached(_trace, spec))
            outcomes.append({key: visit(matchers[key], member=spec.person in homes[key].people) for key in keys})
        return outcomes

    def _cached(self, make: Callable[[ClipSpec, Variant], Result], spec: ClipSpec) -> Result:
        result: Result = joblib.Memory(self.cache, verbose=0).cache(make)(spec, self.variant)
        return result


def _views(spec: ClipSpec, variant: Variant) -> Views:
    return tuple(replace(view, surface=b"") for view in enrolled([spec.frames()], models_of(variant)))


def _trace(spec: ClipSpec, variant: Variant) -> Trace:
    return trace(spec.frames(), models_of(variant))


def _cache_key(variant: Variant) -> str:
    """Of all that a cached code depends on. Names are decided after the cache, so that code is left out."""
    code = (EDGE / "vision", EDGE / "identity", TOOLS / "harness/subjects.py", TOOLS / "harness/visits.py")
    own, models = Path(__file__), (variant.folder or EDGE / "models").glob("*.*")
    return code_digest(own, own.with_name("clip_spec.py"), *code, *models, without=("decide.py", "verdict.py"))
