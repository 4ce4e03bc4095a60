import json
import shutil

import cv2
import pytest

from host.workloads.faces.images import generated_faces


@pytest.fixture
def folder(tmp_path):
    """Three people with three images each, and a fourth image of each as a larger colour JPEG."""
    faces = generated_faces(people=3, each=4)
    for name, image in zip(faces.names, faces.images, strict=True):
        person, number = name.split("/")
        (tmp_path / "people" / person).mkdir(parents=True, exist_ok=True)
        if number == "4":
            wide = cv2.copyMakeBorder(cv2.resize(image, None, fx=2, fy=2), 0, 0, 40, 40, cv2.BORDER_CONSTANT)
            cv2.imwrite(str(tmp_path / f"{person}.jpg"), cv2.cvtColor(wide, cv2.COLOR_GRAY2BGR))
        else:
            cv2.imwrite(str(tmp_path / "people" / f"{name}.png"), image)
    return tmp_path


@pytest.mark.parametrize(("zipped", "board"), [(False, "host"), (True, "c6201")])
def test_enrol_then_identify(cli, folder, zipped, board):
    source = shutil.make_archive(folder / "all", "zip", folder, "people") if zipped else folder / "people"
    options = ["--model", folder / "model", "--board", board, "--json"]
    assert json.loads(cli("run", "faces", "enrol", source, *options)[1])["people"] == ["s1", "s2", "s3"]
    status, out, _ = cli("run", "faces", "identify", folder / "s3.jpg", folder / "s1.jpg", *options)
    result = json.loads(out)
    assert (status, [match["person"] for match in result["matches"]]) == (0, ["s3", "s1"])
    assert (result["cycles"] is None) == (board == "host")


def test_a_report_does_not_replace_the_model(cli, folder):
    model = folder / "model"
    assert cli("run", "faces", "enrol", folder / "people", "-m", model)[0] == 0
    saved = model.read_bytes()
    status, _, err = cli("run", "faces", "identify", folder / "s1.jpg", "-m", model, "--html", model)
    assert (status, "would destroy an input" in err, model.read_bytes()) == (2, True, saved)


def test_unreadable_images_are_named(cli, folder):
    (folder / "people/s2/cut.png").write_bytes((folder / "people/s2/1.png").read_bytes()[:60])
    (folder / "people/s3/phone.heic").write_bytes(b"not readable")
    enrol = ["run", "faces", "enrol", folder / "people", "-m", folder / "model"]
    status, _, err = cli(*enrol)
    assert (status, "s2/cut.png" in err, "phone.heic" in err, (folder / "model").exists()) == (
        2,
        True,
        True,
        False,
    )
    status, out, _ = cli(*enrol, "--skip-unreadable")
    assert (status, "Enrolled 9 faces" in out, "s2/cut.png" in out) == (0, True, True)
    status, out, err = cli("run", "faces", "identify", folder / "people", "-m", folder / "model")
    assert (status, "Identified 9 images" in out, "s2/cut.png" in err) == (2, True, True)


def test_links_and_files_without_an_ending_are_not_passed_over(cli, folder):
    (folder / "people/s1/1.png").rename(folder / "people/s1/IMG_1")
    (folder / "people/s3").rename(folder / "elsewhere")
    (folder / "people/s3").symlink_to(folder / "elsewhere")
    (folder / "people/s2/lost.png").symlink_to("nowhere")
    (folder / "people/README").write_text("Three people.")
    out = cli(
        "run", "faces", "enrol", folder / "people", "-m", folder / "model", "--skip-unreadable", "--json"
    )[1]
    result = json.loads(out)
    assert (result["faces"], ["lost.png" in problem for problem in result["unreadable"]]) == (9, [True])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("enrol people/s1 -m model", "fewer than two people"),
        ("enrol . -m model", "s1.jpg: this image lies beside"),
        ("enrol nowhere -m model", "no such folder"),
        ("enrol people -m model --sigma 0", "sigma must be from 1 to 100"),
        ("enrol people -m s1.jpg", "s1.jpg: this file is not a model"),
        ("identify s1.jpg -m s2.jpg", "not a target-sim model"),
    ],
)
def test_bad_input_is_refused(cli, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    status, _, err = cli("run", "faces", *arguments.split())
    assert status == 2
    assert message in err
