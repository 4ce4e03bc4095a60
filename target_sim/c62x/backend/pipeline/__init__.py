"""Software pipelining of innermost loops by modulo scheduling."""

from target_sim.c62x.backend.pipeline.transform import pipeline_loops, rehearse_loop

__all__ = ["pipeline_loops", "rehearse_loop"]
