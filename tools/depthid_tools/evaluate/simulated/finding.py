"""How often a single frame of a new person, turned up to 45 degrees in any direction, gives their face."""

import math
from typing import Any

import numpy as np

from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.simulator import clips
from depthid_tools.datasets.simulator.anatomy import draw_expression
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.datasets.simulator.sensor import SimulatedSensor
from depthid_tools.evaluate.found import NEAR_M
from depthid_tools.evaluate.simulated.dataset import SimulatedDataset
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.variant import models_of
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Figures, Report

PEOPLE, FRAMES = 50, 40  # at full size
MOST_TURN = 45.0
_STREAM = 0xF1AD  # keeps these people apart from training's, whatever the seeds


def add_found(report: Report, dataset: SimulatedDataset) -> None:
    tasks = [(dataset, number) for number in range(dataset.count(PEOPLE))]
    hits = run_parallel("Finding faces", _hits, tasks)
    found = Rate.over_people([hit for own in hits for hit in own], [n for n in range(len(hits)) for _ in range(FRAMES)])
    worst = Rate.of(min(map(sum, hits)), FRAMES)
    results: dict[str, Any] = {"found": found, "worst_person": worst}
    report.results["found"] = results
    text = (
        f"Each of {len(hits)} people has a sensor of any kind, and {FRAMES} frames at 0.6 to 1.2 m, with any "
        f"expression and turned up to {MOST_TURN:g} degrees. The nose must be found within {1000 * NEAR_M:g} mm."
    )
    report.add("Faces found", text, Figures({"Faces found": found, "Worst person": worst}))


def _hits(dataset: SimulatedDataset, number: int) -> list[bool]:
    rng, model = np.random.default_rng([_STREAM, dataset.seed, number]), load_head_model(dataset.head_model)
    body, sensor = Body.draw(model, rng), SimulatedSensor.draw(rng)
    detector, hits = FaceDetector(models_of(dataset.variant).vision), []
    for _ in range(FRAMES):
        turn, direction = MOST_TURN * math.sqrt(rng.random()), rng.uniform(0, math.tau)
        angles = np.array([[turn * math.cos(direction), turn * math.sin(direction), rng.normal(0, 8)]])
        nose = clips.random_position(rng, rng.uniform(0.6, 1.2))
        [posed] = clips.animate(body, nose[None], angles, [draw_expression(model, rng, rng.random())])
        faces = detector.search(sensor.around(nose).capture(posed.meshes(), rng))
        hits.append(any(math.dist(face.pose.nose, nose) < NEAR_M for face in faces))
    return hits
