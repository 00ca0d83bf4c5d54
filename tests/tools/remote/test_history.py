"""`depthid history` and `depthid review`, through a real broker."""

import csv
import io
import json
import time
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from depthid.errors import DepthidError
from depthid.identity.gallery.store import read_gallery
from depthid.service.history.log import VisitLog, stored_visit
from depthid.service.history.store import HistoryStore
from depthid.service.mqtt.payloads import timestamp
from depthid.service.rpc.messages import DescribeHistory, FetchHistory
from depthid_tools.remote.advice import advise
from depthid_tools.remote.cli.history import parse_since
from depthid_tools.remote.cli.visit_formats import as_csv, as_json
from depthid_tools.remote.history import ListedVisit, fetch_history
from depthid_tools.remote.review import held_views, held_visits
from tests.broker import Daemon, until
from tests.identity.gallery.galleries import saved
from tests.service.expect import event, health
from tests.service.history.visits import visit
from tests.tools.remote.household import files_in


def board_with(house, device, visits):
    file = house.folder / f"{device}.history"
    HistoryStore(file).add(list(map(stored_visit, visits)))
    log, server = VisitLog(file, 30, time.time), house.bare_board(device).server
    server.handle(DescribeHistory, log.describe)
    server.handle(FetchHistory, log.fetch)


def listed(person=None, reason=None, nearest_m=0.9, closest=None, outcome="unsure"):
    return ListedVisit("hall", "1", 0, 1, outcome, person, None, reason, nearest_m, None, None, closest, None)


def test_boards_are_merged_in_pages_and_those_that_cannot_answer_are_named(house, family):
    ada, now = family.named("ada").member, time.time()
    board_with(house, "hall", [visit(ada, end=now - 7200 + second) for second in range(0, 5000, 2)])
    board_with(house, "porch", [visit(closest=ada, end=now - 7199 + second) for second in (0, 2, 7000)])
    house.bare_board("old")  # like 0.1.0, it knows no such request
    saved(house.gallery, family)
    house.run("pair", *house.flags("hall"))
    house.run("pair", *house.flags("porch"))

    visits = json.loads(house.run("history", "--json"))
    assert len({each["id"] for each in visits}) == 2503
    assert [(each["device"], each["person"], each["closest"]) for each in visits[:3]] == [
        ("hall", "ada", None), ("porch", None, "ada"), ("hall", "ada", None),
    ]  # fmt: skip
    assert [row["device"] for row in csv.DictReader(io.StringIO(house.run("history", "--csv", "--since", "10m")))] == [
        "porch"
    ]
    house.run("pair", *house.flags("old"))
    table = house.run("history", status=1)
    assert "2503 visits: 2500 named, 0 stranger, 3 unsure." in table
    assert "porch: 3 of 3 unnamed visits came no nearer than 1.4 m: move the sensor" in table
    assert "old: The board's depthid" in table

    history = fetch_history([house.board("shed"), house.board("porch")])
    assert (len(history.visits), [gap[:19] for gap in history.gaps]) == (3, ["shed: It is offline"])


def test_a_visit_is_recorded_reviewed_and_erased_by_the_real_daemon(house, family, demo):
    house.install_gallery(saved(house.gallery, family))
    (settings := house.folder / "hall.toml").write_text("review = true\nhold_s = 0.5")
    words = "--source", demo / "stranger", "--loop", "--gallery", house.board_gallery(), "--key", house.key
    daemon = house.cleanup.enter_context(Daemon(house.broker, *words, "--config", settings, device="hall"))
    health(house.heard, review=True, history_days=30)
    house.run("pair", *house.flags())
    visit_id = until(lambda: held_visits([house.board()])[0].visits)[0].id
    assert visit_id[:8] in house.run("review")
    assert held_views(house.board(), visit_id)
    assert set(files_in(house.board_gallery().parent)) <= {"people.gallery", "hall.history"}

    assert "not the face enrolled" in house.run("review", visit_id[:8], "--was", "ada", status=1)
    assert "Nobody is enrolled" in house.run("review", visit_id, "--was", "dee", status=1)
    assert "enrolled already" in house.run("review", visit_id, "--enrol", "Ada", status=1)
    assert read_gallery(house.gallery, None).revision == family.revision
    assert "Enrolled dee" in house.run("review", visit_id, "--enrol", "dee")
    assert visit_id[:8] not in house.run("review")
    dee = event(house.heard, "identified", "dee").json["person_id"]
    until(lambda: dee in fetch_history([house.board()]).last_seen())
    assert visit_id in house.run("history", "--json")

    house.run("gallery", "rename", "dee", "di")
    house.run("gallery", "remove", "cy")
    house.run("push")  # a removal also writes the batch
    file = house.board_gallery().with_name("hall.history")
    until(lambda: file.exists() and dee.encode() in file.read_bytes())
    house.run("gallery", "remove", "di")
    house.run("push")
    until(lambda: dee.encode() not in file.read_bytes())
    daemon.process.terminate()
    daemon.process.wait()
    assert dee.encode() not in file.read_bytes()
    assert visit_id.encode() in file.read_bytes()


@pytest.mark.parametrize("start", [0.0, 1.8e9 + 0.123, 1.8e9 + 0.9996])
def test_times_read_as_on_the_visit_topic(start):
    (found,) = json.loads(as_json([replace(listed(), start=start, end=start + 1)]))
    assert (found["start"], found["end"]) == (timestamp(start), timestamp(start + 1))
    assert as_json([]) == "[]"


def test_advice_counts_unsure_visits_by_cause_and_ignores_chance():
    visits = [listed(reason="too far", nearest_m=1.38)] * 6 + [listed(reason="no face seen", nearest_m=2.5)]
    visits += [listed(reason="no clear match", closest="ben")] * 3 + [listed(reason="too turned")] * 2
    far, unclear = advise(visits + [listed(outcome="stranger", nearest_m=2)] * 9)
    assert far.startswith("hall: 7 of 12 unnamed visits came no nearer than 1.3 m: move the sensor")
    assert unclear.startswith('hall: 3 of 12 unnamed visits matched nobody clearly, and 3 were most like "ben"')


@pytest.mark.parametrize(
    ("name", "cell"),
    [('Zoë, "Z"', 'Zoë, "Z"'), ("=1+1", "'=1+1"), ("007", "'007"), ("a;=1", "a;'=1"), ("True", "'True")],
)  # fmt: skip
def test_names_stay_text_in_csv(name, cell):
    (row,) = csv.DictReader(io.StringIO(as_csv([listed(name, closest=name)])))
    assert (row["person"], row["closest"]) == (cell, cell)


@pytest.mark.parametrize(
    ("text", "hours"),
    [("today", 12), ("Yesterday", 36), ("90m", 1.5), ("2 days ago", 48), ("1w", 168), ("3600s", 1),
     ("2027-01-02T10:00Z", 2), ("2027-01-02 10:00+01:00", 3)],
)  # fmt: skip
def test_since(text, hours):
    now = datetime(2027, 1, 2, 12, tzinfo=UTC)
    assert parse_since(text, now) == now.timestamp() - 3600 * hours


@pytest.mark.parametrize("text", ["", "7", "01/02/2027", "-1d", "5ms", "2027-13-01", "2027-02-01", "1 month"])
def test_a_doubtful_since_is_refused(text):
    with pytest.raises(DepthidError, match="--since"):
        parse_since(text, datetime(2027, 1, 2, 12, tzinfo=UTC))
