"""Trains what tells people apart: the projection, the crowd and the weighting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from rich.progress import track

from depthid.identity.encode import Encoder, Projection, codes_of
from depthid.identity.models import Models
from depthid.identity.track import Fusion
from depthid.identity.vote import Ballot
from depthid.vision.describe import SHOT_LENGTH
from depthid.vision.finder import LEAST_SCORE, VisionModels
from depthid.vision.network import Network
from depthid.vision.relief import COVER
from depthid.vision.verify import LEAST_COVER, verifier_inputs
from depthid_tools.train.projection import Scatter, gather_crowd
from depthid_tools.train.sittings import ENROLLED, GLIMPSES, HOUSE, VISIT, draw_house
from depthid_tools.train.weighting import Trials, train_weighting
from depthid_tools.train.workshop import Workshop, stacked

_HOUSES = 160
_CROWD_SHARE = 0.2  # of the houses; the weighting never sees these, whose own views would be their nearest strangers


@dataclass(frozen=True)
class _Coding:
    vision: VisionModels
    projection: Projection
    crowd: Ballot


class IdentityTrainer:
    def __init__(self, workshop: Workshop, vision: VisionModels) -> None:
        self._workshop, self._vision = workshop, vision
        self._reliefs, self._conditions = stacked(workshop.batches("people", _HOUSES, draw_house, vision.shape))
        self._crowd_size = HOUSE * max(1, round(_CROWD_SHARE * len(self._reliefs) / HOUSE))
        self._usable = self._verified()
        self._reliefs[:, :, COVER] *= self._usable[..., None, None]
        self._scatter = Scatter.of(self._reliefs)

    def models(self) -> Models:
        return self._weighed(self._coding(self._scatter.discriminant()))

    def ablations(self) -> Iterator[tuple[str, Models]]:
        """Each lacks one learned part, and has a weighting trained for what is left."""
        whole = self._coding(self._scatter.discriminant())
        yield "equal-weights", self._weighed(whole, blind=True)
        yield "no-crowd", self._weighed(replace(whole, crowd=Ballot(whole.crowd.codes[:0], whole.crowd.starts[:1])))
        yield "no-discriminant", self._weighed(self._coding(self._scatter.principal_axes()))
        yield "shot-alone", self._weighed(self._coding(self._scatter.discriminant(slice(SHOT_LENGTH))))

    def _verified(self) -> np.ndarray:
        """Which frames the daemon would judge. A small run's verifier is timid, and must still leave half."""
        scores, covers = np.empty((2, *self._reliefs.shape[:2]))
        for person, reliefs in enumerate(self._reliefs):
            inputs, cover = zip(
                *(verifier_inputs(r, self._vision.shape) for r in reliefs.astype(np.float32)), strict=True
            )
            scores[person], covers[person] = self._vision.verifier(np.array(inputs))[:, 0], cover
        return np.asarray((scores > min(LEAST_SCORE, np.median(scores))) & (covers >= LEAST_COVER))

    def _coding(self, projection: Projection) -> _Coding:
        # The crowd pulls faces too: otherwise two people who merely share an expression would seem alike.
        people = np.arange(self._crowd_size)
        frames = GLIMPSES.start + self._usable[people, GLIMPSES].argmax(1)
        return _Coding(self._vision, projection, gather_crowd(self._reliefs[people, frames], projection))

    def _weighed(self, coding: _Coding, *, blind: bool = False) -> Models:
        rng = self._workshop.rng("weighting")
        firsts = track(range(self._crowd_size, len(self._reliefs), HOUSE), "Trials")
        trials = Trials.joined(
            [part for first in firsts for part in self._trials(slice(first, first + HOUSE), coding, rng)]
        )
        weighting = train_weighting(trials, rng, max(300, round(6000 * self._workshop.scale)), blind=blind)
        return Models(coding.vision, coding.projection, coding.crowd, Network(weighting.to_onnx()))

    def _trials(self, house: slice, coding: _Coding, rng: Generator) -> Iterator[Trials]:
        """Everyone meets their own house, enrolled from varied views, from a few of them, and from sitting still."""
        encoder, probes, views, later, stills = Encoder(coding), [], [], [], []
        people = zip(self._reliefs[house].astype(np.float32), self._conditions[house], self._usable[house], strict=True)
        for reliefs, conditions, usable in people:
            if not usable[ENROLLED].any():
                continue
            frames = [
                (relief, *seen) if good else None
                for relief, seen, good in zip(reliefs, conditions.tolist(), usable, strict=True)
            ]
            own = [encoder.probe(*frame) for frame in frames[GLIMPSES] if frame]
            fusion = Fusion(Models.fusion_frames)
            for frame in filter(None, frames[VISIT]):
                fusion.add(*frame)
                own.append(encoder.probe(fusion.relief, *fusion.conditions))
            probes.append(own)
            views.append([codes_of(frame[0], coding.projection) for frame in frames[ENROLLED] if frame])
            if any(frames[VISIT]):
                stills.append([codes_of(frame[0], coding.projection) for frame in frames[VISIT] if frame])
                later.append([encoder.probe(*frame) for frame in frames[ENROLLED] if frame])
        few = [list(rng.permutation(own)[: rng.integers(1, 5)]) for own in views]
        for seen, enrolled in ((probes, views), (probes, few), (later, stills)):
            yield Trials.of(seen, Ballot.of(enrolled), rng)
