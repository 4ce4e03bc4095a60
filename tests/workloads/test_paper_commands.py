"""`target-sim run` for fingertips, gait and leaves, as a user would call it."""

import json
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from host.readers import read_image, write_image
from host.workloads.fingertips.rendered import render_hand, tip_error
from host.workloads.gait.recordings import each_recording
from host.workloads.gait.rendered import render_walk
from host.workloads.gait.walks import find_walks
from host.workloads.inputs import LeftOut
from host.workloads.leaves.experiments import render_leaf
from target_sim.inputs.images import read_pixels

COLOURS = np.array([(0, 0, 0), (0, 176, 0), (255, 0, 0)], np.uint8)


@pytest.fixture
def run(tmp_path, monkeypatch, cli):
    """Gives the JSON of a command that works, or with `fails` the message of one that must not."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        status, out, err = cli("run", *shlex.split(line), "--json")
        assert status == 2 * fails, err
        return err if fails else json.loads(out)

    return run


def write_frames(folder, frames):
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        write_image(folder / f"{index}.png", frame)


def write_video(name, frames, kept=1.0):
    """Motion JPEG, cut off after the share `kept` of its bytes."""
    video = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 25, frames[0].shape[::-1], False)
    for frame in frames:
        video.write(frame)
    video.release()
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(kept * len(whole))])


def save(name, pixels):
    """In OpenCV's channel order, with any depth and alpha."""
    Path(name).write_bytes(cv2.imencode(Path(name).suffix, pixels)[1].tobytes())


def painted(mask, figure, ground):
    return np.where(mask[..., None] > 0, figure, ground).astype(np.uint8)


SHAPES = {
    "ones.png": lambda mask: mask,
    "16-bit ones.png": lambda mask: mask.astype(np.uint16),
    "16-bit.TIF": lambda mask: mask * np.uint16(65535),
    "float.tiff": lambda mask: mask.astype(np.float32),
    "black cut-out é 手.PNG": lambda mask: painted(mask, (0, 0, 0, 255), 0),
    "opaque alpha.png": lambda mask: painted(mask, (0, 0, 0, 255), 255),
    "Latin-1 \udce9.png": lambda mask: 255 * mask,
    "lossy.JPG": lambda mask: painted(mask, 0, (255, 255, 255)),
}


@pytest.mark.parametrize("name", [*SHAPES, "green screen of equal brightness.png"])
def test_a_hand_gives_the_same_tips_however_it_was_saved(run, name):
    mask, truth = render_hand(2)
    save(name, SHAPES[name](mask) if name in SHAPES else painted(mask, (110, 120, 190), (0, 238, 0)))
    (hand,) = run(f"fingertips '{name}' --html page.html")["hands"]
    assert len(hand["tips"]) == 3
    assert tip_error(np.array(hand["tips"]), truth) < 3


def test_fingers_are_counted_in_each_frame_of_a_video_that_is_cut_off(run):
    write_video("signs.AVI", [255 * render_hand(seed)[0] for seed in range(3)] * 4, kept=0.6)
    result = run("fingertips signs.AVI")
    assert [len(hand["tips"]) for hand in result["hands"][:4]] == [1, 2, 3, 1]
    assert "of its 12 frames" in result["skipped"]["signs.AVI/end"]


@pytest.mark.parametrize("name", SHAPES)
def test_silhouettes_are_the_same_however_they_were_saved(run, name):
    masks = render_walk(0, 0, frames=28) // 255
    for index, mask in enumerate(masks):
        save(f"{index} {name}", SHAPES[name](mask))
    (recording,) = each_recording(Path())
    (walk,) = find_walks(recording.read(LeftOut()))
    assert (walk.masks != masks).mean() < 1e-4


@pytest.mark.parametrize("scale", [0.4, 1, 4])
def test_tips_come_back_in_the_images_own_pixels(run, scale):
    mask, truth = render_hand(13, forearm=True)
    write_image("hand.png", cv2.resize(255 - 255 * mask, None, fx=scale, fy=scale))
    (hand,) = run("fingertips hand.png --picture out.png")["hands"]
    assert len(hand["tips"]) == 4
    assert tip_error((np.array(hand["tips"]) + 0.5) / scale - 0.5, truth) < 3
    assert (read_image("out.png") == (230, 30, 30)).all(2).any()


