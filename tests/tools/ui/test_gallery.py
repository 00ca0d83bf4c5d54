"""People, visits and merges on the page."""

import time
from datetime import date, datetime, timedelta

from playwright.sync_api import expect

from depthid.identity.gallery.store import remove_people
from depthid.identity.learning.strength import RecentMatches
from depthid.identity.people import Person
from depthid.service.history.log import VisitLog, stored_visit
from depthid.service.history.store import HistoryStore
from depthid.service.rpc.messages import DescribeHistory, FetchHistory, ListMatches, MatchList
from tests.identity.gallery.galleries import gallery_of, person, saved
from tests.service.history.visits import visit
from tests.tools.ui.steps import check_accessibility, press, shows, stored_names


def board_with(house, device, gallery, visits=(), matches=()):
    house.install_gallery(saved(house.folder / "copy.gallery", gallery), device)
    HistoryStore(file := house.folder / f"{device}.history").add(list(map(stored_visit, visits)))
    log, server = VisitLog(file, 30, time.time), house.bare_board(device).server
    server.handle(DescribeHistory, log.describe)
    server.handle(FetchHistory, log.fetch)
    server.handle(ListMatches, lambda _: MatchList(list(matches)))
    return house.board(device)


def like_ada(family, name):
    return Person(person(name).member, family.named("ada").views)


def test_visits_are_listed_by_day_with_reasons_advice_and_gaps(house, family, serve, page):
    ada, noon = family.named("ada").member, datetime.now().replace(hour=12, minute=0, second=5)
    recent, earlier = ((noon - timedelta(days)).timestamp() for days in (1, 2))
    weak = RecentMatches(ada.id, 10, 0.5, None, date.today().toordinal(), 0)
    hall = board_with(house, "hall", family, [visit(ada, end=earlier + second) for second in range(120)], [weak])
    porch = board_with(house, "porch", family, [visit(closest=ada, end=recent + second) for second in range(3)])
    saved(house.gallery, family)
    page.goto(serve(hall, porch, house.board("shed")).url)

    expect(page.locator("#day option")).to_contain_text(["3 visits", "120 visits"])
    expect(page.locator("#visits .why")).to_have_text(["too far · nearest 1.4 m · most like ada"] * 3)
    shows(page, "#advice", "porch: 3 of 3 unnamed visits came no nearer than 1.4 m")
    shows(page, "#gaps", "shed does not answer")
    for fact in ("Match at hall: weak", "12:02, hall", "Enrol them again", "views: "):
        expect(page.locator("#people li").first).to_contain_text(fact)
    for scheme in ("light", "dark"):
        check_accessibility(page, scheme)
    page.get_by_label("Day").select_option(index=1)
    press(page, "Show earlier visits")
    expect(page.locator("#visits .name")).to_have_text(["ada"] * 120)
    page.set_viewport_size({"width": 340, "height": 650})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_waiting_changes_stay_in_view_and_outlast_the_broker(house, serve, page):
    gallery = gallery_of(*(f"p{number:03}" for number in range(70)))
    saved(house.gallery, gallery)
    page.goto(serve(board_with(house, "hall", gallery)).url)
    shows(page, "#sync", "Nothing to push")
    page.locator("#people li").nth(59).wait_for()
    page.keyboard.press("End")
    press(page, "Rename p069", *"p001", "Enter")
    shows(page, "#rename-dialog .error", "already named")
    expect(page.get_by_label("New name")).to_have_value("p001")
    page.get_by_label("New name").fill("\u200b")
    page.keyboard.press("Enter")
    shows(page, "#rename-dialog .error", "cannot be a name")
    page.get_by_label("New name").fill("zed")
    page.keyboard.press("Enter")
    shows(page, "#changes", "Not yet on hall: renamed p069 to zed.")
    expect(page.locator("#changes")).to_be_in_viewport(ratio=1)

    house.broker.stop()
    shows(page, ".board", "cannot be reached")
    press(page, "Remove p067", "Enter")  # the dialog's first choice is the harmless one
    press(page, "Remove p068", "Shift+Tab", "Enter")
    shows(page, "#changes", "Not yet on hall: removed p068, renamed p069 to zed.")


def test_one_action_merges_another_laptops_push_and_undo_takes_a_removal_back(house, family, serve, page):
    start = family
    theirs = start.renamed(start.named("ada"), "Ada L.").without(start.named("cy")).with_person(like_ada(start, "dee"))
    saved(house.gallery, start.renamed(start.named("ada"), "mum"))
    page.goto(serve(board_with(house, "hall", start), board_with(house, "porch", theirs)).url)
    expect(page.locator(".tag")).to_have_text(["behind", "ahead and behind"])
    press(page, "Merge and push")
    shows(page, "#sync", "Nothing to push")
    for device in ("hall", "porch"):
        assert stored_names(house.board_gallery(device)) == ["ben", "dee", "mum"]
    page.reload()
    shows(page, "#notices .warning", '"mum" was renamed "Ada L." on the other side')

    press(page, "Undo")
    shows(page, "#changes", "Not yet on hall, porch: added cy.")


def test_a_damaged_gallery_is_rebuilt_and_a_loss_of_most_people_is_asked_about(house, family, serve, page):
    start = family.with_person(like_ada(family, "dee"))
    remove_people(saved(house.gallery, start), ["dee"])
    house.gallery.write_bytes(house.gallery.read_bytes()[:40])
    page.goto(serve(board_with(house, "hall", start)).url)
    shows(page, "#problem", "Pull rebuilds it")
    press(page, "Pull")
    expect(page.locator("#people .name")).to_have_text(["ada", "ben", "cy"])
    expect(page.locator("#problem")).to_be_hidden()

    saved(house.board_gallery(), start.without(*start.people[:2]))
    press(page, "Merge and push")
    shows(page, "#question-text", "This would remove 2 of the gallery's 3")
    assert stored_names(house.gallery) == ["ada", "ben", "cy"]
    press(page, "Remove them here")
    shows(page, "#sync", "Nothing to push")
    assert stored_names(house.board_gallery()) == ["cy"]
