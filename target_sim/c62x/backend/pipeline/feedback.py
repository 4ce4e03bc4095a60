"""Tells the author what limits a loop, by source line, and what to try."""

import re
from collections import Counter
from collections.abc import Iterator

from target_sim.c62x.backend import memory, shapes
from target_sim.c62x.backend.code import LOAD, STORE, Op, Routine
from target_sim.c62x.backend.dependences import ORDER
from target_sim.c62x.backend.ir import Loop, Symbol
from target_sim.c62x.backend.pipeline import search
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.plan import Plan
from target_sim.c62x.backend.pipeline.search import Outcome
from target_sim.c62x.backend.timeline import assign_units, crossing, placements
from target_sim.image import LoopFeedback, Note

OUTER = "it holds another loop"
CALLS = "call"
LEVEL = "pipelining starts at opt=2"
BRANCHES = "it branches"
CONTROL = "it changes the stack or uses a control register"
UNCOUNTED = "its trip count is not known when it starts"
LARGE = "it has too many instructions"
EMPTY = "it does nothing but count"

_WORTH_ADVICE = 1.25
_FIXES = {
    BRANCHES: "Only a loop that is one straight run of conditional instructions can be pipelined. Move early "
    "exits and long arms out of it.",
    UNCOUNTED: "Count the iterations before the loop, and test nothing else at its end.",
    LARGE: "Split it into two loops, or unroll it less.",
}
_MISSES = {
    search.LIFETIMES: (
        "copies of values that live longer than the interval",
        "Use each value soon after it is made.",
    ),
    search.SIDES: ("the split between the two sides", "Unrolling by 2 lets each side take whole iterations."),
    search.SLOTS: ("no shorter schedule was found", ""),
    search.REGISTERS: (
        "registers",
        "Split the loop, unroll it less, or keep fewer constants and sums in it.",
    ),
}
_HELPERS = (
    (r"[sd]f\d?$|[sd]f[sd]i$|c6xabi_((add|sub|mpy|div|neg|cmp|eq|neq|[lg][te]|unord)[fd]|fix|flt|cvt)",
     "software floating point", "Use fixed point: `target-sim compare` shows what that costs in accuracy."),
    (r"div|rem|mod[sd]i", "division", "Multiply by a reciprocal that is worked out before the loop, or shift."),
    (r"[sd]i3$|ll", "64-bit arithmetic", "Use 32-bit or 40-bit integers."),
)  # fmt: skip


def _note(text: str, facts: Loop, op: Op | None = None) -> Note:
    where = op.location if op and op.location else facts.location
    return Note(text, where.file, where.line)


def _line(op: Op) -> str:
    return f" at line {op.location.line}" if op.location else ""


def refused(routine: Routine, facts: Loop, reason: str, op: Op | None) -> LoopFeedback:
    """For a loop that was not scheduled as a loop at all."""
    fix = _FIXES.get(reason, "")
    if reason == CALLS and op:
        target = op.sources[0]
        name = target.name if isinstance(target, Symbol) else "a function pointer"
        reason, fix = f"call to {name}", "Inline the function, or move the call out of the loop."
        if helper := next(
            (each for each in _HELPERS if name.startswith("__") and re.search(each[0], name)), None
        ):
            reason, fix = f"{reason} ({helper[1]})", helper[2]
    elif facts.blocked and reason in (BRANCHES, UNCOUNTED):
        reason, op = facts.blocked, None
    limit = reason + (_line(op) if op else "")
    advice = [_note(f"Not pipelined: {reason}. {fix}", facts, op)] if fix else []
    where = facts.location
    return LoopFeedback(
        file=where.file, line=where.line, unroll=facts.unroll, limit=limit, advice=(*advice, *facts.advice)
    )


def _resources(plan: Plan) -> dict[str, int]:
    slots = {
        **plan.times,
        plan.decrement: plan.fill + plan.decrement_slot,
        plan.branch: plan.fill - plan.branch.shape.latency,
    }
    used = Counter(
        {
            name: 0
            for side in "12"
            for name in (*(f".{unit}{side}" for unit in "LSMD"), f"{side}X", f"T{side}")
        }
    )
    for slot in range(plan.interval):
        issues = [(op, placements(op)[0][0]) for op, time in slots.items() if time % plan.interval == slot]
        for (op, side), unit in zip(issues, assign_units(issues), strict=True):
            used[f".{unit}{side + 1}"] += 1
            if op.address:
                used[f"T{crossing(op, side) + 1}"] += 1
            elif crossing(op, side):
                used[f"{side + 1}X"] += 1
    return dict(used)


def _named(op: Op) -> str:
    verb = "store" if op.kind == STORE else "load"
    return f"{verb}{f' through {op.access.name}' if op.access.name else ''}{_line(op)}"


