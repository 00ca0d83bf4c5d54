import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.linalg import eigh
from scipy.ndimage import center_of_mass, gaussian_filter
from sklearn.decomposition import PCA

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid_tools.study.kfld.eyes import EyeMarks, read_eyes
from depthid_tools.study.kfld.feret import Split
from depthid_tools.study.kfld.portraits import from_image
from depthid_tools.study.kfld.subspaces import fisher, gaussian, linear, principal_components, squared_distances

HEADER = "file,person,eye1_x,eye1_y,eye2_x,eye2_y\n"
CLEAN = HEADER + "a/1.png,Zoë,10.5,20,30,21\nb.png,ben,11,22,33,23\n"


def read(folder, text, encoding="utf-8"):
    (folder / "eyes.csv").write_bytes(text.encode(encoding))
    return [(mark.image, mark.person, mark.eyes) for mark in read_eyes(folder / "eyes.csv", folder)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("10.5", "10,5"),
        CLEAN.replace(",", "\t"),
        "Eyes, by hand\n\n" + CLEAN.replace(",", " , ") + ",,,,,\n# done\n",
        CLEAN.replace("eye1_x", "Eye1 X").replace("a/1", "a\\1").replace("ë", "e\u0308"),
        CLEAN.replace("10.5,20,30,21", "30,21,10.5,20"),
        'note,person,file,eye1_x,eye1_y,eye2_x,eye2_y\n,Ben,b.png,11,22,33,23\n"x, y",Zoë,a/1.png,10.5,20,30,21',
    ],
)
def test_eyes_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [
        (tmp_path / "a/1.png", "zoë", ((10.5, 20), (30, 21))),
        (tmp_path / "b.png", "ben", ((11, 22), (33, 23))),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no column file"),
        (CLEAN.replace("eye2_x", "x"), "has no column eye2_x"),
        (HEADER, "lists no images"),
        (CLEAN.replace("10.5", "10,5"), "line 2 has more cells"),
        (CLEAN.replace("10.5", '"1,050"'), "line 2: eye1_x .* thousands"),
        (CLEAN.replace("10.5", "nan"), "line 2: eye1_x .* not a position"),
        (CLEAN.replace("ben", ""), "line 3: person is empty"),
        (CLEAN.replace("b.png", "a/1.png"), "line 3: 1.png is listed twice"),
        (CLEAN.replace("eye2_y", "eye2_y,person"), "two columns"),
    ],
)
def test_unclear_eyes_are_refused(tmp_path, text, cause):
    with pytest.raises(DepthidError, match=cause):
        read(tmp_path, text)


def test_other_encodings_are_refused(tmp_path):
    with pytest.raises(DepthidError, match="CSV UTF-8"):
        read(tmp_path, CLEAN, "cp1252")


