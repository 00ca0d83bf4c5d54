"""The follower's rules, with heads that are placed by hand and found without fail unless they are hidden."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.identity.follow import PersonFollower
from depthid.sensors.frame import Frame, Intrinsics
from depthid.vision import head_search
from depthid.vision.face import Pose, Reason
from depthid.vision.heads import Head
from tests.service.sightings import ADA, BEN, seen

CAMERA = Intrinsics(110, 110, 64, 48)
ROWS, COLUMNS = np.indices((96, 128))


def head_at(spot):
    return spot[0], sum(spot[2:], 0.0), spot[1]


class Stage:
    def __init__(self, patch, score=9.0, **options):
        self.follower, self.time, self.searches = PersonFollower(None, **options), 0.0, 0
        self._heads, self._score, self.glimpsed = [], score, []
        patch.setattr(head_search, "find_heads", self._find)

    def _find(self, _models, depth, *_where):
        self.searches += 1
        rows, columns = depth.metres.shape
        inside = [(head, *depth.pixel(head)) for head in self._heads]
        visible = [h for h, r, c in inside if 0 <= r < rows and 0 <= c < columns and depth.metres[r, c] > h[2] - 0.01]
        return [Head(head, self._score, 1.0) for head in visible] + self.glimpsed

    def show(self, *spots, ada_at=None, findable=True, unfound=(), face=None):
        """One look at people who stand at these x and z. A third number lowers the head."""
        depth = np.full(ROWS.shape, 5.0)
        for x, y, z in sorted(map(head_at, [*spots, *unfound]), key=lambda head: -head[2]):
            depth[(abs((COLUMNS - 64) * z / 110 - x) < 0.15) & ((ROWS - 48) * z / 110 > y - 0.15)] = z
        self._heads, self.time = [head_at(spot) for spot in spots if findable], self.time + 0.2
        faces = []
        if ada_at:
            face = face or seen(1, ADA)
            faces.append(replace(face, face=replace(face.face, pose=Pose(np.eye(3), np.array(head_at(ada_at))))))
        return self.follower.observe(replace(Frame.of_depth(depth, CAMERA), time=self.time), faces)

    def named(self, spot, *others):
        for _ in range(3):
            self.show(spot, *others, ada_at=spot)
        return self


def carriers(occupants):
    return [occupant for occupant in occupants if occupant.carried]


def test_a_name_goes_with_its_head_across_the_room(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0))
    for z in np.arange(1.0, 3.9, 0.2):
        [occupant] = stage.show((0, z))
        assert occupant.carried.person == ADA
    assert occupant.reason is Reason.TOO_FAR


@pytest.mark.parametrize("other", [(0.4, 1.6), (0, 0.9)], ids=["close", "in front"])
def test_a_name_does_not_come_back_after_a_doubt(monkeypatch, other):
    stage = Stage(monkeypatch).named((0, 1.6))
    assert carriers(stage.show((0, 1.6)))
    stage.show((0, 1.6), other)
    assert not any(carriers(stage.show((0, 1.6))) for _ in range(10))
    assert carriers(stage.named((0, 1.6)).show((0, 1.6)))


def test_a_head_that_is_not_found_raises_doubt_too(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.6))
    assert not carriers(stage.show((0, 1.6), unfound=[(0.3, 1.7)]))


def test_a_face_with_no_head_is_a_person_whose_name_nothing_prolongs(monkeypatch):
    stage = Stage(monkeypatch)
    [occupant] = stage.show((0, 1.0), ada_at=(0, 1.0), findable=False)
    assert occupant.sighting.person == ADA
    later = [occupant for _ in range(60) for occupant in stage.show((0, 1.0), findable=False)]
    assert all(occupant.unseen_s > 0.1 for occupant in later)
    assert not stage.show((0, 1.0), findable=False)


steps = st.tuples(*[st.floats(-0.2, 0.2)] * 4)


@given(st.lists(st.tuples(steps, st.integers(1, 8)), min_size=1, max_size=6))
def test_however_two_people_move_the_name_is_never_on_the_other(moves):
    with pytest.MonkeyPatch.context() as patch:
        spots = np.array([[-0.3, 1.2], [0.4, 1.8]])
        stage = Stage(patch).named(*map(tuple, spots))
        for step, looks in moves:
            for _ in range(looks):
                spots = np.clip(spots + np.reshape(step, (2, 2)), [-2, 0.6], [2, 3.8])
                if math.dist(*spots) < 0.3:
                    return  # bodies do not pass through one another
                for occupant in carriers(stage.show(*spots.tolist())):
                    assert occupant.unseen_s or math.dist(occupant.place.position[::2], spots[0]) < 0.01


def test_an_unchanged_empty_room_is_never_searched(monkeypatch):
    stage = Stage(monkeypatch)
    assert not any(stage.show() for _ in range(30))
    assert stage.searches == 0
    stage.show((0, 3.9))
    assert stage.searches == 1


def test_people_beyond_the_limit_do_not_count_and_nobody_flickers_at_it(monkeypatch):
    stage = Stage(monkeypatch, max_distance_m=2.0)
    assert [len(stage.show((0, z))) for z in (2.3, 2.2, 2.1, 1.95, 2.1, 1.95, 2.15, 2.3, 2.1)] == [
        0,
        0,
        0,
        1,
        1,
        1,
        1,
        0,
        0,
    ]


def test_what_was_always_there_is_no_visitor_when_it_comes_to_look_like_one(monkeypatch):
    stage = Stage(monkeypatch)
    for n in range(20):
        assert not stage.show((0, 2.0), (1.0, 2.5 + n % 2 / 2), findable=False)
    assert not any(stage.show((0, 2.0)) for _ in range(20))


def test_what_never_moves_stops_counting(monkeypatch):
    stage = Stage(monkeypatch)
    counts = [len(stage.show((0, 2.0))) for _ in range(330)]
    assert (counts[5], counts[-20:]) == (1, [0] * 20)


def test_a_second_head_raises_doubt_however_close_it_is(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.6))
    stage.glimpsed = [Head((0.18, 0.0, 1.67), 3.0, 1.0)]
    assert not carriers(stage.show((0, 1.6)))


def test_a_name_does_not_pass_to_someone_who_steps_in_right_before_its_owner(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.3))
    assert carriers(stage.show((0, 1.3)))
    assert not any(carriers(stage.show((0, 1.3), (0, 0.98))) for _ in range(3))


@pytest.mark.parametrize("side", [-1, 1])
def test_a_head_at_the_edge_of_the_view_carries_no_name(monkeypatch, side):
    stage = Stage(monkeypatch).named((side * 0.3, 1.0))
    assert [bool(carriers(stage.show((side * x, 1.0)))) for x in (0.35, 0.5, 0.35)] == [True, False, False]


def test_no_name_is_carried_while_someone_is_lost_behind_another_person(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0), (0.9, 2.0))
    for x in (0.7, 0.5, 0.3, 0.1, *[0] * 55):
        occupants = stage.show((0, 1.0), (x, 2.0), ada_at=(0, 1.0))
    assert len(occupants) == 1
    assert not carriers(stage.show((0, 1.0), (0, 2.0)))


def test_no_name_is_carried_for_a_while_after_a_track_has_passed_to_another_person(monkeypatch):
    stage = Stage(monkeypatch)
    stage.show((0, 1.0), ada_at=(0, 1.0), face=seen(2, BEN))
    assert not carriers(stage.named((0, 1.0)).show((0, 1.0)))
    stage.time += 20
    assert carriers(stage.named((0, 1.0)).show((0, 1.0)))


def test_a_name_does_not_pass_to_someone_who_comes_the_other_way_from_behind_its_owner(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0))
    assert all(carriers(stage.show((0, z))) for z in np.arange(1.2, 2.7, 0.2))
    assert not carriers(stage.show((0, 2.8), (0, 2.47)))


@pytest.mark.parametrize(
    "other",
    [[(0, z, 0.1) for z in (2.75, 2.8, 2.8)], [(0, z) for z in (2.65, 2.65, 2.5, 2.3)]],
    ids=["a shorter one who stands there", "one as tall who comes slowly"],
)
def test_a_name_does_not_pass_to_someone_who_was_hidden_behind_its_owner_all_along(monkeypatch, other):
    stage = Stage(monkeypatch).named((0, 1.0))
    assert all(carriers(stage.show((0, z))) for z in np.arange(1.2, 2.7, 0.2))
    assert not any(carriers(stage.show(spot, (0, 3.1))) for spot in [*other, *other[-1:] * 6])


def test_someone_who_walks_away_and_stops_keeps_their_name(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0))
    for z in [*np.arange(1.2, 2.7, 0.2), *[2.6] * 5]:
        stage.show((0, z))
    assert carriers(stage.show((0, 2.6)))


def test_a_body_before_the_owner_raises_doubt_though_it_hides_no_head(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.2))
    assert carriers(stage.show((0, 1.2)))
    assert not carriers(stage.show((0, 1.2), unfound=[(0.05, 0.7, 0.2)]))


def test_no_name_is_carried_after_a_glimpse_of_someone_who_stepped_behind_its_owner(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0))
    stage.show((0, 1.0), (0.4, 1.4), ada_at=(0, 1.0))
    stage.named((0, 1.0), (0, 1.5))
    assert not carriers(stage.show((0, 1.0), (0, 1.5)))


def test_no_name_is_carried_soon_after_another_head_was_close_however_faintly(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0))
    stage.glimpsed = [Head((0.27, 0.0, 1.1), 0.5, 1.0)]
    stage.show((0, 1.0), ada_at=(0, 1.0))
    stage.glimpsed = []
    assert not carriers(stage.named((0, 1.0)).show((0, 1.0)))


def test_a_head_at_the_top_of_the_view_carries_no_name(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0, -0.3))
    assert [bool(carriers(stage.show((0, 1.0, y)))) for y in (-0.33, -0.39)] == [True, False]


def ids_by_height(occupants):
    return {occupant.place.position[1]: occupant.id for occupant in occupants}


@pytest.mark.parametrize("way", [-1, 1], ids=["turn back", "walk on"])
def test_height_says_who_is_who_after_two_people_meet(monkeypatch, way):
    stage = Stage(monkeypatch)
    for x in np.arange(1.2, 0.1, -0.2):
        before = stage.show((-x, 3.0), (x, 3.0, 0.15))
    for _ in range(5):
        stage.show(unfound=[(0, 3.0)])
    for x in np.arange(0.2, 1.1, 0.2):
        after = stage.show((way * x, 3.0), (-way * x, 3.0, 0.15))
    assert len(before) == 2
    assert ids_by_height(after) == ids_by_height(before)


def test_someone_hidden_for_seconds_counts_and_is_the_same_person_afterwards(monkeypatch):
    stage = Stage(monkeypatch)
    path = [0.9] * 4 + [0.7, 0.5, 0.3, 0.1] + [0] * 30 + [-0.2, -0.4, -0.6, -0.8]
    ids = [{occupant.id for occupant in stage.show((0, 1.0), (x, 2.5))} for x in path]
    assert len(ids[3]) == 2
    assert all(later == ids[3] for later in ids[3:])


def test_a_verdict_between_two_looks_goes_to_the_head_that_keeps_it(monkeypatch):
    stage = Stage(monkeypatch).named((0, 1.0))
    for _ in range(4):
        stage.show()
    stage.show((0, 1.0), ada_at=(0, 1.0), face=seen(2))
    stage.time -= 0.17
    later = [stage.show((0, 1.0), ada_at=(0, 1.0), face=seen(2, BEN)) for _ in range(4)]
    assert len({occupant.id for occupants in later for occupant in occupants if occupant.sighting}) == 1


def test_a_hand_before_a_face_is_no_second_person(monkeypatch):
    stage = Stage(monkeypatch)
    assert max(len(stage.show((0, 2.25 - 0.25 * (n % 7 in (3, 4)), 0.1 * (n % 7 in (3, 4))))) for n in range(80)) == 1


glimpses = st.builds(
    Head, st.tuples(st.floats(-1, 1), st.floats(-0.5, 0.5), st.floats(0.5, 4)), st.floats(-2, 9), st.just(0)
)


@settings(max_examples=30)
@given(st.lists(st.lists(glimpses, max_size=8), max_size=20))
def test_whatever_is_found_no_two_people_share_a_head_and_all_go_in_the_end(looks):
    with pytest.MonkeyPatch.context() as patch:
        stage = Stage(patch)
        for stage.glimpsed in looks:
            seen_now = [occupant.place for occupant in stage.show((1.0, 4.4), findable=False) if not occupant.unseen_s]
            assert len(set(map(id, seen_now))) == len(seen_now)
        stage.glimpsed = []
        assert [stage.show() for _ in range(55)][-1] == []


def after_a_while(monkeypatch, score):
    stage = Stage(monkeypatch, score)
    for n in range(15):
        stage.show(unfound=[(1.5, 3.0 + n % 2 / 2)])
    return stage


def test_what_appears_and_then_stands_quite_still_is_no_visitor(monkeypatch):
    stage = after_a_while(monkeypatch, 6.0)
    assert not any(stage.show((0, 2.0)) for _ in range(10))
    assert stage.show((0.15, 2.0))


@pytest.mark.parametrize(("found", "people"), [([1, 1, 0] * 3, 0), ([1] * 9, 1)], ids=["in glimpses", "throughout"])
def test_what_moves_must_keep_looking_like_a_head(monkeypatch, found, people):
    stage = after_a_while(monkeypatch, 3.2)
    assert max(len(stage.show((0, 3.0 - n / 10), findable=f)) for n, f in enumerate(found)) == people


@pytest.mark.parametrize(("apart", "mixed_up"), [(0.3, True), (1.5, False)])
def test_heads_that_could_have_changed_places_are_marked(monkeypatch, apart, mixed_up):
    stage = Stage(monkeypatch)
    for _ in range(4):
        stage.show((-apart / 2, 2.0), (apart / 2, 2.0))
    occupants = stage.show((-apart / 2 + 0.14, 2.0 - 0.3), (apart / 2 - 0.14, 2.0 + 0.3))
    assert [occupant.mixed_up for occupant in occupants] == [mixed_up] * 2
