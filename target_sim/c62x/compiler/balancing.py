"""Moves work off the two shifters of a loop, which byte and fixed-point code overloads, to idle units."""

from collections import Counter

from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.estimate import Estimate
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Substitution
from target_sim.c62x.compiler.nodes import Node, Value, parts, walk, within

Option = tuple[str, str, tuple[Value, ...]]
"""The units that an equivalent instruction runs on, its mnemonic and its operands."""


def _options(node: Node, uses: Counter[Value]) -> list[Option]:
    found: list[Option] = []
    match node.op, node.args:
        case "SHL", (value, int(count)):
            found += [("LSD", "ADD", (value, value))] * (count == 1)
            found += [("M", "MPY", (1 << count, value))] * (count < 15 and within(value, -32768, 32767))
        case "FIELD", (value,):
            lowest, width, signed = node.info
            found += [("LS", "MASK", (value, (1 << width) - 1))] * (lowest == 0 and width > 4 and not signed)
            if width == 16 and lowest in (0, 16):
                found.append(
                    ("M", (("MPYSU", "MPY"), ("MPYLSHU", "MPYLH"))[lowest == 16][signed], (1, value))
                )
        case "ADD", terms:
            for base, scaled in (terms, terms[::-1]):
                match parts(scaled, "SHL"):
                    case (index, 1 | 2 as count) if uses[scaled] == 1 and isinstance(base, Node):
                        found.append(("D", "ADDAH" if count == 1 else "ADDAW", (base, index)))
    return found


def relieve_shifters(make: Algebra, loop: Loop, bound: Estimate) -> bool:
    """Returns whether anything changed. Each step must leave the other unit short of the present bound."""
    block, needs = loop.header, Counter(bound.needs)
    users = [*block.pinned(), block.successors[1].end]
    roots = [
        arg for node in users for arg in (node.args[:1] + node.args[2:] if node in block.code else node.args)
    ]
    order = [node for node in walk(roots) if not node.block and loop.varies(node)]
    uses = Counter([*roots, *(arg for node in order for arg in node.args)])
    multiplied = {arg for node in order if node.op in ("MUL", "SMPY", "PRODUCT") for arg in node.args}
    chosen: dict[Node, Option] = {}
    absorbed: set[Value] = set()
    for units in ("D", "LSD", "LS", "M"):
        for node in order:
            for option in (
                _options(node, uses) if node not in chosen and node not in multiplied | absorbed else ()
            ):
                trial = needs + Counter([frozenset(units)])
                trial.subtract([frozenset("S")] + [frozenset("LSD")] * (units == "D"))
                slow = (
                    units == "M"
                    and bound.recurrence_cycles > 1
                    and bound.recurrence_cycles >= bound.resource_cycles
                )
                if option[0] == units and not slow and Estimate.pressure(trial) < Estimate.pressure(needs):
                    chosen[node], needs = option, trial
                    absorbed |= set(node.args) - set(option[2]) if units == "D" else set()
    rebuilt = Substitution(make, {})
    for node in (node for node in order if node in chosen):
        _, mnemonic, args = chosen[node]
        args = rebuilt.all(args)
        make.location = node.location
        made = rebuilt.values[node] = make.exactly(mnemonic, *args)
        assert isinstance(made, Node)
        made.range = node.range
    for node in users if chosen else ():
        node.args = rebuilt.all(node.args)
    return bool(chosen)
