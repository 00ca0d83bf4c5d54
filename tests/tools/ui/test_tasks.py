"""The rules that keep a task and its notices true, and the page's wording."""

from pathlib import Path

import pytest

from depthid.identity.enrolment.errors import NamedMemberError
from depthid.identity.gallery.format import no_gallery
from depthid.identity.gallery.guard import check_push
from depthid_tools.ui.tasks import CancelledError, Notices, Task, Tone
from depthid_tools.ui.wording import for_page
from tests.identity.gallery.galleries import gallery_of, person
from tests.tools.ui.steps import TERMINAL_ADVICE


def test_a_cancel_either_stops_the_save_or_is_told_that_it_came_too_late():
    early, late = (Task("Enrolling", Notices(None), "hall") for _ in range(2))
    assert early.cancel()
    with pytest.raises(CancelledError):
        early.commit()
    late.commit()
    assert (late.cancel(), late.cancelled.is_set(), late.state()["cancellable"]) == (False, False, False)


def test_a_failure_ends_with_its_cause_and_a_warning_only_when_it_is_closed():
    changed = set()
    notices = Notices(lambda device: lambda: device in changed)
    notices.post(Tone.WARNING, "conflict")
    for device in ("hall", "porch"):
        notices.post(Tone.FAILED, device, device)
    changed.add("hall")
    assert [notice["text"] for notice in notices.current()] == ["conflict", "porch"]
    notices.keep_only_warnings()
    (warning,) = notices.current()
    notices.close(warning["id"])
    assert notices.current() == []


def test_a_message_keeps_its_cause_and_loses_its_commands():
    gallery = gallery_of("ada", "ben", "cy")
    messages = [NamedMemberError("Ada L."), no_gallery(Path("home")), "hall: depthid/hall/request/#: It was denied."]
    for held in (gallery.with_person(person("dee")), gallery.without(gallery.named("cy"))):
        with pytest.raises(Exception, match="has not seen") as refusal:
            check_push(held.manifest, gallery.manifest)
        messages.append(refusal.value)
    for message, cause in zip(messages, ('"Ada L."', "no gallery", "denied", "added dee", "removed cy"), strict=True):
        assert TERMINAL_ADVICE.search(str(message))
        assert cause in for_page(message)
        assert not TERMINAL_ADVICE.search(for_page(message))
