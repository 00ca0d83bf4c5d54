"""Whole real scenes: faces where there are some, none elsewhere, and a name that survives a passing hand."""

from collections.abc import Iterable, Sequence

from depthid.identity.models import Models
from depthid.identity.pipeline import Recogniser
from depthid.sensors.frame import Frame
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets import reference
from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.plan import by_person
from depthid_tools.datasets.reference import Reference
from depthid_tools.harness.subjects import enrolled, roster_of
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Flagged, Report, Table

AT_THE_DESK = "the person at the desk"
CHECKS = {  # key: what is counted, and how many it should be
    "no_faces": ("no-faces: frames with a face", "none"),
    "turn_away": ("turn, facing away: frames with a face", "none"),
    "turn_away_followed": ("turn, facing away, as a clip: frames with a face", "none"),
    "turn_facing": ("turn, facing the sensor: frames with a face", "all"),
    "desk_clear": ("desk, face clear: frames with a face", "all"),
    "desk_named_again": ("desk, after the hand: frames with the right name", "some"),
    "desk_wrong": ("desk: frames with a wrong name", "none"),
    "turn_named": ("turn, a stranger: frames with a name", "none"),
}


def check_scenes(data: Reference, models: Models) -> dict[str, Rate]:
    detector = FaceDetector(models.vision)

    def with_face(frames: Sequence[Frame], numbers: Iterable[int]) -> Rate:
        return _rate([bool(detector.search(frames[number])) for number in numbers])

    views = {AT_THE_DESK: enrolled([data.desk[: reference.DESK_ENROLMENT]], models)}
    for name, clips in by_person(read_folder(data.faces)).items():
        views[name] = enrolled((clip.source.frames() for clip in clips), models)
    pipeline = Recogniser(models, roster_of(views))
    desk = [{seen.person.name for seen in pipeline.observe(frame) if seen.person} for frame in data.desk]
    pipeline.reset()
    turn = [pipeline.observe(frame) for frame in data.turn]
    return {
        "no_faces": with_face(data.no_faces, range(len(data.no_faces))),
        "turn_away": with_face(data.turn, reference.TURN_AWAY),
        "turn_away_followed": _rate([bool(turn[number]) for number in reference.TURN_AWAY]),
        "turn_facing": with_face(data.turn, reference.TURN_FACING),
        "desk_clear": with_face(data.desk, [*reference.DESK_BEFORE_HAND, *reference.DESK_AFTER_HAND]),
        "desk_named_again": _rate([AT_THE_DESK in desk[number] for number in reference.DESK_AFTER_HAND]),
        "desk_wrong": _rate([bool(names - {AT_THE_DESK}) for names in desk]),
        "turn_named": _rate([any(seen.person for seen in sightings) for sightings in turn]),
    }


def add_scenes(report: Report, data: Reference, models: Models) -> None:
    report.results["scenes"] = rates = check_scenes(data, models)
    rows = [(text, _result(rates[key], aim), aim) for key, (text, aim) in CHECKS.items()]
    text = (
        f"Full frames, searched one by one unless said otherwise. For names, the first {reference.DESK_ENROLMENT} "
        "frames of desk are enrolled beside everyone in faces. Which frames show a face is model-labelled."
    )
    report.add("Whole scenes", text, Table("Whole scenes", ["Check", "Result", "Should be"], rows))


def _result(rate: Rate, aim: str) -> Cell:
    met = {"none": rate.count == 0, "some": rate.count > 0, "all": rate.count == rate.total}[aim]
    text = f"{rate.count} of {rate.total}"
    return text if met else Flagged(text, wrong=aim == "none")


def _rate(hits: Sequence[bool]) -> Rate:
    return Rate.of(sum(hits), len(hits))
