import re
import shutil

import pytest

from depthid.cli.main import main
from depthid.identity.gallery.store import read_gallery
from tests.identity.gallery.galleries import names


class Home:
    """A folder of people, and the gallery that it is imported into."""

    def __init__(self, demo, folder, capsys):
        self.demo, self.people, self.path, self.capsys = demo, folder / "people", folder / "home.gallery", capsys

    def put(self, place, who, frames=slice(0, 20, 4)):
        source, target = self.demo / "people" / who, self.people / place
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / "camera.toml", target)
        for frame in sorted(source.glob("*.png"))[frames]:
            shutil.copy(frame, target / f"{who}-{frame.name}")

    def run(self, *words):
        assert main([*map(str, words), "--gallery", str(self.path)]) == 0
        return "".join(self.capsys.readouterr())

    def imported(self, *flags):
        return self.run("gallery", "import", self.people, *flags)

    def refusal(self, *words):
        before = self.path.read_bytes()
        assert main([*map(str, words or ("gallery", "import", self.people)), "--gallery", str(self.path)]) == 1
        assert self.path.read_bytes() == before
        return self.capsys.readouterr().err

    def person(self, name):
        return read_gallery(self.path, None).named(name)


@pytest.fixture
def home(demo, tmp_path, capsys):
    home = Home(demo, tmp_path, capsys)
    home.put("ada", "ada")
    home.put("ben", "ben")
    home.imported()
    return home


def test_it_adds_views_unless_told_to_replace_them(home):
    member = home.person("ada").member
    shutil.rmtree(home.people / "ada")
    home.put("ADA", "ada", slice(1, 20, 4))
    home.imported()
    assert (home.person("ada").member, len(home.person("ada").views)) == (member, 10)
    assert "undo" in home.imported("--replace")
    assert (home.person("ada").member, len(home.person("ada").views)) == (member, 5)


def test_the_same_folder_again_changes_nothing(home):
    revision = read_gallery(home.path, None).revision
    home.imported()
    assert read_gallery(home.path, None).revision == revision


@pytest.mark.parametrize("flags", [(), ("--replace",), ("--prune",)])
def test_another_face_in_a_members_folder_is_refused(home, flags):
    shutil.rmtree(home.people / "ada")
    home.put("ada", "cy")
    assert 'not the face enrolled as "ada"' in home.refusal("gallery", "import", home.people, *flags)


def test_one_face_in_two_folders_needs_force(home):
    home.put("cy", "cy")
    home.put("dee", "cy", slice(1, 20, 4))
    refusal = home.refusal()
    assert 'cy: This is the same face as "dee"' in refusal
    assert 'dee: This is the same face as "cy"' in refusal
    home.imported("--force")
    assert names(read_gallery(home.path, None)) == ["ada", "ben", "cy", "dee"]


def test_a_renamed_member_is_not_enrolled_twice(home):
    home.run("gallery", "rename", "ada", "Ada L.")
    assert 'already enrolled as "Ada L."' in home.refusal()


def test_every_bad_folder_is_reported_and_no_good_one_is_kept(home):
    home.put("cy", "cy")
    home.put("twice", "ben", slice(1, 20, 4))
    home.put("two", "ada")
    home.put("two", "ben")
    home.put("x" * 65, "cy")
    (home.people / "empty").mkdir()
    heading, *lines = home.refusal().splitlines()
    assert "4 of the 7 folders" in heading
    causes = ("holds no depth frames", 'enrolled as "ben"', "more than one person", "cannot be a name")
    assert [cause in line for cause, line in zip(causes, lines, strict=True)] == [True] * 4


@pytest.mark.parametrize(("folder", "clips"), [("ada", 0), ("ada", 1), ("ada", 3), ("Lovelace", 2)])
def test_one_level_too_deep_is_refused_with_the_cause(home, folder, clips):
    for clip in range(clips):
        home.put(f"{folder}/clip{clip}", "ada", slice(clip, 20, 4))
    assert "one person's folder" in home.refusal("gallery", "export", home.people / folder, "--prune")


def test_a_thin_enrolment_says_so_on_each_path(home, demo):
    assert '"ada" is thin: 5 views' in home.imported()
    assert '"cy" is thin: 1 view,' in home.run("enroll", "cy", min((demo / "people/cy").glob("*.png")))
    assert "is thin" not in home.run("enroll", "cy", demo / "people/cy")


def test_never_name_does_not_silence_a_member(home):
    for flags in ((), ("--force",)):
        refusal = home.refusal("enroll", "ADA", home.people / "ada", "--never-name", *flags)
        assert "depthid gallery never-name ada on" in refusal
    assert '"ada" may often go unnamed' in home.run("enroll", "twin", home.people / "ada", "--never-name")
    assert "never-name twin off" in home.run("enroll", "twin", home.people / "ada")


def test_a_wrong_camera_file_enrols_nobody(home):
    home.put("cy", "cy")
    file = home.people / "cy/camera.toml"
    file.write_text(re.sub(r"(f[xy] = )(\S+)", lambda found: f"{found[1]}{0.7 * float(found[2])}", file.read_text()))
    assert "camera file" in home.refusal()
    assert "camera file" in home.refusal("enroll", "cy", home.people / "cy", "--force")
