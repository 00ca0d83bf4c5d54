from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.identity.gallery.diff import differences, unseen
from depthid.identity.gallery.merge import merge
from depthid.identity.people import MAX_VIEWS
from tests.identity.gallery.galleries import gallery_of, names, person, view

BASE = gallery_of("ada", "ben", "cy")
ADA, BEN, CY = BASE.people


def with_views(gallery, who, *views):
    return gallery.with_person(replace(who, views=(*views, *who.views)[:MAX_VIEWS]))


def test_changes_to_different_parts_of_one_person_are_both_kept():
    new = view()
    merged = merge(BASE.renamed(ADA, "Ada L."), with_views(BASE, ADA, new))
    assert (merged.gallery.named("Ada L.").views, merged.conflicts) == ((new, *ADA.views), [])


def test_views_added_on_both_sides_are_joined():
    ours, theirs = view(), view()
    merged = merge(with_views(BASE, ADA, ours), with_views(BASE, ADA, theirs))
    assert set(merged.gallery.named("ada").views) == {ours, theirs, *ADA.views}


def test_views_that_one_side_replaced_are_not_mixed_with_the_old_face():
    afresh = replace(ADA, views=(view(),))
    merged = merge(BASE.with_person(afresh), with_views(BASE, ADA, view()))
    assert merged.gallery.named("ada").views == afresh.views
    assert "ada" in merged.conflicts[0]


def test_a_removal_beats_an_edit_from_either_side():
    removed, edited = BASE.without(BEN), BASE.renamed(BEN, "benjamin")
    assert names(merge(removed, edited).gallery) == names(merge(edited, removed).gallery) == ["ada", "cy"]


def test_two_renames_keep_ours_and_say_so():
    merged = merge(BASE.renamed(CY, "ours"), BASE.renamed(CY, "theirs"))
    assert names(merged.gallery) == ["ada", "ben", "ours"]
    assert "theirs" in merged.conflicts[0]


def test_namesakes_stay_two_people():
    merged = merge(BASE.with_person(person("Dee")), BASE.with_person(person("dee")))
    assert names(merged.gallery) == ["Dee (2)", "ada", "ben", "cy", "dee"]
    assert "remove one" in merged.conflicts[0]


def test_never_name_and_an_adaptation_arrive_from_the_other_side():
    theirs = BASE.with_person(replace(CY, member=replace(CY.member, never_name=True))).with_section("adaptation", b"w")
    merged = merge(BASE.renamed(CY, "sy"), theirs).gallery
    assert merged.named("sy").member.never_name
    assert merged.roster().adaptation == b"w"


def test_differences_and_unseen_changes_are_named():
    later = BASE.without(ADA).renamed(BEN, "bo").with_person(person("dee"))
    assert differences(BASE.manifest, later.manifest) == ["added dee", "removed ada", "renamed ben to bo"]
    assert unseen(BASE.manifest, later.manifest) == ["removed ada", "updated bo", "added dee"]
    assert unseen(later.manifest, BASE.manifest) == []


STEPS = st.tuples(
    st.sampled_from(["add", "remove", "rename", "view", "adapt", "pull", "push", "push"]),
    st.integers(0, 2),
    st.integers(0, 9),
)


@settings(max_examples=100)
@given(st.lists(STEPS, max_size=25))
def test_three_laptops_and_a_board_converge_and_lose_nobody(steps):
    board, laptops = BASE, [BASE] * 3
    added, removed = {one.member.id for one in BASE.people}, set()
    for count, (action, which, pick) in enumerate(steps):
        gallery = laptops[which]
        who = gallery.people[pick % len(gallery.people)] if gallery.people else None
        if action == "add":
            gallery = gallery.with_person(person(f"new {count}"))
            added.add(gallery.people[-1].member.id)
        elif action == "remove" and who:
            gallery = gallery.without(who)
            removed.add(who.member.id)
        elif action == "rename" and who and f"name {pick}" not in names(gallery):
            gallery = gallery.renamed(who, f"name {pick}")
        elif action == "view" and who:
            gallery = with_views(gallery, who, view())
        elif action == "adapt":
            gallery = gallery.with_section("adaptation", bytes([count]))
        elif action == "pull":
            gallery = merge(gallery, board).gallery
            assert unseen(gallery.manifest, board.manifest) == []
        elif action == "push" and not unseen(gallery.manifest, board.manifest):
            assert merge(gallery, board).gallery.revision == gallery.revision  # so the push loses nothing
            board = gallery
        laptops[which] = gallery
    for gallery in laptops:
        board = merge(gallery, board).gallery
    assert {merge(gallery, board).gallery.revision for gallery in laptops} == {board.revision}
    assert {one.member.id for one in board.people} == added - removed
