import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.match import Matcher
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import Intrinsics
from depthid.vision.face import Pose
from depthid_tools.datasets.labelled_folder import LabelledClip, read_folder
from depthid_tools.datasets.plan import NINE_POSES, comparable, plan_for
from depthid_tools.datasets.reference import frames_in
from depthid_tools.evaluate.found import is_found, read_noses
from depthid_tools.evaluate.household import draw_households
from depthid_tools.evaluate.pairs import pair_test
from depthid_tools.evaluate.recorded import evaluate_folder
from depthid_tools.harness.subjects import Still, observe
from depthid_tools.harness.variant import SHIPPED
from depthid_tools.harness.visits import Tally, play, trace

NAMES = {"ada": "Zoë <b>", "ben": "李明", "cy": "{{x}}"}


@pytest.fixture(scope="module")
def original(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for person, name in NAMES.items():
        frames = frames_in(demo / "people" / person)
        write_clip(folder / name / "enrol", frames[:8])
        write_clip(folder / name / "later", frames[8:16])
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "people")


def blank(clip):
    frames = [replace(frame, values=np.zeros_like(frame.values)) for frame in frames_in(clip)]
    shutil.rmtree(clip)
    write_clip(clip, frames)


def test_the_command_writes_a_report_with_every_part_and_counts_a_missed_face_as_an_error(folder, tmp_path, capsys):
    blank(folder / "李明/later")
    assert main(["evaluate", str(folder), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    assert "40 of 48" in capsys.readouterr().out
    results = json.loads((tmp_path / "out/results.json").read_bytes())
    assert results["pairs"]["pooled"]["count"] == 32  # his blank frames, and the frames tried on their empty gallery
    assert (results["household"]["1"]["named"]["count"], results["household"]["1"]["named"]["total"]) == (2, 3)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for part in ("Pair table", "CMC", "DET", "Confusion", "Macro F1", "Calibration", "against range", "against angle"):
        assert part in page
    assert "Time to name" in page
    assert "李明, later, frame 0: no face found" in page
    assert "<b>" not in page
    assert results["pairs"]["worst_person"] == {"name": "李明", "value": 0, "count": 0, "total": 16}
    accepted = results["pairs"]["accepted_at_1_in_10000"]["rate"]
    assert (accepted["count"], accepted["total"]) == (32, 48)
    for error in ("Focal length x0.92", "Focal length x1.08"):
        assert list(results["safety"]["camera_errors"][error]) == ["visit"]
        assert f"{error} at the visit only: members named at the end" in page
    opening = page[: page.index("<nav>")]
    for sentence in ("named in 66.7% (2 of 3)", "None of the 21 visits showed a wrong name", "No. With 3 people"):
        assert sentence in opening


def test_a_mislabelled_clip_shows_as_a_wrong_name(folder):
    shutil.copytree(folder / "李明/later", folder / "{{x}}/other")
    report = evaluate_folder(folder, draws=5)
    assert report.results["household"][3].wrong.count == 1
    assert "wrongly named 李明" in report.sections[-1].blocks[0].pictures[0][0]
    assert re.match(r"\d+ of the \d+ visits showed a wrong name", report.findings.failed[0])
    (visits,) = (section for section in report.sections if section.title == "Visits")
    endings = {ending: share.wrong for _, ending, share in visits.blocks[-1].rows}
    assert endings["wrong name"]
    assert "named" not in endings


def test_a_member_who_cannot_be_enrolled_counts_as_never_named(folder):
    blank(folder / "李明/enrol")
    report = evaluate_folder(folder, draws=5)
    assert (report.results["household"][3].named.count, report.results["household"][3].named.total) == (2, 3)
    assert "Could not be enrolled, so never named: 李明" in report.text


def test_the_scores_are_those_of_the_real_export_and_pipeline(original, models, tmp_path):
    for name in NAMES.values():
        shutil.copytree(original / name / "enrol", tmp_path / name)
    people = import_people(models, tmp_path, None, ())
    clips = read_folder(original)
    plan = plan_for(clips)
    subjects = observe(clips, plan)[SHIPPED]
    for subject, person in zip(subjects, people, strict=True):
        assert np.array_equal([v.codes for v in subject.household_views], [v.codes for v in person.views])
    trials = pair_test(subjects, plan)
    frames = [frame for clip in clips if clip.condition == "later" for frame in clip.source.frames()]
    best = [Recogniser(models, Roster.of(people)).observe(frame)[0].best.name for frame in frames]
    assert [trials.people[answer] for answer in trials.answers[trials.enrolled == "enrol"]] == best


def test_a_replayed_visit_is_decided_as_the_pipeline_decides_it(demo, models):
    roster, frames = Roster.of(import_people(models, demo / "people", None, ())), frames_in(demo / "visit")
    pipeline = Recogniser(models, roster)
    sightings = [(number, seen) for number, frame in enumerate(frames) for seen in pipeline.observe(frame)]
    first = {seen.person.name: number for number, seen in reversed(sightings) if seen.person}
    outcome = play("visit", "ben", trace(frames, models), Matcher(models, roster), member=True)
    assert outcome.claims[:, 0] == pytest.approx([seen.confidence for _, seen in sightings])
    assert (outcome.named_at, outcome.wrong, outcome.named_at_end) == (first["ben"] + 1, (first["ada"], "ada"), False)
    tally = Tally.of([outcome, replace(outcome, member=False, person="stranger", wrong=None)])
    assert (tally.named.count, tally.ever_named.count, tally.wrong.count, tally.strangers_named.count) == (0, 1, 1, 0)


def test_people_with_one_clip_each_are_evaluated_on_its_halves(demo):
    clips, remark = comparable(read_folder(demo / "people"))
    first, second = ([frame.name for frame in clip.source.frames()] for clip in clips[:2])
    assert first + second == [frame.name for frame in frames_in(demo / "people/ada")]
    assert len(first) - len(second) in (0, 1)
    assert "cut in two" in remark


def test_conditions_that_nobody_shares_are_numbered():
    clips, _ = comparable([LabelledClip(person, f"{person}-{day}", None) for person in "ab" for day in (1, 2)])
    assert [clip.condition for clip in clips] == ["take 1", "take 2"] * 2


@pytest.mark.parametrize(
    ("conditions", "asked", "enrol", "shot"),
    [
        (NINE_POSES, (), ("pose3", "pose4", "pose5"), "pose4"),
        (("day10", "day2"), (), ("day2",), "day2"),
        (("dark", "Enrolment"), (), ("Enrolment",), "Enrolment"),
        (("a", "b", "c"), ("c", "b"), ("c", "b"), "c"),
    ],
)
def test_what_is_enrolled(conditions, asked, enrol, shot):
    plan = plan_for([LabelledClip("ada", name, None) for name in conditions], asked)
    assert (plan.enrol, plan.shot) == (enrol, shot)


@given(st.integers(5, 12), st.sampled_from([1, 2, 5]), st.integers(1, 70))
def test_households_are_all_different(people, size, draws):
    drawn = draw_households([str(number) for number in range(people)], size, draws)
    assert 1 <= len(drawn) == len({frozenset(members) for members in drawn if len(set(members)) == size}) <= draws


@pytest.mark.parametrize(("column", "found"), [(57, True), (58, False)])
def test_a_nose_is_found_within_15_mm_of_its_landmark(tmp_path, column, found):
    (tmp_path / "0.png").touch()
    (tmp_path / "landmarks.csv").write_text(f"\ufefffile,nose_x,nose_y\r\n0.png,{column},50\r\n,,\r\n", "utf-8")
    pose = Pose(np.eye(3), np.array([0, 0, 1.0]))
    still = Still(None, 0, str(tmp_path / "0.png"), Intrinsics(500, 500, 50, 50), pose, None)
    assert is_found(still, read_noses(tmp_path)) is found


def test_landmarks_of_people_who_are_not_in_the_folder_are_passed_over(tmp_path):
    (tmp_path / "ada").mkdir()
    (tmp_path / "ada/0.png").touch()
    (tmp_path / "landmarks.csv").write_text("file,nose_x,nose_y\nben/day/0.png,3,4\nada/0.png,1,2\n")
    assert read_noses(tmp_path) == {tmp_path / "ada/0.png": (1, 2)}


@pytest.mark.parametrize(
    "text",
    [
        "file,nose\n0.png,1\n",
        *(f"file,nose_x,nose_y\n{file},1,2\n" for file in ("gone.png", "ada/1.png", "Ada/0.png", "people/ada/0.png")),
    ],
)
def test_unusable_landmarks_are_refused(tmp_path, text):
    (tmp_path / "ada").mkdir()
    (tmp_path / "landmarks.csv").write_text(text)
    with pytest.raises(DepthidError, match=r"landmarks\.csv"):
        read_noses(tmp_path)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["{}/absent"], "is not a folder"),
        (["{}/李明/enrol"], "has no sub-folders"),
        (["{}", "--enrol", "enroll"], "the conditions are enrol, later"),
        (["{}", "--enrol", "enrol", "later"], "Leave at least one"),
        (["{}", "--models", "{}"], "missing or damaged"),
        (["{}", "--ablation", "{}/absent"], "holds no folders of models"),
        (["--simulated", "{}/absent.npz"], "is not the head model"),
        (["{}", "--draws", "0"], "at least 1"),
    ],
)
def test_bad_input_gets_one_line_and_no_report(original, tmp_path, capsys, words, cause):
    assert main(["evaluate", *(word.format(original) for word in words), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()
