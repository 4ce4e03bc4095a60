"""Our solver: the outline proposes fingers, and the paper's objectives place and check each tip."""

import cv2
import numpy as np

from host.workloads.fingertips.objectives import (
    GRID,
    STEP,
    Palm,
    depth_map,
    palm_at,
    palm_distance,
    roundness,
    widest_disc,
)

MAX_TIPS = 5
MAX_PROPOSALS = 8
FINGER = 0.7
"""The least length over width that counts as an extended finger."""
BUMP = 0.3
"""The least that is accepted when the caller says how many fingers there are."""
ROUND_ENOUGH = 0.25
WINDOW = 2


def _outline(mask: np.ndarray, palm: Palm) -> np.ndarray:
    contours, _ = cv2.findContours((mask > 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    around = max(contours, key=lambda contour: cv2.pointPolygonTest(contour, (palm.x, palm.y), False))
    return around[:, 0].astype(int)


def _protrusion(outline: np.ndarray, span: int, radius: int) -> np.ndarray:
    """Height over base of the triangle that each point makes with those `span` steps to either side."""
    before, after = np.roll(outline, span, 0), np.roll(outline, -span, 0)
    base, side = after - before, outline - before
    area = base[:, 0] * side[:, 1] - base[:, 1] * side[:, 0]
    # The second term keeps hair-thin spurs from scoring.
    return area / ((base**2).sum(1) + radius**2 // 16)


def _centre(mask: np.ndarray, apex: np.ndarray, base: np.ndarray, radius: int) -> tuple[np.ndarray, float]:
    """The mean of the roundest pixels behind the apex, and their best Z1."""
    axis = (base - apex) / max(np.hypot(*(base - apex)), 1)
    steps = np.arange(1, radius // 2 + 1)
    line = np.floor(apex + axis * steps[:, None] + 0.5).astype(int)
    # Each step back costs Z2; without that a pointed finger's tip would slide to its wider root.
    start = line[(roundness(mask, line, radius) + steps / (5 * radius)).argmin()]
    window = start + np.indices((2 * WINDOW + 1,) * 2).reshape(2, -1).T - WINDOW
    z1 = roundness(mask, window, radius)
    return window[z1 <= 1.25 * z1.min()].mean(0), z1.min()


def _palm_near(depth: np.ndarray, tip: np.ndarray) -> Palm:
    """A forearm can be wider than the palm, but it widens by less than one part in six."""
    rows, columns = np.indices(depth.shape)
    across, down = abs(columns - int(tip[0]) // GRID), abs(rows - int(tip[1]) // GRID)
    cells = np.maximum(across, down) + np.minimum(across, down) * 3 // 8
    return palm_at(
        depth, int(np.where(2 * depth > depth.max(), 6 * depth - STEP * cells, -(1 << 20)).argmax())
    )


def solve(mask: np.ndarray, count: int | None = None) -> tuple[np.ndarray, Palm]:
    """Tips, the clearest finger first, and the palm. There are fewer than `count` if the hand has fewer."""
    depth = depth_map(mask)
    palm = widest_disc(depth)
    radius = palm.radius
    outline = _outline(mask, palm)
    short, long = radius * 5 // 8, radius * 9 // 8
    score = np.maximum(_protrusion(outline, short, radius), _protrusion(outline, long, radius))
    on_frame = ((outline == 0) | (outline + 1 == mask.shape[::-1])).any(1)
    tips: list[np.ndarray] = []
    for _ in range(MAX_PROPOSALS):
        apex = int(score.argmax())
        if len(tips) == (count or MAX_TIPS) or score[apex] < (BUMP if count else FINGER):
            break
        arc = np.arange(apex - long, apex + long + 1) % len(outline)
        score[arc] = 0
        # The frame cuts an arm off with sharp corners.
        if on_frame[arc].sum() > short:
            continue
        base = outline[np.array([apex - short, apex + short]) % len(outline)].sum(0) // 2
        tip, z1 = _centre(mask, outline[apex], base, radius)
        if z1 > ROUND_ENOUGH:
            continue
        if not tips:
            palm = _palm_near(depth, tip)
        if (1 if count else 1.5) * palm.radius < palm_distance(np.floor(tip), palm) < 5 * palm.radius:
            tips.append(tip)
    return np.reshape(tips, (-1, 2)), palm
