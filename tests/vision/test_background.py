import numpy as np

from depthid.vision.background import Background


def room(person_m=None):
    metres = np.full((20, 30), 4.0, np.float32)
    metres[:, :5], metres[:8, 20:] = 2.0, 0.0  # a cupboard, and a doorway that is out of range
    if person_m:
        metres[4:, 15:25] = person_m
    return metres


def test_a_person_is_a_change_and_noise_holes_and_flickering_edges_are_none():
    seen = room(3.0) * np.random.default_rng(0).uniform(0.97, 1.03, (20, 30)).astype(np.float32)
    seen[:, 5], seen[:, 4], seen[10, 10] = 2.0, 3.0, 0.0
    assert np.array_equal(Background(room()).changes(seen), room(3.0) == 3.0)


def test_what_stays_joins_the_room_slowly_and_what_it_uncovers_quickly():
    background = Background(room())
    staying = [background.changes(room(3.0)).any() for _ in range(160)]
    gone = [background.changes(room()).any() for _ in range(10)]
    assert (staying.index(False), gone.index(False)) == (151, 6)
