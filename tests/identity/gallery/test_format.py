"""A gallery of each released format, which every later release must open whole. Never make these files again.

gallery-1 holds simulated people, under models that no release has, and frames of ada that she was not enrolled from.
"""

import shutil
from pathlib import Path

from depthid.identity.gallery.store import edit_gallery, read_gallery, read_roster
from depthid.identity.people import Member
from depthid.identity.pipeline import Recogniser
from depthid.sensors.sources import open_clips

FOLDER = Path(__file__).with_name("gallery-1")
ADA = Member("dc290dd59a1f131b", "ada")


def test_format_1_opens_whole_and_stays_whole_when_stored_again(models, tmp_path):
    path = Path(shutil.copy(FOLDER / "people.gallery", tmp_path))
    edit_gallery(path, models, lambda gallery: gallery)
    gallery = read_gallery(path, None)
    assert [(person.member, len(person.views)) for person in gallery.people] == [
        (ADA, 8),
        (Member("205aa317025bdbc0", "李明"), 3),
        (Member("7962864aec2151d3", "twin", never_name=True), 1),
    ]
    assert (gallery.removed, gallery.sections) == ({"67c8d048d9056882"}, {"adaptation": b"for the first models"})
    assert (gallery.revision, gallery.models) == ("dda554bbc279a87e", models.fingerprint)
    assert gallery.roster().adaptation is None


def test_format_1_recognises_with_todays_models(models, caplog):
    pipeline = Recogniser(models, read_roster(FOLDER / "people.gallery", models))
    sightings = [sighting for frame in open_clips(FOLDER / "ada")[0].frames() for sighting in pipeline.observe(frame)]
    assert {sighting.person for sighting in sightings} == {None, ADA}
    assert "set aside" in caplog.text
