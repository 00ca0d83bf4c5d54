"""The guard, the undo copy and backups, on one machine."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.identity.gallery.diff import unseen
from depthid.identity.gallery.merge import merge
from depthid.identity.gallery.restore import restore, undo
from depthid.identity.gallery.store import edit_gallery, read_gallery, remove_people
from depthid.identity.gallery.undo import undo_path
from tests.identity.gallery.galleries import MODELS, gallery_of, names, person, saved, view

BASE = gallery_of("ada", "ben", "cy", "dee")
ADA, BEN, CY, DEE = BASE.people


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "home.gallery", BASE)


def change(path, how, **options):
    return edit_gallery(path, MODELS, how, **options)


def surfaces(gallery):
    return {one.member: [view.surface for view in one.views] for one in gallery.people}


def test_dropping_most_people_takes_force_even_if_as_many_are_added(path):
    def prune(gallery):
        return gallery.without(ADA, BEN, CY).with_people(person(f"pose{number}") for number in range(5))

    with pytest.raises(DepthidError, match=r"remove 3 of the gallery's 4: ada, ben, cy.*--force"):
        change(path, prune)
    assert (read_gallery(path, None).revision, list(path.parent.iterdir())) == (BASE.revision, [path])
    change(path, prune, force=True)
    undo(path)
    assert surfaces(read_gallery(path, None)) == surfaces(BASE)
    with pytest.raises(DepthidError, match="nothing to undo"):
        undo(path)


def test_undo_keeps_later_changes_and_outlasts_a_named_enrolment(path):
    afresh = replace(CY, views=(view(),))
    change(path, lambda gallery: gallery.without(ADA).with_person(replace(BEN, views=(view(),))))
    change(path, lambda gallery: gallery.with_people([afresh, person("eve")]), named=["CY", "eve"])
    change(path, lambda gallery: gallery.renamed(gallery.named("ben"), "bo"))
    assert undo(path).changes == ["added ada", "updated bo"]
    gallery = read_gallery(path, None)
    assert names(gallery) == ["ada", "bo", "cy", "dee", "eve"]
    assert surfaces(gallery)[replace(BEN.member, name="bo")] == surfaces(BASE)[BEN.member]
    assert len(gallery.named("cy").views) == 1


def test_undo_neither_doubles_nor_overwrites_whoever_was_enrolled_since(path):
    change(path, lambda gallery: gallery.without(ADA).with_person(replace(BEN, views=(view(),))))
    later = change(path, lambda g: g.with_people([person("ada"), replace(BEN, views=(view(),))]), named=["ben"])
    assert len(undo(path).notes) == 2
    assert surfaces(read_gallery(path, None)) == surfaces(later)


@pytest.mark.parametrize("gone", [ADA, BEN], ids=["only in the undo copy", "in both"])
def test_a_removal_by_name_reaches_the_undo_copy(path, gone):
    change(path, lambda gallery: gallery.without(ADA, CY).with_person(replace(BEN, views=(view(),))))
    remove_people(path, [gone.member.name])
    assert gone.views[0].surface not in b"".join(file.read_bytes() for file in path.parent.iterdir())
    undo(path)
    assert names(read_gallery(path, None)) == sorted({"ada", "ben", "cy", "dee"} - {gone.member.name})


def test_everyone_can_be_removed_by_name_and_that_is_not_undone(path):
    remove_people(path, ["ada", "ben", "cy", "dee"])
    assert (names(read_gallery(path, None)), undo_path(path).exists()) == ([], False)


def test_restore_adds_the_missing_and_leaves_the_backup_and_everyone_else(path, tmp_path):
    backup = saved(tmp_path / "backup", BASE.with_section("adaptation", b"weights"))
    kept = backup.read_bytes()
    remove_people(path, ["ada", "ben"])
    change(path, lambda gallery: gallery.renamed(CY, "sy").with_person(person("eve")))
    assert restore(path, backup, ["Ben"]).changes == ["added ben", "updated the adaptation"]
    assert restore(path, backup).changes == ["added ada"]
    gallery = read_gallery(path, None)
    assert (names(gallery), gallery.named("ada").member) == (["ada", "ben", "dee", "eve", "sy"], ADA.member)
    assert backup.read_bytes() == kept


def test_restore_mends_a_damaged_or_missing_gallery_and_keeps_its_removals(path, tmp_path):
    backup = saved(tmp_path / "backup", BASE)
    remove_people(path, ["dee"])
    path.write_bytes(damaged := path.read_bytes()[:-1])
    restore(path, backup, ["ada"])
    assert (tmp_path / "home.gallery.damaged-1").read_bytes() == damaged
    assert names(merge(read_gallery(path, None), BASE).gallery) == ["ada", "ben", "cy"]
    restore(tmp_path / "new", backup)
    assert surfaces(read_gallery(tmp_path / "new", None)) == surfaces(BASE)


def test_a_restore_does_not_overwrite_views_that_another_copy_has_renewed():
    afresh = replace(ADA, views=(view(),))
    merged = merge(BASE.with_restored([ADA], BASE), BASE.with_person(afresh))
    assert (merged.gallery.named("ada").views, merged.conflicts) == (afresh.views, [])


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(["remove", "restore", "pull"]), st.integers(0, 2), st.integers(0, 2))))
def test_a_person_is_present_exactly_while_some_restore_is_unanswered_by_a_removal(steps):
    copies = [BASE] * 3
    made, ended = [{"enrolled"}] * 3, [set()] * 3
    for number, (action, ours, theirs) in enumerate(steps):
        if action == "remove":
            copies[ours], ended[ours] = copies[ours].without(ADA), made[ours]
        elif action == "restore":
            copies[ours], made[ours] = copies[ours].with_restored([ADA], BASE), made[ours] | {number}
        else:
            other = copies[theirs]
            copies[ours] = merge(copies[ours], other).gallery
            assert unseen(copies[ours].manifest, other.manifest) == []
            made[ours], ended[ours] = made[ours] | made[theirs], ended[ours] | ended[theirs]
        assert ("ada" in names(copies[ours])) == bool(made[ours] - ended[ours])
