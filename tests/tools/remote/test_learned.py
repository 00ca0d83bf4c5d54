"""What a board has learned, as the laptop's commands see and change it."""

import json
from datetime import date

from msgspec import structs

from depthid.identity.learning.store import read_records, write_records
from tests.identity.gallery.galleries import saved
from tests.identity.learning.visits import daily, learner_of, visit_of


def test_list_forget_and_remove_reach_the_real_daemon(house, family, models, faces):
    learner, _ = learner_of(models, family.people)
    daily(learner, [visit_of(faces[person.member.name], person.member) for person in family.people] * 3)
    house.install_gallery(saved(house.gallery, family))
    file, today = house.board_gallery().with_name("hall.learned"), date.today().toordinal()
    write_records(file, {key: structs.replace(record, last_day=today) for key, record in learner.records.items()})
    (settings := house.folder / "hall.toml").write_text("learn = true")
    daemon = house.daemon("stranger", settings=settings)
    house.run("pair", *house.flags())

    def learned():
        people = json.loads(house.run("gallery", "list", "--json"))["people"]
        return {person["name"]: match["learned_views"] for person in people for match in person["matches"]}

    house.run("gallery", "rename", "cy", "Cy")
    house.run("push")
    assert learned() == {"ada": 4, "ben": 4, "Cy": 4}
    assert "hall: strong (+7)" in house.run("gallery", "list")
    assert "Nobody in the gallery" in house.run("forget-learned", "eve", status=1)
    assert "forgot 4 learned views" in house.run("forget-learned", "ADA")
    house.run("gallery", "remove", "ben")
    house.run("push")
    assert (learned(), set(read_records(file))) == ({"Cy": 4}, {family.named("cy").member.id})

    daemon.process.terminate()
    daemon.process.wait()
    assert "No recent matches from hall" in house.run("gallery", "list")
