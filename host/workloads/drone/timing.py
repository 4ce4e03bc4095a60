"""Board time for the stages of one frame."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from host.workloads.drone.networks import Network
from host.workloads.drone.pipeline import STAGES, Build, Pipeline, network_record, program
from host.workloads.targets import seconds_of

PROBE_ROWS = (1, 3)
PROBE_SHARE = 32


def time_frame(pipeline: Pipeline, board: str, **settings: Any) -> dict[str, float]:
    """Runs the loaded frame on a board, from empty caches, and gives each stage's seconds.

    All of it is simulated but for the paper's template search; see `time_paper_search`.
    """
    machine = program(pipeline.build, board, **pipeline.defines).boot()
    seconds = {}
    for stage in STAGES:
        if (pipeline.build, stage) == ("paper", "stabilisation"):
            seconds[stage] = time_paper_search(pipeline, board)
            pipeline.call(stage)
        else:
            seconds[stage] = seconds_of(pipeline.call(stage, machine, **settings))
    return seconds


def time_paper_search(pipeline: Pipeline, board: str, search: int = 20, side: int | None = None) -> float:
    """Extrapolated from two strips of the template, every row of which does the same work.

    A whole search is some three billion instructions. `side` makes the template a square of that size.
    """
    defines = {"SEARCH": search} | ({"TEMPLATE_WIDTH": side} if side else {})
    few, more = (
        seconds_of(
            program("paper", board, TEMPLATE_HEIGHT=rows, **defines).call("stabilise", _probe(pipeline))
        )
        for rows in PROBE_ROWS
    )
    rows = side or pipeline.drone["height"] - 2 * search
    return float(few + (more - few) * (rows - PROBE_ROWS[0]) / (PROBE_ROWS[1] - PROBE_ROWS[0]))


def _probe(pipeline: Pipeline) -> dict[str, Any]:
    return deepcopy(pipeline.drone | {"background": None})


def time_network(network: Network, build: Build, board: str) -> float:
    """One pass over a blank picture: no branch or address in a pass depends on the data."""
    scores = np.zeros(np.prod(network.layers[-1].output_shape(network.shapes()[-1])), np.float32)
    record = network_record(network, build)
    return seconds_of(program(build, board).call("run_network", record, network.mean, scores))


def extrapolate_float_network(network: Network, board: str) -> float:
    """Simulates each layer with one in `PROBE_SHARE` of its outputs, which all cost the same, and no pooling."""
    seconds = 0.0
    for layer, shape in zip(network.layers, network.shapes(), strict=True):
        kept = max(len(layer.bias) // PROBE_SHARE, 1)
        part = replace(layer, weights=layer.weights[:kept], bias=layer.bias[:kept], pool=False)
        seconds += (
            time_network(Network(np.zeros(shape, np.uint8), [part]), "paper", board) * len(layer.bias) / kept
        )
    return seconds


def faster_rcnn_multiplies() -> int:
    """VGG-16 on a 640x480 frame scaled to 800x600, with 300 regions, as Ren et al. (2015) set it up."""
    total, channels, rows, columns = 0, 3, 600, 800
    for block, (width, layers) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3 + 1)]):
        if block:
            rows, columns = -(-rows // 2), -(-columns // 2)
        for _ in range(layers):  # The last block's extra layer is the proposal network's.
            total, channels = total + rows * columns * 9 * channels * width, width
    return total + 300 * (7 * 7 * 512 * 4096 + 4096 * 4096)
