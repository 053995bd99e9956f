"""Pictures are rendered at known sizes, which are the expected values."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from fitline.errors import DataError, FitlineError
from fitline.pictures import measure_folder

pytest.importorskip("skimage")

renderer = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "render_balls.py"))
render, BACKGROUNDS = renderer["render"], renderer["BACKGROUNDS"]
GREY = BACKGROUNDS["grey"]
# (max - min) / max of the colours that the renderer paints with.
SATURATION = {"golf": 0.02 / 0.97, "tennis": 0.68 / 0.90}


def measured(picture, folder, name="ball.png"):
    picture.save(folder / name)
    table, skipped = measure_folder(folder)
    assert skipped == []
    return table["size"].item(), table["colour"].item()


@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize("softness", [0.005, 0.15], ids=["hard shadow", "soft shadow"])
@pytest.mark.parametrize("ball", SATURATION)
def test_size_and_colour_on_any_background(tmp_path, ball, softness, background):
    size, colour = measured(render(ball, 60, BACKGROUNDS[background], softness=softness), tmp_path)
    assert size == pytest.approx(60, rel=0.03)
    assert colour == pytest.approx(SATURATION[ball], abs=0.03)


@settings(max_examples=15)
@given(ball=st.sampled_from(list(SATURATION)), diameter=st.floats(30, 100), seed=st.integers(0, 10**6))
def test_colour_does_not_depend_on_the_scene(tmp_path_factory, ball, diameter, seed):
    picture = render(ball, diameter, **renderer["random_scene"](np.random.default_rng(seed)))
    _, colour = measured(picture, tmp_path_factory.mktemp("scene"))
    assert colour == pytest.approx(SATURATION[ball], abs=0.05)


def test_nineteen_sizes_in_twenty_are_within_five_percent(tmp_path):
    rng = np.random.default_rng(1)
    diameters = rng.uniform(30, 100, 40)
    sizes = [
        measured(render(ball, diameter, **renderer["random_scene"](rng)), tmp_path)[0]
        for ball, diameter in zip(["golf", "tennis"] * 20, diameters, strict=True)
    ]
    assert np.mean(abs(sizes / diameters - 1) < 0.05) >= 0.95


@pytest.mark.xfail(strict=True, reason="a white ball's shaded rim is lost in a noisy, light background")
def test_a_rim_as_light_as_the_background(tmp_path):
    picture = render("golf", 30, **renderer["random_scene"](np.random.default_rng(228719)))
    assert measured(picture, tmp_path)[0] == pytest.approx(30, rel=0.05)


@pytest.mark.parametrize(
    ("diameter", "scene"),
    [
        pytest.param(140, {}, id="large"),
        pytest.param(50, {"centre": (0.18, 0.13)}, id="in a corner"),
        pytest.param(70, {"centre": (0.5, 0.14)}, id="cut by the frame"),
        pytest.param(60, {"shading": 0.75}, id="darker than the background on one side"),
        pytest.param(60, {"noise": 0.06}, id="noisy"),
        pytest.param(60, {"uneven": 0.6}, id="vignetted"),
        pytest.param(60, {"noise": 0, "shading": 0, "shadow": 0, "uneven": 0}, id="flat"),
    ],
)
def test_white_on_grey(tmp_path, diameter, scene):
    size, _ = measured(render("golf", diameter, GREY, **scene), tmp_path)
    assert size == pytest.approx(diameter, rel=0.03)


def test_colour_is_the_same_in_dim_light(tmp_path):
    dim = render("tennis", 60, GREY).point(lambda value: value // 4)
    assert measured(dim, tmp_path) == pytest.approx((60, SATURATION["tennis"]), rel=0.03)


@pytest.mark.parametrize("fill", ["white", "yellow", "black"])
@pytest.mark.parametrize(("shape", "width", "height"), [("rectangle", 60, 60), ("ellipse", 90, 60)])
def test_other_shapes_are_sized_by_area(tmp_path, shape, width, height, fill):
    picture = Image.new("RGB", (200, 150), (150, 150, 150))
    draw = getattr(ImageDraw.Draw(picture), shape)
    draw((52, 52, 51 + width, 51 + height), fill=(110, 110, 110))
    draw((40, 40, 39 + width, 39 + height), fill=fill)
    area = width * height * (np.pi / 4 if shape == "ellipse" else 1)
    assert measured(picture, tmp_path)[0] == pytest.approx(2 * np.sqrt(area / np.pi), rel=0.03)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "grey.png"),
        ("P", "palette.gif"),
        ("RGBA", "opaque.png"),
        ("RGB", "PHOTO.JPG"),
        ("CMYK", "print.jpeg"),
        ("RGB", "web.webp"),
    ],
)
def test_file_formats(tmp_path, mode, name):
    size, colour = measured(render("golf", 60, GREY).convert(mode), tmp_path, name)
    assert size == pytest.approx(60, rel=0.03)
    assert colour < 0.1


@pytest.mark.parametrize(("gain", "name"), [(257, "full.png"), (16, "twelve bits.tif")])
def test_sixteen_bit_greys(tmp_path, gain, name):
    grey = np.asarray(render("golf", 60, GREY).convert("L"), dtype=np.uint16) * gain
    assert measured(Image.fromarray(grey), tmp_path, name) == pytest.approx((60, 0), rel=0.03)


@pytest.mark.parametrize("fill", [0, 255])
def test_transparent_background(tmp_path, fill):
    picture = Image.new("RGBA", (100, 100), (fill, fill, fill, 0))
    ImageDraw.Draw(picture).ellipse((20, 20, 79, 79), fill=(fill, fill, fill, 255))
    assert measured(picture, tmp_path) == pytest.approx((60, 0), rel=0.03)


@pytest.mark.parametrize("diameter", [15, 150])
def test_large_photos_are_sized_in_their_own_pixels(tmp_path, diameter):
    photo = render("golf", diameter, GREY, shape=(400, 600)).resize((3000, 2000), Image.Resampling.BICUBIC)
    assert measured(photo, tmp_path, "photo.jpg")[0] == pytest.approx(5 * diameter, rel=0.05)


def test_labels_come_from_subfolders_and_other_files_are_ignored(tmp_path):
    names = ["golf/a.png", "golf/monday/b.png", "loose.png"]
    for name in [*names, ".cache/c.png", "golf/._a.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        render("golf", 40, GREY).save(tmp_path / name)
    (tmp_path / "notes.txt").write_text("not a picture")
    table, skipped = measure_folder(str(tmp_path))
    assert table.columns == ["file", "label", "size", "colour"]
    assert table["file"].to_list() == names
    assert table["label"].to_list() == ["golf", "golf", None]
    assert skipped == []


def test_bad_pictures_are_named_and_skipped(tmp_path):
    render("golf", 40, GREY).save(tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:2000])
    (tmp_path / "phone.heic").write_bytes(b"")
    (tmp_path / "text.jpg").write_text("not a picture")
    render("golf", 40, GREY, centre=(3, 3), uneven=0.4, noise=0.04).save(tmp_path / "vacant.png")
    Image.new("RGB", (50, 50)).save(tmp_path / "black.png")
    Image.new("RGB", (1, 1), "red").save(tmp_path / "dot.png")
    table, skipped = measure_folder(tmp_path)
    assert table["file"].to_list() == ["good.png"]
    causes = {message.split("'")[1]: message for message in skipped}
    assert len(skipped) == 6
    assert all("cannot be read" in causes[name] for name in ["cut.png", "phone.heic", "text.jpg"])
    assert all("no object" in causes[name] for name in ["vacant.png", "black.png", "dot.png"])


def test_a_folder_with_nothing_to_measure_is_refused(tmp_path):
    with pytest.raises(DataError, match="Cannot open the folder"):
        measure_folder(tmp_path / "missing")
    with pytest.raises(DataError, match="no pictures"):
        measure_folder(tmp_path)
    (tmp_path / "broken.png").write_bytes(b"")
    with pytest.raises(DataError, match=r"could be measured.*broken\.png"):
        measure_folder(tmp_path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage", None)
    with pytest.raises(FitlineError, match='"images" extra'):
        measure_folder(tmp_path)


def test_the_example_pictures_separate_by_size_and_by_colour(tmp_path):
    renderer["write_pictures"](tmp_path)
    table, _ = measure_folder(tmp_path / "pictures")
    new, _ = measure_folder(tmp_path / "new")
    golf, tennis = table.filter(label="golf"), table.filter(label="tennis")
    assert (len(golf), len(tennis)) == (10, 10)
    for column in ["size", "colour"]:
        assert golf[column].max() < min(tennis[column].min(), new[column].item())
