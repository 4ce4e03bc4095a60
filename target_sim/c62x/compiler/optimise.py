"""The order of the passes, and which run at each level."""

from target_sim.c62x.compiler.facts import apply_entry_promises
from target_sim.c62x.compiler.flow import tidy
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.loops import check_promises, drop_inner_scopes, optimise_loops
from target_sim.c62x.compiler.narrowing import drop_extensions
from target_sim.c62x.compiler.predication import convert_ifs
from target_sim.c62x.compiler.promotion import promote_slots
from target_sim.c62x.compiler.ranges import narrow_phis


def optimise(graph: Graph, opt: int) -> None:
    tidy(graph)
    promote_slots(graph)
    apply_entry_promises(graph)
    narrow_phis(graph.blocks)
    graph.refresh(simplify=True)
    tidy(graph)
    if opt >= 1:
        check_promises(graph)
        convert_ifs(graph)
        drop_inner_scopes(graph)
        optimise_loops(graph, opt)
        drop_extensions(graph)