def test_fingertips_options_and_errors(run):
    mask, truth = render_hand(1)
    write_image("hand.png", 255 * mask)
    write_image("empty.png", 0 * mask)
    assert tip_error(np.array(run("fingertips hand.png --published --float")["hands"][0]["tips"]), truth) < 8
    assert run("fingertips hand.png -k 1 --board xu4-a15")["hands"][0]["seconds"] < 0.033
    assert "empty.png: the mask is empty" in run("fingertips hand.png empty.png", fails=True)
    assert "empty.png: the mask is empty" in run("fingertips . --only e*", fails=True)
    folder = run("fingertips .")
    assert (len(folder["hands"]), list(folder["skipped"])) == (1, ["empty.png"])
    assert "already uses this file" in run("fingertips hand.png --picture hand.png", fails=True)


def test_gait_trains_on_folders_and_identifies_a_video(run, tmp_path):
    for person, name in enumerate(["Ada", "Bo", "Cy"]):
        for take in range(2):
            write_frames(tmp_path / "walks" / name / str(take), render_walk(person, take))
    write_frames(tmp_path / "walks/Cy/short", render_walk(2, 0)[:12])
    shutil.make_archive("walks", "zip", ".", "walks")
    trained = run("gait train walks.zip -o people.model")
    assert trained["passes"] == {"Ada": 2, "Bo": 2, "Cy": 2}
    assert list(trained["skipped"]) == ["walks.zip/walks/Cy/short"]
    scene = np.tile(np.linspace(110, 200, 160, dtype=np.uint8), (120, 1))
    frames = [cv2.resize(np.where(mask, np.uint8(40), scene), (640, 480)) for mask in render_walk(1, 5)]
    write_video("new.avi", frames)
    write_video("cut.avi", frames, kept=0.85)
    assert "cut off" in run("gait identify people.model cut.avi")["skipped"]["cut.avi/end"]
    assert [
        each["person"] for each in run("gait identify people.model new.avi --picture p.png")["passes"]
    ] == ["Bo"]
    assert "less than one gait cycle" in run("gait identify people.model walks/Cy/short", fails=True)
    assert "single class" in run("gait train walks --only Ada/* -o one.model", fails=True)
    assert "a gait model, not a leaves model" in run("leaves segment people.model p.png", fails=True)


@pytest.mark.parametrize("options", ["", "--method sparse --swarm --samples 30", "--kernel polynomial"])
def test_leaves_trains_on_a_mask_and_writes_masks(run, options):
    scene = render_leaf(0)
    write_image("leaf.png", scene.image)
    write_image("mask.png", COLOURS[scene.truth])
    write_image("turned.png", scene.image[::-1, ::-1])
    assert len(run(f"leaves train leaf.png --mask mask.png -o leaf.model {options}")["classes"]) == 3
    result = run("leaves segment leaf.model turned.png turned.png --masks out --picture p.png")
    assert [each["mask"] for each in result["images"]] == [
        "out/turned.segmented.png",
        "out/turned-2.segmented.png",
    ]
    assert (read_image("out/turned.segmented.png") == COLOURS[scene.truth[::-1, ::-1]]).all(2).mean() > 0.98


def test_leaves_scribbles_and_errors(run):
    scene = render_leaf(0)
    write_image("leaf.png", scene.image)
    drawn = cv2.line(scene.image.copy(), (5, 8), (500, 8), (0, 0, 255), 4)
    write_image("one.png", drawn)
    write_image("two.png", cv2.line(drawn, (150, 128), (350, 128), (255, 255, 0), 4))
    run("leaves train leaf.png --scribbles two.png -o leaf.model")
    (image,) = run("leaves segment leaf.model leaf.png --published")["images"]
    assert image["shares"]["#ffff00"] == pytest.approx((scene.truth > 0).mean(), abs=0.02)
    assert "one.png: the marks hold a single class" in run(
        "leaves train leaf.png --scribbles one.png -o x", fails=True
    )
    assert "already uses" in run("leaves train leaf.png --scribbles two.png -o leaf.png", fails=True)


def test_leaves_gives_no_made_up_labels(run):
    scene = render_leaf(0)
    write_image("leaf.png", scene.image)
    write_image("mask.png", COLOURS[scene.truth.clip(max=1)])
    write_image("cut-out.png", np.dstack([scene.image, (scene.truth > 0) * np.uint8(255)]))
    write_image("grey.png", scene.image[..., 1])
    run("leaves train leaf.png --mask mask.png -o leaf.model")
    (image,) = run("leaves segment leaf.model cut-out.png --masks . --picture p.png")["images"]
    assert image["shares"]["#00b000"] > 0.99
    assert (read_pixels(image["mask"])[..., 3] == 255 * (scene.truth > 0)).all()
    assert "grey.png: the image is grey" in run("leaves segment leaf.model grey.png", fails=True)
    stiff = "leaves train leaf.png --mask mask.png -o stiff.model --method dense --penalty 1e12"
    assert "singular" in run(stiff, fails=True)
    assert not Path("stiff.model").exists()
