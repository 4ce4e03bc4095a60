"""The paper's stages in OpenCV and NumPy, which the C is tested against. The networks' are in networks.py."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import cv2
import numpy as np

from host.workloads.drone.figures import Pose

Rectangle = tuple[int, int, int, int]
"""Left, top, width and height."""

SEARCH = 20
SAMPLES = 30
HOLD_FRAMES = 5
"""At up to 30 frames a second. A faster camera gets more, so that a pose still takes a sixth of a second."""


def grey(frame: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(frame.astype(np.float32), 2, 0)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def find_shift(reference: np.ndarray, picture: np.ndarray) -> tuple[int, int]:
    """How far right and down the centre of a grey reference has moved."""
    errors = cv2.matchTemplate(picture, reference[SEARCH:-SEARCH, SEARCH:-SEARCH], cv2.TM_SQDIFF)
    errors[SEARCH, SEARCH] *= 0.9
    x, y = cv2.minMaxLoc(errors)[2]
    return x - SEARCH, y - SEARCH


def shifted(picture: np.ndarray, right: int, down: int, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    move = np.array([[1, 0, right], [0, 1, down]], float)
    return cv2.warpAffine(picture, move, picture.shape[1::-1], flags=cv2.INTER_NEAREST, borderMode=border)


class Vibe:
    """The paper's rule on grey pictures."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.samples = np.zeros((SAMPLES, *shape), np.float32)
        self.replaced = np.zeros(shape, int)
        self.frames = 0

    def apply(self, picture: np.ndarray, right: int = 0, down: int = 0) -> np.ndarray:
        """The mask of a picture whose scene has moved by this much."""
        in_view = shifted(np.ones(picture.shape, np.uint8), -right, -down) > 0
        picture = shifted(picture, -right, -down, cv2.BORDER_REPLICATE)
        self.frames += 1
        learning = self.frames <= SAMPLES
        different = np.zeros(picture.shape, np.uint8)
        for sample in self.samples:
            different += cv2.absdiff(sample, picture) > 20
        background = learning | (in_view & (different < 10))
        self.samples[(self.replaced[background] % SAMPLES, *np.nonzero(background))] = picture[background]
        self.replaced += background
        return shifted((in_view & ~background) * np.uint8(255), right, down)


def enlarged(box: Iterable[int]) -> Rectangle:
    x, y, width, height = box
    wider, taller = (width + 5) // 10, (height + 5) // 10
    return x - wider, y - taller, width + 2 * wider, height + 2 * taller


def propose(mask: np.ndarray, columns: int = 8, rows: int = 6) -> list[Rectangle]:
    """Boxes round the clusters of active blocks, largest first. Blocks begin at multiples of 8 pixels."""
    edges = [np.arange(n) * (side // 8) // n * 8 for n, side in zip((rows, columns), mask.shape, strict=True)]
    sizes = [np.diff(starts, append=side) for starts, side in zip(edges, mask.shape, strict=True)]
    pixels = np.add.reduceat(np.add.reduceat((mask > 0).astype(int), edges[0], 0), edges[1], 1)
    count, clusters = cv2.connectedComponents((pixels / np.outer(*sizes) > 1 / 64).astype(np.uint8))
    labels = clusters.repeat(sizes[0], 0).repeat(sizes[1], 1) * (mask > 0)
    kept: list[Rectangle] = []
    for label in sorted(range(1, count), key=lambda label: -np.count_nonzero(labels == label)):
        x, y, width, height = cv2.boundingRect((labels == label).astype(np.uint8))
        if height >= 32 and not any(_mostly_overlap((x, y, width, height), other) for other in kept):
            kept.append((x, y, width, height))
    return [enlarged(box) for box in kept]


def _mostly_overlap(a: Rectangle, b: Rectangle) -> bool:
    sides = [max(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1)]
    return sides[0] * sides[1] > min(a[2] * a[3], b[2] * b[3]) / 2


def person_window(frame: np.ndarray, box: Rectangle) -> np.ndarray:
    x, y, width, height = box
    across, down = width / 64, height / 128
    source = np.array([[across, 0, x + across / 2 - 0.5], [0, down, y + down / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, source, (64, 128), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def locate_figure(mask: np.ndarray) -> tuple[int, ...]:
    """The enlarged box round all of the foreground, then the column of its centre of mass."""
    moments = cv2.moments(mask)
    return *enlarged(cv2.boundingRect(mask)), int(moments["m10"] / max(moments["m00"], 1) + 0.5)


def pose_window(mask: np.ndarray, figure: Iterable[int]) -> np.ndarray:
    """A square as tall as the figure's box, as 32x32 cells: each 15 times how many of its 16 points are set."""
    x, y, width, height, centre_x = figure
    places, valid = [], []
    for first, start, length, limit in (
        (y, y, height, mask.shape[0]),
        (centre_x - height // 2, x, width, mask.shape[1]),
    ):
        points = first + (2 * np.arange(128) + 1) * height // 256
        valid.append((points >= max(start, 0)) & (points < min(start + length, limit)))
        places.append(points.clip(0, limit - 1))
    samples = (mask[np.ix_(*places)] > 0) & np.outer(*valid)
    return (15 * samples.reshape(32, 4, 32, 4).sum((1, 3))).astype(np.uint8)[..., None]


def commands(poses: Iterable[Pose], enabled: bool = False) -> Iterator[Pose]:
    """One operator's poses, frame by frame, as commands."""
    for pose, run in groupby(poses):
        for held, _ in enumerate(run, 1):
            wanted = pose != Pose.ENABLE if enabled else pose == Pose.ENABLE
            obeyed = pose if wanted and held >= HOLD_FRAMES else Pose.OTHER
            enabled = obeyed == Pose.ENABLE or (enabled and obeyed != Pose.DISABLE)
            yield obeyed
