"""The paper's claims beside our figures."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np

from host.readers import Video
from host.workloads.claims import Claim, accuracy_claim, time_claim
from host.workloads.drone import accuracy, datasets, figures, networks, scenes, timing
from host.workloads.drone.figures import Pose
from host.workloads.drone.pipeline import LEARNING_FRAMES, STAGES, Build, Pipeline, program
from host.workloads.targets import seconds_of
from target_sim.report.units import format_seconds

BOARD = "xu4-a15"
WIDTH, HEIGHT = 640, 480
PAPER_SECONDS = {"stabilisation": 16.7e-3, "foreground": 23.6e-3, "person": 12.2e-3, "pose": 2.4e-3}
PAPER_TOTAL_SECONDS = 54.9e-3
PAPER_FASTER_RCNN_SECONDS = 19.0
PAPER_PERSON_ACCURACY, PAPER_POSE_ACCURACY = 0.976, 0.997
SETTLING_FRAMES = 2 * LEARNING_FRAMES


def claims(data: Path | None) -> list[Claim]:
    frames, scene = _one_person(data)
    return [
        *_best_times(frames, scene),
        *_crowd(data),
        *_paper_times(frames, scene),
        *_wide_networks(),
        *_person_accuracy(data),
        *_pose_accuracy(data),
        *_foreground(data),
    ]


def _to_size(frame: np.ndarray) -> np.ndarray:
    """The top left 640x480, of a frame that is enlarged first if it is smaller."""
    scale = max(1, WIDTH / frame.shape[1], HEIGHT / frame.shape[0])
    return cv2.resize(frame, None, fx=scale, fy=scale)[:HEIGHT, :WIDTH]


def _vtest(data: Path | None) -> Iterator[np.ndarray]:
    path = data and data / "vtest" / "vtest.avi"
    return map(_to_size, Video(path) if path and path.is_file() else ())


def _one_person(data: Path | None) -> tuple[list[np.ndarray], str]:
    """A video up to its first frame, once settled, whose only box is a person; and what that frame is."""
    sources: dict[str, Iterable[np.ndarray]] = {}
    if clip := datasets.clips(data).get("badminton"):
        sources["the shaking badminton sequence"] = (_to_size(frame) for frame, _ in clip.frames())
    sources["vtest"] = _vtest(data)
    sources["a synthetic video"] = scenes.operator_video([(None, SETTLING_FRAMES), (Pose.ENABLE, 5)])
    for name, source in sources.items():
        pipeline, frames = Pipeline(WIDTH, HEIGHT), []
        for frame in islice(source, 300):
            frames.append(frame)
            people = [box.is_person for box in pipeline.step(frame).boxes]
            if people == [True] and len(frames) > SETTLING_FRAMES:
                return frames, f"frame {len(frames) - 1} of {name}, 640x480 with one person"
    raise AssertionError("the synthetic operator was not found")


def _at_frame(frames: Iterable[np.ndarray], index: int, build: Build = "best", **defines: int) -> Pipeline:
    """With that frame loaded. The paper's search is slow on the host too, so its build only learns first."""
    pipeline = Pipeline(WIDTH, HEIGHT, build, defines=defines)
    for number, frame in enumerate(islice(frames, index + 1)):
        if number == index:
            pipeline.load(frame)
        elif build == "best" or number < LEARNING_FRAMES:
            pipeline.step(frame)
    return pipeline


def _best_times(frames: list[np.ndarray], scene: str) -> Iterator[Claim]:
    pipeline = _at_frame(frames, len(frames) - 1)
    before = deepcopy(pipeline.drone)

    def total(
        id: str, board: str, basis: str, note: str = "", **settings: int
    ) -> tuple[Claim, dict[str, float]]:
        pipeline.drone = deepcopy(before)
        seconds = timing.time_frame(pipeline, board, **settings)
        whole = sum(seconds.values())
        note = f"{1 / whole:.0f} frames a second; the paper's 54.9 ms is 18.2, not 20. {note}".strip()
        return time_claim(id, PAPER_TOTAL_SECONDS, whole, f"{basis}: {scene}", note), seconds

    claim, seconds = total("drone.best.seconds", BOARD, "simulated on one A15 core, all stages")
    yield claim
    notes = {"person": "For one box. A close call runs the network twice.", "pose": "For one box."}
    for stage in STAGES:
        note = notes.get(stage, "")
        basis = f"simulated on one A15 core: {scene}"
        yield time_claim(f"drone.best.{stage}.seconds", PAPER_SECONDS.get(stage), seconds[stage], basis, note)
    note = "A bound: it takes the work to divide perfectly over cores that share L2 and DRAM."
    yield total("drone.best.four_cores.seconds", BOARD, "estimated for four A15 cores", note, cores=4)[0]
    yield total("drone.best.a7.seconds", "xu4-a7", "simulated on one A7 core, all stages")[0]


