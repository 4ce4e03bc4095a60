"""Each C stage on the host against its OpenCV or NumPy reference."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import target_sim as ts
from host.workloads.drone import networks, reference, scenes
from host.workloads.drone.figures import Pose
from host.workloads.drone.pipeline import BOX, STATUS, Pipeline, drone_record, network_record, program

WIDTH, HEIGHT = 160, 128
BUILDS = ["best", "paper"]


@pytest.fixture(scope="module")
def scene():
    return scenes.backdrop(np.random.default_rng(0), 400, 300)


def view(scene, right=0, down=0, size=(WIDTH, HEIGHT)):
    """The scene moved by this much."""
    return scene[40 - down :][: size[1], 40 - right :][:, : size[0]].copy()


@pytest.mark.parametrize("build", BUILDS)
def test_shifts_of_20_pixels_are_found_as_opencv_finds_them(scene, build):
    pipeline = Pipeline(WIDTH, HEIGHT, build)
    pipeline.step(view(scene))
    for shift in [(0, 0), (20, 20), (-20, 20), (20, -20), (-20, -20), (1, -2), (-7, 13), (0, 0)]:
        frame = view(scene, *shift)
        assert reference.find_shift(reference.grey(view(scene)), reference.grey(frame)) == shift
        assert pipeline.step(frame).shift == shift


@pytest.mark.parametrize("build", BUILDS)
def test_a_blank_picture_has_no_shift(build):
    pipeline = Pipeline(WIDTH, HEIGHT, build)
    assert {pipeline.step(np.full((HEIGHT, WIDTH, 3), 90, np.uint8)).shift for _ in range(3)} == {(0, 0)}


@pytest.mark.parametrize("contrast", [0, 1])
def test_a_fixed_camera_does_not_follow_the_boldest_thing_in_view(scene, contrast):
    rng = np.random.default_rng(7)
    bold = rng.integers(0, 2, (12, 5, 1), np.uint8).repeat(8, 0).repeat(8, 1) * 200
    pipeline = Pipeline(320, 240)
    for x in range(130, 170):
        frame = view(scene, size=(320, 240)) * np.uint8(contrast)
        frame[70:166, x : x + 40] = bold
        assert pipeline.step(cv2.add(frame, rng.integers(0, 12, frame.shape, np.uint8))).shift == (0, 0)


def test_a_large_object_does_not_throw_the_search_off_a_bare_scene(scene):
    bare = cv2.GaussianBlur(scene, (0, 0), 2)
    bare[:, 130:250] = 170
    pipeline = Pipeline(320, 240)
    pipeline.step(view(bare, size=(320, 240)))
    frame = view(bare, 9, -6, (320, 240))
    frame[:110, 100:230] = np.random.default_rng(8).integers(0, 255, (11, 13, 1)).repeat(10, 0).repeat(10, 1)
    assert pipeline.step(frame).shift == (9, -6)


def test_roll_and_shear_are_measured_to_half_a_pixel(scene):
    rng = np.random.default_rng(1)
    first = view(scene, size=(320, 240))
    pipeline = Pipeline(320, 240)
    pipeline.step(first)
    for _ in range(8):
        warp = scenes.shake(rng, (320, 240), 12, 1)
        pipeline.step(cv2.convertScaleAbs(scenes.warped(first, warp), alpha=rng.uniform(0.9, 1.1)))
        for place in [(0, 0), (1, 1), (-1, 1)]:
            point = np.array([160, 120]) * (1 + np.array(place)) - 0.5
            moved = point - cv2.invertAffineTransform(warp) @ [*point, 1]
            assert pipeline.drone["motion"].reshape(2, 3) @ [1, *place] == pytest.approx(moved, abs=0.5)


def test_the_papers_foreground_equals_numpy(scene):
    rng = np.random.default_rng(2)
    pipeline, vibe = Pipeline(WIDTH, HEIGHT, "paper"), reference.Vibe((HEIGHT, WIDTH))
    for index in range(70):
        shift = tuple(rng.integers(-5, 6, 2).tolist()) if index else (0, 0)
        frame = cv2.add(view(scene, *shift), rng.integers(0, 40, (HEIGHT, WIDTH, 3), np.uint8))
        frame[50:80, 2 * index : 2 * index + 12] = 20
        outcome = pipeline.step(frame)
        assert np.array_equal(outcome.mask, vibe.apply(reference.grey(frame), *outcome.shift))
    assert outcome.mask[55:75, 140:148].all()


@pytest.mark.parametrize(("different", "foreground"), [(9, False), (10, True)])
def test_ten_differing_samples_make_foreground(different, foreground):
    pipeline = Pipeline(WIDTH, HEIGHT, "paper", defines={"SEARCH": 0})
    for level in [121] * different + [119] * (30 - different) + [100]:
        outcome = pipeline.step(np.full((HEIGHT, WIDTH, 3), level, np.uint8))
    assert (outcome.mask == 255 * foreground).all()


@pytest.mark.parametrize(("build", "grid"), [("paper", (8, 6)), ("best", (42, 30))])
def test_proposals_equal_opencvs_clusters(build, grid):
    pipeline = Pipeline(336, 240, build)
    rng = np.random.default_rng(3)
    counts = set()
    for _ in range(25):
        mask = pipeline.drone["mask"]
        mask[:] = 255 * (rng.random(mask.shape) < 0.0005)
        for x, y, across, down in rng.integers(
            (0, 0, 2, 8), (336, 240, 30, 50), (rng.integers(7), 4)
        ).tolist():
            cv2.ellipse(mask, (x, y), (across, down), 20, 0, 360, 255, -1)
        pipeline.call("proposals")
        boxes = [(box.x, box.y, box.width, box.height) for box in pipeline.outcome().boxes]
        assert boxes == reference.propose(mask, *grid)
        counts.add(len(boxes))
    assert counts >= {0, 1, 2}


def test_a_box_inside_a_larger_one_is_suppressed_and_the_rest_enlarged():
    pipeline = Pipeline(320, 240)
    cv2.rectangle(pipeline.drone["mask"], (50, 20, 200, 200), 255, 1)
    pipeline.drone["mask"][100:150, 140:150] = 255
    pipeline.call("proposals")
    assert [(b.x, b.y, b.width, b.height) for b in pipeline.outcome().boxes] == [(30, 0, 240, 240)]


@pytest.mark.parametrize("box", [(30, 10, 64, 128), (-12, -9, 45, 71), (100, 60, 150, 200), (7, 9, 20, 38)])
def test_windows_equal_the_references(scene, box):
    frame = view(scene)
    mask = 255 * (frame[..., 1] > 175).astype(np.uint8)
    drone = drone_record(width=WIDTH, height=HEIGHT, frame=frame, mask=mask)
    person, pose = np.zeros(networks.PERSON_SHAPE, np.uint8), np.zeros(networks.POSE_SHAPE, np.uint8)
    program("best").call("cut_person", drone, *box, person)
    program("best").call("cut_pose", drone, *box, box[0] + 15, pose)
    assert cv2.absdiff(person, reference.person_window(frame, box)).max() <= 2
    assert np.array_equal(pose, reference.pose_window(mask, (*box, box[0] + 15)))


@pytest.mark.parametrize("name", ["person", "pose"])
def test_networks_equal_numpy(scene, name):
    network = getattr(networks.shipped_weights(), name)
    shape = network.mean.shape
    noise = np.random.default_rng(4).integers(0, 2, shape, np.uint8) * np.uint8(255)
    pictures = np.array([scene[: shape[0], : shape[1], : shape[2]], network.mean, noise, noise * 0])
    floats = networks.activations(network, pictures)[-1].reshape(len(pictures), -1)
    integers = networks.integer_scores(network, pictures)
    for build, expected, tolerance in [("paper", floats, 1e-3), ("best", integers, 0)]:
        scores = np.zeros_like(expected)
        for picture, row in zip(pictures, scores, strict=True):
            program(build).call("run_network", network_record(network, build), picture, row)
        assert scores == pytest.approx(expected, abs=tolerance, rel=0)
    assert integers[1] == pytest.approx(floats[1], abs=0.3)


def obey(frames, step=0, pan=0):
    """Each frame lists the poses of the people in it. They move `step` pixels a frame, and the scene `pan`."""
    status, boxes = np.zeros(len(STATUS), np.int32), np.zeros((4, len(BOX)), np.int32)
    boxes[:, BOX.index("height")] = 120
    commands = []
    for index, poses in enumerate(frames):
        status[STATUS.index("boxes")] = len(poses)
        boxes[: len(poses), BOX.index("pose")] = poses
        boxes[:, BOX.index("centre_x")] = 100 + step * index
        motion = np.float32([pan * index, 0, 0, 0, 0, 0])
        drone = drone_record(width=640, height=480, status=status, boxes=boxes, motion=motion)
        program("best").call("choose_command", drone)
        commands.append(Pose(status[STATUS.index("command")]))
    return commands


def test_a_pose_counts_only_from_someone_who_stands_still():
    frames = [[Pose.ENABLE]] * 20
    assert not any(obey(frames, step=3))  # a stroll, at 30 frames a second
    assert Pose.ENABLE in obey(frames, step=1)
    assert Pose.ENABLE in obey(frames, step=9, pan=9)


@given(st.lists(st.tuples(st.sampled_from(Pose), st.integers(1, 7)), max_size=8))
def test_commands_equal_the_reference(script):
    poses = [pose for pose, frames in script for _ in range(frames)]
    assert obey([[pose] for pose in poses]) == list(reference.commands(poses))


def test_nothing_moves_while_disabled():
    script = [Pose.RIGHT] * 9 + [Pose.ENABLE] * 9 + [Pose.LEFT] * 6 + [Pose.DISABLE] * 9 + [Pose.RIGHT] * 9
    commands = [command for command in obey([[pose] for pose in script]) if command]
    assert commands == [Pose.ENABLE, Pose.LEFT, Pose.LEFT, Pose.DISABLE]


@pytest.mark.parametrize("noise", list(Pose)[1:])
def test_one_noisy_frame_commands_nothing(noise):
    blip = [[], [], [noise], [], [], [noise], [Pose.OTHER]]
    assert not any(obey(blip))
    assert not any(obey([[Pose.ENABLE]] * 5 + blip)[5:])


def test_people_who_disagree_cancel_but_anyone_can_disable():
    frames = [[Pose.ENABLE, Pose.OTHER]] * 5 + [[Pose.LEFT, Pose.RIGHT]] * 8 + [[Pose.LEFT, Pose.DISABLE]] * 8
    assert [command for command in obey(frames) if command] == [Pose.ENABLE, Pose.DISABLE]


def test_wrong_frames_are_refused():
    with pytest.raises(ts.Error, match="2000x480 are outside the limits"):
        Pipeline(2000, 480)
    with pytest.raises(ts.Error, match=r"not uint8 \(128, 160, 3\)"):
        Pipeline(WIDTH, HEIGHT).step(np.zeros((HEIGHT, WIDTH), np.uint8))


def test_weights_that_do_not_fit_are_refused():
    weights = networks.shipped_weights()
    with pytest.raises(ValueError, match="does not fit"):
        networks.Weights(networks.Network(weights.person.mean, weights.person.layers[1:]), weights.pose)
    assert networks.WEIGHTS.stat().st_size < 5e6
