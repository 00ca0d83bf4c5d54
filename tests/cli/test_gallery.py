import json
import shutil
import subprocess
import sys

import pytest

from depthid.cli.main import main
from depthid.identity.gallery.store import read_gallery
from tests.identity.gallery.galleries import gallery_of, names, person, saved


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "home.gallery", gallery_of("ben", "Zoë").with_person(person("twin", 1, never_name=True)))


def gallery(path, *words):
    return main(["gallery", *map(str, words), "--gallery", str(path)])


def test_list(path, capsys):
    assert gallery(path, "list") == 0
    lines = capsys.readouterr().out.splitlines()
    rows = [" ".join(line.split()).partition(" date unknown")[0] for line in lines[:3]]
    assert rows == ["ben 2 views", "twin 1 view never named", "Zoë 2 views"]
    gallery(path, "list", "--json")
    assert [one["name"] for one in json.loads(capsys.readouterr().out)["people"]] == ["ben", "twin", "Zoë"]


def test_list_as_json_loads_no_numpy(path):
    program = "import sys; from depthid.cli.main import main; sys.exit(main() or 'numpy' in sys.modules)"
    command = [sys.executable, "-c", program, "gallery", "list", "--json", "--gallery", path]
    assert subprocess.run(command).returncode == 0


def test_rename_keeps_the_id_and_remove_takes_several(path):
    before = read_gallery(path, None).named("ben").member.id
    assert gallery(path, "rename", "BEN", "a/b+#") == gallery(path, "remove", "zoë", "twin") == 0
    assert [(one.member.id, one.member.name) for one in read_gallery(path, None).people] == [(before, "a/b+#")]


@pytest.mark.parametrize("words", [("remove", "ben", "nobody"), ("rename", "ben", "zoë"), ("rename", "ben", " ")])
def test_a_mistake_takes_one_line_and_changes_nothing(path, capsys, words):
    before = path.read_bytes()
    assert gallery(path, *words) == 1
    assert (capsys.readouterr().err.count("\n"), path.read_bytes()) == (1, before)


def test_a_missing_gallery_is_not_made_by_a_removal(tmp_path, capsys):
    assert gallery(tmp_path / "no" / "g", "remove", "ada") == 1
    assert "no gallery at" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_export_again_keeps_ids_and_drops_people_only_when_told(demo, tmp_path):
    path, folder = tmp_path / "g", tmp_path / "people"
    shutil.copytree(demo / "people", folder, ignore=shutil.ignore_patterns("cy"))
    assert gallery(path, "export", folder) == 0
    ada = read_gallery(path, None).named("ada").member
    shutil.rmtree(folder / "ben")
    assert gallery(path, "export", folder) == 0
    assert names(read_gallery(path, None)) == ["ada", "ben"]
    assert gallery(path, "export", folder, "--prune") == 0
    assert [one.member for one in read_gallery(path, None).people] == [ada]


def test_a_new_name_is_quoted_so_that_its_own_full_stop_is_clear(path, capsys):
    assert gallery(path, "rename", "ben", "Ben L.") == 0
    assert capsys.readouterr().out == 'Renamed "ben" to "Ben L.".\n'