def _crowd(data: Path | None) -> Iterator[Claim]:
    """Walkers before a fixed camera, through every stage."""
    pipeline, outcomes, boxes = Pipeline(WIDTH, HEIGHT), [], []
    for frame in _vtest(data):
        outcomes.append(replace(pipeline.step(frame), mask=np.empty(0)))
        boxes.append(len(outcomes[-1].boxes))
    if len(outcomes) <= SETTLING_FRAMES:
        return
    index = int(np.argmax(boxes))
    seconds = sum(timing.time_frame(_at_frame(_vtest(data), index), BOARD).values())
    basis = f"simulated on one A15 core: frame {index} of vtest, 640x480 with {boxes[index]} boxes"
    yield time_claim("drone.best.crowd.seconds", PAPER_TOTAL_SECONDS, seconds, basis, "The busiest frame.")

    held = sum(outcome.held != Pose.OTHER for outcome in outcomes)
    posed = sum(box.pose != Pose.OTHER for outcome in outcomes for box in outcome.boxes)
    shift = max(abs(part) for outcome in outcomes for part in outcome.shift)
    basis = f"host, best build: {len(outcomes)} frames of people walking in vtest, through every stage"
    note = f"Boxes taken for a pose: {posed} of {sum(boxes):,}. Largest shift of this fixed camera: {shift} pixels."
    yield Claim("drone.walkers.video.commands", None, held, "count", "not checkable", basis, note)


def _paper_times(frames: list[np.ndarray], scene: str) -> Iterator[Claim]:
    pipeline = _at_frame(frames, len(frames) - 1, "paper")
    seconds = timing.time_frame(pipeline, BOARD)
    boxes = pipeline.outcome().boxes
    # The paper's rule leaves ghosts and its blocks merge them, so its boxes are not our one person.
    # The networks' time does not depend on what is in a box: run each on one.
    pipeline.propose_person(220, 100, 100, 240)
    for stage in ("pose", "person"):
        seconds[stage] = seconds_of(pipeline.call(stage, program("paper", BOARD)))

    on = f"on one A15 core, plain float C: {scene}"
    simulated, from_strips = f"simulated {on}", f"extrapolated from strips of the template {on}"
    millions = networks.shipped_weights().person.multiplies() / 1e6
    notes = {
        "stabilisation": "Grey, 20 pixels each way, a 600x440 template. The paper gives none of these.",
        "foreground": "Grey, with 30 float samples a pixel.",
        "proposals": f"The paper gives no time. Boxes in this frame: {len(boxes)}.",
        "person": f"One box. Widths {networks.OUR_WIDTHS}: {millions:.1f} million multiplies. The paper gives none.",
        "pose": f"One box, 32x32 inputs and {networks.POSE_WIDTHS[0]} hidden units. The paper gives no sizes.",
    }
    whole = sum(seconds.values())
    note = f"One box. Without the template search: {format_seconds(whole - seconds['stabilisation'])}."
    yield time_claim("drone.paper.seconds", PAPER_TOTAL_SECONDS, whole, from_strips, note)
    for stage, note in notes.items():
        basis = from_strips if stage == "stabilisation" else simulated
        yield time_claim(
            f"drone.paper.{stage}.seconds", PAPER_SECONDS.get(stage), seconds[stage], basis, note
        )

    for name, search, side, note in [
        ("search_2", 2, None, "Only 2 pixels each way: too few for a shaking camera."),
        ("template_64", 20, 64, "A 64x64 template, which follows whatever passes through the centre."),
    ]:
        ours = timing.time_paper_search(pipeline, BOARD, search, side)
        id = f"drone.paper.stabilisation.{name}.seconds"
        yield time_claim(id, PAPER_SECONDS["stabilisation"], ours, from_strips, note)
    colour = _at_frame(frames, len(frames) - 1, "paper", CHANNELS=3, SEARCH=0)
    ours = seconds_of(colour.call("foreground", program("paper", BOARD, CHANNELS=3)))
    note = "With three channels a sample."
    yield time_claim("drone.paper.foreground.rgb.seconds", PAPER_SECONDS["foreground"], ours, simulated, note)


