import hashlib
import os
import stat
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.identity.gallery.format import FORMAT, HEADER, MAGIC, DamagedError, GalleryReader, read_manifest, write
from depthid.identity.gallery.manifest import check_name
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import edit_gallery, gallery_from, read_gallery, read_roster, remove_people
from depthid.identity.people import MAX_VIEWS, Person
from tests.identity.gallery.galleries import MODELS, gallery_of, names, person, saved

SAMPLE = gallery_of("ada", "李明").with_section("adaptation", b"weights")


def bytes_of(gallery):
    file = BytesIO()
    write(file, gallery.manifest, gallery.blocks())
    return file.getvalue()


def parse(data):
    return gallery_from(GalleryReader(BytesIO(data), "sample"), None)


def with_manifest(manifest):
    """The sample under another manifest, with checksums that hold."""
    return (
        HEADER.pack(MAGIC, FORMAT, len(manifest), hashlib.sha256(manifest).digest())
        + manifest
        + b"".join(SAMPLE.blocks())
    )


def test_everything_comes_back_from_the_file(tmp_path):
    gallery = SAMPLE.with_person(person("twin", never_name=True)).with_section("from a later release", b"\0")
    path = saved(tmp_path / "g", gallery)
    back, roster = read_gallery(path, MODELS), read_roster(path, MODELS)
    assert (back.revision, back.sections) == (gallery.revision, gallery.sections)
    assert roster.members == tuple(person.member for person in gallery.people)
    assert np.array_equal(roster.codes, gallery.roster().codes)
    assert (roster.starts.tolist(), roster.adaptation) == ([0, 2, 4, 6], b"weights")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_roster_knows_whose_enrolment_is_thin(tmp_path):
    full = person("full", MAX_VIEWS)
    full = replace(full, views=tuple(replace(view, yaw=4.0 * turn) for turn, view in enumerate(full.views)))
    roster = read_roster(saved(tmp_path / "g", SAMPLE.with_person(full)), MODELS)
    assert roster.thin == {one.member.id for one in SAMPLE.people}


def test_the_revision_follows_the_content_but_not_its_order_or_codes():
    ada = SAMPLE.named("ada")
    recoded = Person(ada.member, tuple(replace(view, codes=-view.codes) for view in ada.views))
    same = [replace(SAMPLE, people=SAMPLE.people[::-1], models="other"), SAMPLE.with_person(recoded)]
    changed = [SAMPLE.renamed(ada, "eve"), SAMPLE.without(ada), SAMPLE.with_person(replace(ada, views=ada.views[:1]))]
    assert {gallery.revision for gallery in same} == {SAMPLE.revision}
    assert len({gallery.revision for gallery in [SAMPLE, *changed]}) == 4


def test_nothing_of_a_removed_person_stays_and_they_cannot_be_put_back():
    ada = SAMPLE.named("ADA")
    data = bytes_of(SAMPLE.without(ada))
    for remnant in (b"\xa3ada", ada.member.id.encode(), ada.views[0].surface, ada.views[0].codes.tobytes()):
        assert remnant in bytes_of(SAMPLE)
        assert remnant not in data
    with pytest.raises(DepthidError, match="removed"):
        parse(data).with_person(ada)


@pytest.mark.parametrize("name", ["Zoë O'Neil", "李明", "a/b+#", "{{x}}", "a\u200cb"])
def test_any_printable_name_is_kept(name):
    assert names(parse(bytes_of(gallery_of(name)))) == [name]


@pytest.mark.parametrize(
    "name", ["", "  ", "a\nb", "\x1b[2J", "a\u202eb", "\udcff", "x" * 65, "\u200b", "\u200d \u3164"]
)
def test_a_name_that_could_mislead_is_refused(name):
    with pytest.raises(DepthidError, match="cannot be a name"):
        check_name(name)


def test_invisible_characters_make_no_new_name_but_a_stored_one_stays_usable(tmp_path):
    assert check_name("ada\u200b") == "ada"
    path = saved(tmp_path / "old.gallery", Gallery("made-up", (person("\u200b"), person("ada\u200b"))))
    edit_gallery(path, None, lambda gallery: gallery.with_never_name(gallery.named("\u200b"), True))
    assert [member.never_name for member in remove_people(path, ["\u200b"])] == [True]
    assert names(read_gallery(path, None)) == ["ada\u200b"]


