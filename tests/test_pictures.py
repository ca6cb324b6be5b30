from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import simulate
from spc_hw import SpcError
from spc_hw.data import load_test_scenes
from spc_hw.pictures import read_picture
from spc_hw.resizing import crop_and_resize
from spc_hw.video import VideoWriter

RAMP = np.arange(64, dtype=np.uint8).reshape(8, 8) * 4


def palette_image():
    image = Image.fromarray(255 - RAMP).convert("P")
    image.putpalette([255 - level for level in range(256) for _ in "rgb"])
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(RAMP)),
        ("colour.BMP", Image.fromarray(RAMP).convert("RGB")),
        ("deep.png", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("deep.tif", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("float.tif", Image.fromarray(RAMP / np.float32(255))),
        ("palette.tif", palette_image()),
        ("alpha.png", Image.merge("LA", [Image.new("L", (8, 8), 255), Image.fromarray(RAMP)])),
    ],
)
def test_every_kind_of_picture_reads_the_same(name, image):
    image.save(name)
    np.testing.assert_allclose(read_picture(Path(name)), RAMP / 255, atol=1e-6)


def test_a_phone_picture_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RAMP)).save("turned.png", exif=exif)
    np.testing.assert_allclose(read_picture(Path("turned.png")), RAMP / 255, atol=1e-6)


def test_resizing_agrees_with_torch_and_opencv():
    import cv2
    import torch

    small, large = (np.random.default_rng(0).random(s, np.float32) for s in ((28, 28), (321, 481)))
    bilinear = torch.nn.functional.interpolate(torch.tensor(small)[None, None], 32, mode="bilinear")
    np.testing.assert_allclose(crop_and_resize(small, (32, 32)), bilinear[0, 0], atol=1e-5)
    area = cv2.resize(large[:, 80:401], (64, 64), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(crop_and_resize(large, (64, 64)), area, atol=1e-4)


def brightnesses(walsh, scene, count):
    return [frame.truth.mean() for frame in simulate(walsh, scene, count)]


def test_a_folder_plays_in_natural_order_without_stray_files(walsh):
    Path("film").mkdir()
    for name, grey in (("10.png", 153), ("2.PNG", 102), ("1.png", 51)):
        Image.new("L", (30, 20), grey).save(f"film/{name}")
    for stray in ("Thumbs.db", "._1.png"):
        Path("film", stray).write_text("not a picture")
    assert brightnesses(walsh, "film", 4) == pytest.approx([0.2, 0.4, 0.6, 0.2], abs=1e-5)


def test_a_video_and_a_tiff_stack_play_frame_by_frame(walsh):
    levels = [0.2, 0.4, 0.6]
    video = VideoWriter(Path("film.mp4"), (8, 8), 0.04)
    for level in levels:
        video.write(np.full((8, 8), level))
    video.close()
    pages = [Image.new("F", (8, 8), level) for level in levels]
    pages[0].save("film.tif", save_all=True, append_images=pages[1:])
    for name in ("film.mp4", "film.tif"):
        assert brightnesses(walsh, name, 4) == pytest.approx([*levels, 0.2], abs=0.02)


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (np.full((2, 8, 8), 255.0), r"Scale them to \[0, 1\]"),
        (np.full((8, 8), np.nan), r"Scale them to \[0, 1\]"),
        (np.zeros((20, 20, 3)), "colour"),
        (np.zeros(8), r"\(rows, columns\)"),
    ],
)
def test_a_stack_that_could_be_misread_is_refused(walsh, stack, message):
    np.save("stack.npy", stack)
    with pytest.raises(SpcError, match=message):
        simulate(walsh, "stack.npy", 1)


@pytest.mark.parametrize("name", ["a.png", "a.npy", "a.mp4", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"not what the name says"])
def test_an_unreadable_scene_is_named(walsh, name, content):
    Path(name).write_bytes(content)
    with pytest.raises(SpcError, match=name):
        simulate(walsh, name, 1)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("source", ["folder", "stack.npy"])
def test_a_sensors_own_depth_in_16_bit_files_gives_the_same_scenes(bits, source, walsh, scenes):
    scenes = scenes * np.float32([0.1, 1, 1, 1, 1, 1])[:, None, None]
    stored = np.rint(scenes * (2**bits - 1)).astype(np.uint16)
    np.save("stack.npy", stored)
    Path("folder").mkdir()
    for number, picture in enumerate(stored):
        Image.fromarray(picture).save(f"folder/{number}.tif")
    np.testing.assert_allclose(load_test_scenes(source, (8, 8)), scenes, atol=0.003)
    np.testing.assert_allclose([f.truth for f in simulate(walsh, source, 6)], scenes, atol=0.003)


def test_a_large_jpeg_gives_the_same_scene_when_it_is_unpacked_smaller(scenes):
    upright = Image.Exif()
    upright[0x0112] = 6
    large = Image.fromarray((255 * scenes[0]).astype(np.uint8)).resize((3001, 2203))
    large.convert("RGB").save("a.jpg", exif=upright)
    whole, small = (read_picture(Path("a.jpg"), 0, shape) for shape in (None, (48, 64)))
    assert small.size < whole.size / 50
    np.testing.assert_allclose(*(crop_and_resize(p, (48, 64)) for p in (whole, small)), atol=0.01)