def _wide_networks() -> Iterator[Claim]:
    network = networks.blank_alexnet(networks.STANDARD_WIDTHS)
    best, plain = (
        timing.time_network(network, "best", BOARD),
        timing.extrapolate_float_network(network, BOARD),
    )
    note = f"AlexNet's standard widths {networks.STANDARD_WIDTHS}: {network.multiplies() / 1e6:.0f} million multiplies."
    for build, seconds, basis in [
        ("paper", plain, f"extrapolated from 1/{timing.PROBE_SHARE} of each layer's outputs"),
        ("best", best, "simulated"),
    ]:
        id = f"drone.{build}.person.standard_widths.seconds"
        yield time_claim(
            id, PAPER_SECONDS["person"], seconds, f"{basis} on one A15 core: untrained weights", note
        )
    multiplies = timing.faster_rcnn_multiplies()
    ratio = multiplies / network.multiplies()
    yield time_claim(
        "drone.faster_rcnn.seconds",
        PAPER_FASTER_RCNN_SECONDS,
        best * ratio,
        f"estimated: {multiplies / 1e9:.0f} billion multiplies (VGG-16, 800x600, 300 regions) at the "
        f"{network.multiplies() / best / 1e9:.1f} billion a second of our 8-bit AlexNet on one A15 core",
        f"At the rate of our plain float C: {plain * ratio:.0f} s. The paper names neither backbone nor library.",
    )


def _needs(id: str, paper: float | None, name: str) -> Claim:
    return accuracy_claim(
        id, paper, None, "host: no data", f"Give --data with {name}: {datasets.SOURCES[name]}."
    )


def _person_accuracy(data: Path | None) -> Iterator[Claim]:
    windows, labels, _ = datasets.person_windows(data, "test")
    if not len(labels):
        yield _needs("drone.person.accuracy", PAPER_PERSON_ACCURACY, "inria_person")
        return
    builds: dict[str, Build] = {"drone.person.accuracy": "best", "drone.paper.person.accuracy": "paper"}
    for id, build in builds.items():
        wrong = accuracy.find_people(windows, build) != labels
        basis = f"host, {build} build: {len(labels):,} INRIA test windows (not the official split)"
        note = f"Missed {wrong[labels == 1].sum()} of {labels.sum()} people; {wrong[labels == 0].sum()} false alarms."
        yield accuracy_claim(id, PAPER_PERSON_ACCURACY, 1 - float(wrong.mean()), basis, note)


def _pose_accuracy(data: Path | None) -> Iterator[Claim]:
    masks, labels = figures.pose_set("test")
    ours = float(np.mean(accuracy.find_poses(masks) == labels))
    basis = f"host, best build: {len(labels):,} synthetic figures with unseen bodies"
    note = "Our own four poses, rendered: the paper's pictures and data are lost."
    yield accuracy_claim("drone.pose.accuracy", PAPER_POSE_ACCURACY, ours, basis, note)

    masks, labels = accuracy.real_poses(data)
    if not masks:
        yield _needs("drone.pose.real.accuracy", PAPER_POSE_ACCURACY, "weizmann")
        return
    found = accuracy.find_poses(masks)
    basis = f"host, best build: {len(labels)} real Weizmann silhouettes, rule-labelled by their geometry"
    note = (
        f"Taken for another command: {np.sum((found != labels) & (found != Pose.OTHER))}. Never trained on."
    )
    yield accuracy_claim(
        "drone.pose.real.accuracy", PAPER_POSE_ACCURACY, float(np.mean(found == labels)), basis, note
    )

    others = datasets.silhouettes(data, "weizmann", accuracy.NOT_WAVING)
    seen = accuracy.watch_bystanders(chain(others, datasets.silhouettes(data, "kth_gait")))
    basis = f"host, best build: {seen.sequences} sequences of people who walk, run, jump or bend (Weizmann and KTH)"
    note = f"Single frames taken for a pose: {seen.posed_frames} of {seen.frames:,}."
    yield Claim("drone.walkers.commands", None, seen.commands, "count", "not checkable", basis, note)


_RULES = {
    "best": "our best build",
    "paper": "the paper's rule",
    "paper_stabilised": "the paper's rule after its stabilisation",
    "mog2": "OpenCV's MOG2 with a 5x5 median",
    "mog2_stabilised": "OpenCV's MOG2 with a 5x5 median, after the paper's stabilisation",
}


def _foreground(data: Path | None) -> Iterator[Claim]:
    clips = datasets.clips(data)
    if "badminton" not in clips:
        yield _needs("drone.foreground.f_measure", None, "cdnet2014")
    for name, clip in clips.items():
        scores = accuracy.score_foreground(clip.frames())
        prefix = "drone.foreground" if name == "badminton" else f"drone.foreground.{name}"
        for rule, value in scores.f_measures.items():
            id = f"{prefix}.f_measure" if rule == "best" else f"{prefix}.{rule}.f_measure"
            claim = accuracy_claim(
                id, None, value, f"host, {_RULES[rule]}: {scores.scored_frames} frames of {name}"
            )
            shift = scores.largest_shifts.get(rule.removesuffix("_stabilised")) if rule != "paper" else None
            yield claim if shift is None else replace(claim, note=f"Largest shift: {shift} pixels.")