def test_one_name_however_it_is_typed_is_one_person():
    with pytest.raises(DepthidError, match="already named"):
        gallery_of("Zoë").with_person(person(" zoe\u0308"))


def test_every_cut_and_every_changed_byte_is_noticed():
    data = bytes_of(gallery_of("ada", views=1).with_section("adaptation", b"weights"))
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :]):
            with pytest.raises(DepthidError):
                GalleryReader(BytesIO(damaged), "sample").verify()
    with pytest.raises(DamagedError, match="after its end"):
        parse(data + b"\0")


@settings(max_examples=300)
@given(st.data())
def test_a_mangled_manifest_with_good_checksums_opens_or_is_refused(data):
    manifest = bytearray(msgspec.msgpack.encode(SAMPLE.manifest, order="deterministic"))
    start = data.draw(st.integers(0, len(manifest) - 1))
    manifest[start : start + data.draw(st.integers(0, 3))] = data.draw(st.binary(max_size=5))
    try:
        gallery = parse(with_manifest(bytes(manifest)))
    except DepthidError:
        return
    assert parse(bytes_of(gallery)).revision == gallery.revision


@pytest.mark.parametrize(
    "manifest",
    [
        b"\x81\xa1x" + b"\x91" * 1_000_000,
        b"\x81\xa6people\xdd\xff\xff\xff\xff",
        b"\x81\xa7removed\xdd\x7f\xff\xff\xff",
        msgspec.msgpack.encode(msgspec.structs.replace(SAMPLE.manifest, people=SAMPLE.manifest.people[:1] * 2)),
        msgspec.msgpack.encode(msgspec.structs.replace(SAMPLE.manifest, code_shape=(1 << 40, 1 << 40))),
        msgspec.msgpack.encode(SAMPLE.manifest).replace(SAMPLE.people[0].member.id.encode(), b"../+/#/../+/#/.."),
    ],
    ids=["nested", "endless people", "endless removals", "twice", "huge codes", "id for a topic"],
)
def test_a_crafted_manifest_is_refused(manifest):
    with pytest.raises(DamagedError):
        parse(with_manifest(manifest))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(DepthidError, match="Upgrade"):
        parse(MAGIC + bytes([FORMAT + 1]) + bytes_of(SAMPLE)[len(MAGIC) + 1 :])


def test_a_foreign_file_is_never_written_over(tmp_path):
    (path := tmp_path / "notes.txt").write_text("shopping")
    with pytest.raises(DepthidError, match="not a depthid gallery"):
        edit_gallery(path, MODELS, lambda gallery: SAMPLE)
    assert path.read_text() == "shopping"


def test_what_could_not_be_read_again_is_not_stored(tmp_path):
    path = saved(tmp_path / "g", SAMPLE)
    with pytest.raises(DepthidError):
        edit_gallery(path, MODELS, lambda gallery: gallery.with_person(person("many", views=300)))
    assert (read_manifest(path).revision, list(tmp_path.iterdir())) == (SAMPLE.revision, [path])


def test_writers_at_once_lose_nothing(tmp_path):
    path = tmp_path / "new folder" / "g"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: edit_gallery(path, MODELS, lambda g: g.with_person(person(name))), "abcdefgh"))
    assert names(read_gallery(path, MODELS)) == list("abcdefgh")


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(saved(tmp_path / "g", SAMPLE))
    edit_gallery(link, None, lambda gallery: gallery.without(gallery.named("ada")))
    assert names(read_gallery(tmp_path / "g", None)) == ["李明"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_file_belongs_to_the_folders_owner(tmp_path):
    os.chown(tmp_path, 4321, 4321)
    assert saved(tmp_path / "g", SAMPLE).stat().st_uid == 4321


def test_a_roster_costs_under_20_kb_a_person_even_while_it_is_read(tmp_path):
    people = (person(f"p{number}", MAX_VIEWS, surface=bytes(4000)) for number in range(200))
    path = saved(tmp_path / "g", Gallery(MODELS.fingerprint).with_people(people))
    tracemalloc.start()
    read_roster(path, MODELS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / 200 < 20_000
