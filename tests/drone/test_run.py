"""`target-sim run drone`."""

import csv
import json
import os
import zipfile

import cv2
import numpy as np
import pytest

from host.readers import Video, read_image, write_image
from host.workloads.drone import scenes
from host.workloads.drone.figures import Pose

SCRIPT = [(None, 31), (Pose.RIGHT, 6), (Pose.ENABLE, 6), (Pose.RIGHT, 6), (Pose.LEFT, 6), (Pose.DISABLE, 6)]


def save(path, frames):
    frames = list(frames)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


@pytest.fixture
def run(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        actual, out, err = cli("run", "drone", "--board", "host", *arguments)
        assert actual == status, err
        return err if status else out

    return run


@pytest.fixture(scope="module")
def frames():
    return list(scenes.operator_video([*SCRIPT, (Pose.LEFT, 6)], (300, 226)))


def test_an_operator_flies_the_drone(run, frames, tmp_path):
    report = json.loads(
        run(save("a.avi", frames), "--board", "xu4-a15", "--samples", 2, "--masks", "m", "--json")
    )
    assert [
        (event["command"], event["first_frame"], event["last_frame"]) for event in report["commands"]
    ] == [
        ("enable", 41, 41),
        ("fly right", 47, 48),
        ("fly left", 53, 54),
        ("disable", 59, 59),
    ]
    assert [sample["frame"] for sample in report["samples"]] == [30, 66]
    rows = list(csv.DictReader((tmp_path / "a.drone.csv").read_text().splitlines()))
    assert [rows[index]["state"] for index in (0, 35, 45, 66)] == [
        "learning",
        "disabled",
        "enabled",
        "disabled",
    ]
    assert float(rows[66]["person_ms"]) == pytest.approx(
        report["samples"][1]["seconds"]["person"] * 1e3, abs=1e-4
    )
    assert [frame.shape for frame in Video("a.drone.mp4")] == [frames[0].shape] * len(frames)
    assert read_image("m/mask000040.png", grey=True)[130, 150] == 255


def test_the_papers_build_flies_it_too(run):
    frames = scenes.operator_video([(None, 30), (Pose.ENABLE, 5), (Pose.LEFT, 5)], (192, 160), shift_px=0)
    assert "fly left" in run(save("a.avi", frames), "--build", "paper", "-o", "b.avi")


@pytest.mark.parametrize(("size", "working"), [((1100, 200), "616x112"), ((64, 48), "149x112")])
def test_other_sizes_are_resized(run, frames, size, working):
    assert working in run(save("a.avi", (cv2.resize(frame, size) for frame in frames[:32])))
    assert next(iter(Video("a.drone.mp4"))).shape[1::-1] == size


def test_a_cut_off_video_is_used_as_far_as_it_goes(run, frames, tmp_path):
    whole = save(tmp_path / "a.avi", frames).read_bytes()
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) * 2 // 3])
    assert "cut off" in run("a.avi")
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) // 4])
    assert "of the 67 that it should have" in run("a.avi", status=2)


@pytest.mark.parametrize("name", ["my clip %03d 飞", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_odd_names(run, frames, tmp_path, name):
    (tmp_path / name).mkdir()
    source = save(tmp_path / "a.avi", frames[:31]).rename(tmp_path / name / f"{name}.avi")
    run(source, "-o", source.with_suffix(".mp4"))
    assert len(list(Video(source.with_suffix(".mp4")))) == 31


def test_frames_in_a_zip(run, frames):
    with zipfile.ZipFile("a.zip", "w") as archive:
        for index, frame in enumerate(frames[:43]):
            archive.writestr(f"clip/input/{index}.bmp", cv2.imencode(".bmp", frame[..., ::-1])[1].tobytes())
        archive.writestr("clip/groundtruth/1.png", b"")
    assert json.loads(run("a.zip", "--json"))["commands"][0]["first_frame"] == 41


def test_bad_input_is_named_and_nothing_is_lost(run, frames, tmp_path):
    (tmp_path / "f").mkdir()
    for index in range(32):
        write_image(f"f/{index}.png", np.zeros((120, 160 + (index == 31), 3), np.uint8))
    (tmp_path / "f.drone.csv").write_text("earlier")
    (tmp_path / "text.avi").write_text("hello")
    save("short.avi", frames[:12])
    before = sorted(tmp_path.iterdir())
    for arguments, message in [
        (["f"], "frame 31 is 161x120, but the first is 160x120"),
        (["short.avi"], "only 12 frames were read, and the first 30 learn"),
        (["text.avi"], "not a video"),
        (["missing.avi"], "no such file"),
        (["short.avi", "--log", "short.drone.mp4"], "three different files"),
        (["short.avi", "-o", "short.avi"], "would destroy an input"),
        (["short.avi", "--html", "short.avi"], "would destroy an input"),
        (["f", "-o", "x.gif"], "known video format"),
        (["f", "-o", "nowhere/x.avi"], "does not exist"),
        (["f", "--board", "c6201"], "runs on the XU4"),
        (["f", "--weights", "text.avi"], "not a target-sim model"),
    ]:
        assert message in run(*arguments, status=2)
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "f.drone.csv").read_text() == "earlier"