@given(text=st.text('ab1.,;"\n\r\t #\0', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        marks = read(tmp_path_factory.getbasetemp(), HEADER + text)
    except DepthidError:
        return
    assert all(person and left <= right for _, person, (left, right) in marks)


@pytest.mark.parametrize("eyes", [((100, 120), (140, 100)), ((90, 150), (290, 190))])
def test_the_eyes_land_in_their_places(tmp_path, eyes):
    y, x = np.mgrid[:400, :400]
    spots = sum(np.exp(-((x - ex) ** 2 + (y - ey) ** 2) / 50) for ex, ey in eyes)
    Image.fromarray((4000 * spots).astype(np.uint16)).save(tmp_path / "face.png")
    portrait = from_image(EyeMarks(tmp_path / "face.png", "ada", eyes, ""))
    assert portrait.shape == (151, 119)
    np.testing.assert_allclose(center_of_mass(portrait[:, :59]), (50, 29), atol=0.1)
    np.testing.assert_allclose(center_of_mass(portrait[:, 59:]), (50, 30), atol=0.1)


def test_eigenfaces_are_pca_of_the_pixels():
    images, training = np.random.default_rng(0).normal(size=(30, 50)), np.arange(20)
    found = principal_components(linear(squared_distances(images)), training)[:, :5]
    np.testing.assert_allclose(np.abs(found), np.abs(PCA(5).fit(images[training]).transform(images)), atol=1e-8)


def test_kfld_finds_the_direction_of_equation_5_2():
    random = np.random.default_rng(0)
    people, angle = np.arange(60) % 2, random.uniform(0, 7, 60)
    rings = (1 + people + 0.1 * random.normal(size=60))[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    kernel, everyone = gaussian(squared_distances(rings), 1.5), np.arange(60)
    found = fisher(principal_components(kernel, everyone)[:, :10], everyone, people)[:, 0]

    means = np.array([kernel[:, people == person].mean(axis=1) for person in (0, 1)])
    spread = kernel - means[people].T
    alpha = eigh(np.outer(means[0] - means[1], means[0] - means[1]), spread @ spread.T + 1e-3 * np.eye(60))[1][:, -1]
    assert abs(np.corrcoef(found, kernel @ alpha)[0, 1]) > 0.99
    assert abs(np.corrcoef(found, people)[0, 1]) > 0.95


@given(st.lists(st.integers(2, 5), min_size=4, max_size=30), st.integers(0, 1000))
def test_a_split_keeps_training_people_apart(images, seed):
    people = np.repeat(np.arange(len(images)), images)
    split = Split.draw(people, np.random.default_rng(seed))
    assert sorted([*split.training, *split.gallery, *split.probes]) == list(range(len(people)))
    assert not set(people[split.training]) & set(people[split.gallery])
    assert people[split.gallery].tolist() == sorted(set(people[split.probes]))
    assert min(len(set(people[split.training])), len(split.gallery)) >= 2


@pytest.fixture
def photos(tmp_path):
    """Smooth random faces under a strong random light, which misleads eigenfaces but not a discriminant."""
    random, rows = np.random.default_rng(0), []
    for person in range(14):
        face = gaussian_filter(random.normal(size=(60, 50)), 3)
        for shot in range(3):
            light = np.add.outer(*(random.normal() * np.linspace(-1, 1, side) for side in face.shape))
            image = np.clip(128 + 60 * face + 15 * light + random.normal(size=face.shape), 0, 255)
            image[0, :2] = 0, 255
            Image.fromarray(image.astype(np.uint8)).save(tmp_path / f"{person}-{shot}.png")
            rows.append(f"{person}-{shot}.png,{person},15,20,35,20\n")
    (tmp_path / "eyes.csv").write_text(HEADER + "".join(rows))
    return tmp_path


def study(folder):
    return main(["study", "kfld", str(folder), "--out", str(folder / "out"), "--splits", "2", "--jobs", "1"])


def test_the_study_runs_on_grey_images_and_again_from_its_cache(photos):
    assert study(photos) == 0
    first = (photos / "out/results.json").read_text()
    methods = json.loads(first)["methods"]
    assert methods["KFLD"]["rank_1"] > 0.9 > 0.7 > methods["Eigenfaces"]["rank_1"]
    assert methods["KFLD+v"]["by_components"] != methods["KFLD"]["by_components"]
    assert len(methods["KFLD+v"]["cmc"]) == 15
    assert "Cumulative match" in (photos / "out/report.html").read_text()

    cached = {path: path.stat().st_mtime_ns for path in (photos / "out/cache").rglob("output.pkl")}
    assert study(photos) == 0
    assert (photos / "out/results.json").read_text() == first
    assert [path.stat().st_mtime_ns for path in cached] == [*cached.values()] != []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("gone.png,a,15,20,35,20", "line 2: there is no"),
        ("eyes.csv,a,15,20,35,20", "line 2: cannot read"),
        ("0-0.png,a,15,20,350,20", "line 2: no face in 50 x 60 pixels"),
        ("0-0.png,a,15,20,35,20\n0-1.png,a,15,20,35,20", "This study needs 4"),
    ],
)
def test_bad_lists_get_one_line(photos, capsys, rows, cause):
    (photos / "eyes.csv").write_text(HEADER + rows)
    assert study(photos) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
