"""Enrolment and review on the page, at a real daemon."""

from playwright.sync_api import expect

from depthid.identity.gallery.store import read_gallery
from tests.broker import TIMEOUT_S
from tests.identity.gallery.galleries import saved
from tests.tools.ui.steps import check_accessibility, enrol, press, shows, stored_names

MARKUP = "<img src=x> {{Zoë}}"


def test_a_refused_face_is_a_question_that_keeps_its_frames_through_a_reload(house, hall, family, serve, page):
    page.goto(serve(hall.reset("ada", saved(house.gallery, family))).url)
    shows(page, ".label.named", "ada")
    enrol(page, "ben")
    shows(page, "#question-text", 'not the face enrolled as "ben", but the one enrolled as "ada"')
    hall.show("empty")
    page.reload()
    page.get_by_label("Or another name").fill(MARKUP)
    page.keyboard.press("Enter")
    shows(page, "#question-text", 'already enrolled as "ada"')
    check_accessibility(page, "dark")
    assert read_gallery(house.gallery, None).revision == family.revision

    press(page, f"It is someone else: enrol {MARKUP}")
    shows(page, "#people .name", MARKUP)
    shows(page, "#sync", "Nothing to push")
    assert stored_names(hall.gallery) == [MARKUP, "ada", "ben", "cy"]
    shows(page, "#no-face", "No face found")


def test_cancelling_saves_nothing_and_no_tick_outlives_its_enrolment(house, hall, family, serve, page):
    before = family.without(family.named("ada"))
    server = serve(hall.reset("ada", saved(house.gallery, before)), house.board("porch"))  # which is offline
    server.api.done_s = TIMEOUT_S
    page.goto(server.url)
    shows(page, ".label", "unknown")
    page.get_by_label("Name of the person to enrol").fill("ada")
    page.locator("#start").dblclick()
    shows(page, "#hint", "done")
    page.locator(".board", has_text="porch").click(force=True)
    for part in ("#stage", "#controls"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#enrol-error")).to_be_empty()
    server.api.done_s = 0
    page.keyboard.press("Escape")
    shows(page, ".notice", "Cancelled")
    expect(page.locator("#live-title")).to_have_text("Live view of hall")
    assert read_gallery(house.gallery, None).revision == before.revision

    page.get_by_label("A look-alike").check()
    enrol(page, "twin")
    shows(page, ".notice:not(.failed)", "Enrolled twin")
    shows(page, ".notice.failed", "porch: It is offline")
    expect(page.get_by_label("A look-alike")).not_to_be_checked()
    expect(page.get_by_label("Never name twin")).to_be_checked()
    expect(page.locator("#push")).to_be_enabled()
    page.get_by_label("Never name twin").press("Space")
    shows(page, "#changes", "Not yet on hall: updated twin")
    assert not read_gallery(house.gallery, None).named("twin").member.never_name


def test_a_label_stays_inside_the_picture_for_a_low_near_or_outer_face(house, hall, serve, page):
    server = serve(hall.board(house.gallery))
    picture, places = server.api.actions["picture"], [(0.5, 0.97, 0.2), (0.5, 0.5, 1.2), (0.01, 0.02, 0.2), (1, 1, 0.1)]
    faces = [{"x": x, "y": y, "width": width, "distance_m": 0.5, "name": "W" * 64} for x, y, width in places]
    server.api.actions["picture"] = lambda request: picture(request) | {"faces": faces}
    page.set_viewport_size({"width": 380, "height": 650})
    page.goto(server.url)
    page.wait_for_function("""() => {
        const nodes = document.querySelectorAll("#scene, .label");
        const [scene, ...labels] = Array.from(nodes, (node) => node.getBoundingClientRect());
        const inside = (box) =>
            box.left >= scene.left && box.right <= scene.right && box.top >= scene.top && box.bottom <= scene.bottom;
        return labels.length === 4 && labels.every(inside);
    }""")


def test_an_unnamed_visitor_is_reviewed(house, hall, family, serve, page):
    saved(house.gallery, family)
    page.goto(serve(hall.reset("stranger", house.gallery)).url)
    shows(page, ".label", "unknown")
    hall.show("empty")
    visit = page.locator("#held li", has_text="matched nobody").first
    expect(visit.locator("img")).to_be_visible()
    visit.get_by_role("button", name="Say who").click()
    page.get_by_label("Name of the visitor").fill("Ada")
    shows(page, "#visitor-effect", "go to ada")
    page.keyboard.press("Enter")
    shows(page, "#question-text", "not the face enrolled")
    page.get_by_label("Or another name").fill("dee")
    page.keyboard.press("Enter")
    shows(page, ".notice", "hall: added dee")
    assert stored_names(hall.gallery) == ["ada", "ben", "cy", "dee"]
