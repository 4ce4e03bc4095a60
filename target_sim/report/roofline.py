"""A cache-aware roofline: instructions a cycle, against instructions for each byte loaded or stored."""

import numpy as np

from target_sim.report.document import Block, Chart, Series
from target_sim.run import Run


def roofline(run: Run) -> list[Block]:
    moved_bytes = sum(buffer.traffic_bytes for buffer in run.memory.buffers)
    roofs = run.board.roofs(run.clock_hz or 1)
    if not moved_bytes or not run.instructions or not run.cycles or not roofs:
        return []
    peak, bandwidths = roofs
    intensity, rate = run.instructions / moved_bytes, run.instructions / run.cycles
    ridges = [peak / bandwidth for bandwidth in bandwidths.values()]
    x = np.sort([min(*ridges, intensity) / 4, *ridges, max(*ridges, intensity) * 3])
    series = [
        Series(
            f"{name}: {bandwidth:.3g} bytes a cycle",
            x.tolist(),
            np.minimum(peak, x * bandwidth).tolist(),
            guide=True,
        )
        for name, bandwidth in bandwidths.items()
    ]
    series.append(Series(run.function, [intensity], [rate]))
    labels = "instructions for each byte loaded or stored", "instructions a cycle"
    summary = (
        f"{rate:.2f} instructions a cycle of a peak of {peak:g}, and {moved_bytes / run.cycles:.2f} bytes a cycle. "
        "A point near a sloping roof is limited by that memory, if the data come from it."
    )
    return [summary, Chart("scatter", series, *labels, log_x=True, log_y=True)]
