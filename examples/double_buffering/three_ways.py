"""Filters a 640x480 frame on both DSPs: straight from SDRAM, with blocking copies, and double buffered.

python examples/double_buffering/three_ways.py [IMAGE]
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import target_sim as ts
from host.readers import read_image

SOURCE = Path(__file__).with_name("smooth.c")
WAYS = ("smooth_direct", "smooth_blocking", "smooth_double_buffered")
PLACES = {"c6201": {"ping": "idram0", "pong": "idram1"}, "c6211": {}}


def load_frame(path: str | None = None) -> np.ndarray:
    """The user's image, or else a photograph that comes with scikit-learn."""
    if path:
        image = read_image(path, grey=True)
    else:
        from sklearn.datasets import load_sample_image

        image = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY)
    return cv2.resize(image, (640, 480), interpolation=cv2.INTER_AREA)


def expected(frame: np.ndarray) -> np.ndarray:
    result = cv2.GaussianBlur(frame, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    result[[0, -1]] = 0
    return result


def filter_frame(program: ts.Program, way: str, frame: np.ndarray) -> tuple[ts.Run, np.ndarray]:
    result = np.zeros_like(frame)
    return program.call(way, frame, result, len(frame), place=PLACES[program.board.name]), result


def main() -> None:
    frame = load_frame(*sys.argv[1:2])
    print(f"{'board':6} {'way':23} {'cycles':>11} {'ms':>7} {'work':>10} {'transfers':>10}  equals OpenCV")
    for board in ("c6201", "c6211"):
        program = ts.build(SOURCE, board)
        for way in WAYS:
            run, result = filter_frame(program, way, frame)
            work = next(
                each.cycles - sum(each.stalls.values())
                for each in run.functions
                if each.name == "smooth_rows"
            )
            busy = run.details.get("transfers", {}).get("busy_cycles", 0)
            same = np.array_equal(result, expected(frame))
            print(
                f"{board:6} {way:23} {run.cycles:11,} {run.seconds * 1e3:7.2f} {work:10,} {busy:10,}  {same}"
            )


if __name__ == "__main__":
    main()