def _recurrence(routine: Routine, facts: Loop, body: Body, outcome: Outcome) -> tuple[str, Note]:
    ops, cycles = body.ops, outcome.recurrence_bound
    orders = [(ops[edge.first], ops[edge.second]) for edge in outcome.chain if edge.kind == ORDER]
    guesses = [pair for pair in orders if memory.is_guess(*pair, body.places)]
    if guesses or orders:
        first, second = max(guesses or orders, key=lambda pair: pair[1].kind == LOAD)
        limit = (
            f"{'possible ' * bool(guesses)}memory dependence from the {_named(first)} to the {_named(second)}"
        )
        if not guesses:
            fix = "They are volatile." if first.access.volatile else "Keep the value in a variable instead."
        elif body.places[first].root == body.places[second].root:
            fix = "Both use one pointer, whose step changes; take equal steps, or write to another array."
        elif routine.source.linear:
            fix = "If they never reach the same memory, say so with .no_mdep, as restrict does in C."
        else:
            fix = "If the arrays never overlap, declare their pointers restrict."
        text = f"The {_named(second)} has to wait for the {_named(first)}, which takes {cycles} cycles an iteration."
        return limit, _note(f"{text} {fix}", facts, second)
    names = dict.fromkeys(
        edge.reg.name for edge in outcome.chain if edge.reg and edge.reg.name and edge.distance
    )
    chain = [ops[edge.second] for edge in outcome.chain]
    lines = sorted({op.location.line for op in chain if op.location})
    through = f" through {', '.join(names)}" if names else ""
    limit = f"recurrence{through} at line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    text = (
        f"Each iteration waits {cycles} cycles for the one before: {' -> '.join(op.name for op in chain)}. "
        "Shorten that chain, or work on two independent sums or channels at once."
    )
    return limit, _note(text, facts, chain[0])


def _busiest(routine: Routine, facts: Loop, body: Body, bound: int) -> tuple[str, list[Note]]:
    used = dict(zip(shapes.FIELDS, shapes.counts(sum(op.shape.pooled for op in body.ops)), strict=False))
    used.update({name: used[name] + ("S" in name) + (name == "LSD") for name in shapes.FIELDS[:8]})
    name = max(("M", "D", "S", "L", "LS", "LSD"), key=lambda each: -(-used[each] // (2 * len(each))))
    units = ", ".join(f".{unit}" for unit in name)
    limit = f"{used[name]} instruction{'s' * (used[name] > 1)} for the {units} units"
    advice = []
    narrow = [op for op in body.streams if op.shape.size_bytes < 4]
    if name == "D" and narrow and (routine.source.linear or not facts.advice):
        how = (
            "Use LDW and STW"
            if routine.source.linear
            else ("Promise word alignment (_nassert) and an even trip count (MUST_ITERATE), for the compiler")
        )
        advice.append(
            _note(f"Loads and stores set the pace. {how} to move a whole word at a time.", facts, narrow[0])
        )
    elif used[name] % (2 * len(name)) and bound < 4 and facts.unroll == 1:
        advice.append(
            _note("The work does not divide evenly between the sides; unrolled by 2 it would.", facts)
        )
    return limit, advice


def _remarks(routine: Routine, facts: Loop, plan: Plan, guarded: bool) -> Iterator[Note]:
    if plan.stalls:
        yield _note(
            "Two accesses in one cycle may meet in a memory bank and stall. Place their arrays in different "
            "blocks, or 4 bytes out of step; `target-sim place` finds the best.",
            facts,
        )
    for promise in plan.body.promises[:1]:
        text = f"It works in place at a stride that is tested on entry; one below {promise.span_bytes} bytes"
        yield _note(f"{text} runs in a slower copy of the loop.", facts)
    if guarded:
        least = plan.min_trips * facts.unroll
        remedy = f".trip {least}" if routine.source.linear else f"#pragma MUST_ITERATE({least})"
        text = f"A trip count below {least} runs in a slower copy of the loop. If it is never that low, "
        yield _note(f"{text}{remedy} drops the copy and its test.", facts)


def report(routine: Routine, facts: Loop, body: Body, outcome: Outcome, guarded: bool) -> LoopFeedback:
    """`guarded` says that a plain copy runs the short trip counts."""
    plan, bound = outcome.plan, max(outcome.resource_bound, outcome.recurrence_bound)
    if outcome.recurrence_bound > outcome.resource_bound:
        limit, note = _recurrence(routine, facts, body, outcome)
        advice = [note]
    else:
        limit, advice = _busiest(routine, facts, body, bound)
    missed = [miss for interval, miss in outcome.misses.items() if not plan or interval < plan.interval]
    if missed:
        cause, fix = _MISSES[missed[-1]]
        limit = f"{cause}; the bound comes from {limit}"
        if any(op.side is not None for op in body.ops) or any(reg.side is not None for reg in body.written()):
            fix += " The source fixes sides, by .rega, .regb or units; try without them."
        if fix and (not plan or plan.interval >= _WORTH_ADVICE * bound):
            advice.append(_note(f"An interval of {bound} was missed: {cause}. {fix.strip()}", facts))
    elif plan and plan.interval > bound:
        limit = f"bank conflicts at a shorter interval; the bound comes from {limit}"
    return LoopFeedback(
        file=facts.location.file,
        line=facts.location.line,
        interval_cycles=plan.interval if plan else None,
        resource_bound_cycles=outcome.resource_bound,
        recurrence_bound_cycles=outcome.recurrence_bound,
        stages=max(plan.times.values()) // plan.interval + 1 if plan else 1,
        unroll=facts.unroll,
        resources=_resources(plan) if plan else {},
        limit=limit,
        advice=(*advice, *facts.advice, *(_remarks(routine, facts, plan, guarded) if plan else ())),
    )
