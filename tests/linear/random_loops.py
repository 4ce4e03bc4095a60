"""Seeded random linear assembly, each statement with a Python function that does what the manual says."""

from random import Random

import numpy as np

MEMORY_BYTES = 16384
M32, M40 = (1 << 32) - 1, (1 << 40) - 1


def signed(value, bits=32):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def clamp(value):
    return max(-(1 << 31), min(value, (1 << 31) - 1))


BINARY = {
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a - b,
    "AND": lambda a, b: a & b,
    "OR": lambda a, b: a | b,
    "XOR": lambda a, b: a ^ b,
    "SADD": lambda a, b: clamp(signed(a) + signed(b)),
    "SSUB": lambda a, b: clamp(signed(a) - signed(b)),
    "ADDAH": lambda a, b: a + 2 * b,
    "SUB2": lambda a, b: (a >> 16) - (b >> 16) << 16 | (a - b) & 0xFFFF,
    "MPY": lambda a, b: signed(a, 16) * signed(b, 16),
    "MPYH": lambda a, b: signed(a >> 16, 16) * signed(b >> 16, 16),
    "MPYLH": lambda a, b: signed(a, 16) * signed(b >> 16, 16),
    "MPYHULS": lambda a, b: (a >> 16) * signed(b, 16),
    "MPYSU": lambda a, b: signed(a, 16) * (b & 0xFFFF),
}
COMPARISONS = {
    "CMPGT": lambda a, b: signed(a) > signed(b),
    "CMPLTU": lambda a, b: a < b,
    "CMPEQ": lambda a, b: a == b,
}
SHIFTS = {"SHL": lambda a, b: a << b, "SHR": lambda a, b: signed(a) >> b, "SHRU": lambda a, b: a >> b}
LOADS = {"LDB": "i1", "LDBU": "u1", "LDH": "<i2", "LDHU": "<u2", "LDW": "<u4"}
STORES = {"STB": "u1", "STH": "<u2", "STW": "<u4"}

HELPER = """
mix:    .cproc a, b
        .reg t
        SHL a, 3, t
        XOR t, b, t
        .return t
        .endproc
"""


class Procedure:
    """`int f(char *x, char *y, int n, int k)`. A pointer's value is its offset into one block of memory."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.lines, self.steps, self.labels = [], [], {}
        self.variables = [f"v{i}" for i in range(random.choice([3, 5, 8, 12, 30]))]
        self.predicates = [f"p{i}" for i in range(random.choice([1, 2, 3, 4, 7]))]
        self.sizes = {pointer: random.choice([1, 2, 2, 4]) for pointer in "xy"}
        self.guarding, self.wide = random.choice([0, 0.1, 0.4]), random.choice([0, 0, 0.15])
        self.branching = random.choice([0, 0, 0, 0.08, 0.2])
        self.exit = None
        """The label after the loop that is being written."""
        self.striding = random.choice([0, 0, 0, 0.12])
        self.recent = []
        self.compute("AND", BINARY["AND"], "k", 12, "step")
        self.compute("SUB", BINARY["SUB"], "step", 4, "step")
        for name in [*self.variables, *self.predicates, "lo", "hi"]:
            self.compute("MPYH", BINARY["MPYH"], "k", "k", name)
            self.compute("ADD", BINARY["ADD"], name, random.getrandbits(32), name)
        for name in self.predicates:
            self.compute("AND", BINARY["AND"], name, random.choice([4, 8, 256]), name)
        if self.branching:
            self.maze("first")
        for _ in range(random.choice([1, 1, 2])):
            self.nest() if random.random() < 0.3 else self.loop()
        self.compute("SUB", BINARY["SUB"], "x", "y", "total")
        names = self.variables + self.predicates * bool(self.branching)
        for name in [*random.sample(names, random.randint(1, len(names))), "lo", "hi"]:
            self.compute("SHL", SHIFTS["SHL"], "total", 1, "t")
            self.compute("ADD", BINARY["ADD"], "total", "t", "total")
            self.compute("ADD", BINARY["ADD"], "total", name, "total")

    @property
    def text(self):
        names = ", ".join(
            [*self.variables, *self.predicates, "hi:lo", "total", "t", "c", "i", "outer", "step"]
        )
        body = "\n".join(self.lines)
        return f"  .global f\nf: .cproc x, y, n, k\n  .reg {names}\n{body}\n  .return total\n  .endproc\n{HELPER}"

    def evaluate(self, memory, x, y, n, k):
        state, index = {"x": x, "y": y, "n": n, "k": k & M32, "memory": memory}, 0
        while index < len(self.steps):
            guard, step = self.steps[index]
            target = step(state) if not guard or bool(state[guard.lstrip("!")]) != (guard[0] == "!") else None
            index = index + 1 if target is None else self.labels[target]
        return signed(state["total"])

    def add(self, text, step, guard=""):
        self.lines.append(f"  [{guard}] {text}" if guard else f"  {text}")
        self.steps.append((guard, step))

    def label(self, name=None):
        name = name or f"L{len(self.lines)}"
        self.labels[name] = len(self.steps)
        self.lines.append(f"{name}:")
        return name

    def compute(self, name, function, *operands, guard=""):
        *sources, dest = operands

        def step(state):
            state[dest] = (
                int(function(*((state[each] if isinstance(each, str) else each) & M32 for each in sources)))
                & M32
            )

        self.add(f"{name} {', '.join(map(str, operands))}", step, guard)

    def branch(self, label, guard=""):
        self.add(f"B {label}", lambda state: label, guard)

    def nest(self):
        self.compute("MVK", int, self.random.randint(1, 3), "outer")
        top = self.label()
        self.statements(self.random.randint(0, 4))
        self.loop()
        self.statements(self.random.randint(0, 4))
        self.compute("SUB", BINARY["SUB"], "outer", 1, "outer")
        self.branch(top, "outer")

    def loop(self):
        random = self.random
        style, step = (
            random.choice(["down", "down", "sticky", "fixed", "up", "above"]),
            random.choice([1, 1, 2, 3]),
        )
        if style == "fixed":
            self.compute("MVK", int, step * random.choice([1, 2, 3, 5, 12]), "c")
        elif style == "up":
            self.compute("MVK", int, random.randint(-2, 2), "i")
        else:
            self.compute("MPY", BINARY["MPY"], step, "n", "c")
            if style == "sticky" and random.random() < 0.5:
                self.compute("SUB", BINARY["SUB"], "c", step, "c")
        top = self.label()
        self.exit = f"after{top}"
        self.statements(random.choice([2, 4, 6, 9, 14, 22, 40]))
        if style == "up":
            self.compute("ADD", BINARY["ADD"], "i", step, "i")
            self.compute("CMPGT", COMPARISONS["CMPGT"], "n", "i", "c")
            self.branch(top, "c")
        elif style == "above":
            self.compute("CMPGT", COMPARISONS["CMPGT"], 2, "c", "i")
            self.compute("SUB", BINARY["SUB"], "c", step, "c")
            self.branch(top, "!i")
        else:
            self.compute("SUB", BINARY["SUB"], "c", step, "c", guard="c" if style == "sticky" else "")
            self.branch(top, "c")
        self.label(self.exit)
        self.exit = None

    def source(self):
        return self.random.choice(
            self.recent[-3:] if self.recent and self.random.random() < 0.6 else self.variables
        )

    def dest(self):
        self.recent.append(self.random.choice(self.variables))
        return self.recent[-1]

    def guard(self):
        return self.random.choice(["", "!"]) + self.random.choice(self.predicates)

    def statements(self, count):
        random = self.random
        for _ in range(count):
            guard, chance = self.guard() if random.random() < self.guarding else "", random.random()
            if random.random() < self.branching and len(self.steps) < 250:
                self.detour()
            elif random.random() < self.wide:
                self.forty_bits(guard)
            elif random.random() < self.striding:
                self.stride()
            elif chance < 0.33:
                self.access(guard)
            elif chance < 0.43:
                name = random.choice(list(COMPARISONS))
                operands = self.source(), self.source(), random.choice(self.predicates)
                self.compute(name, COMPARISONS[name], *operands, guard=guard)
            elif chance < 0.53:
                name = random.choice(list(SHIFTS))
                self.compute(
                    name, SHIFTS[name], self.source(), random.choice([1, 1, 7, 15]), self.dest(), guard=guard
                )
            elif chance < 0.62:
                source = self.source() if chance < 0.6 else random.choice([0, 255, 70000])
                self.compute("MV", int, source, self.dest(), guard=guard)
            else:
                name = random.choice(list(BINARY))
                second = self.source() if random.random() < 0.8 else random.choice([-3, 5, 24, -100, 99999])
                self.compute(name, BINARY[name], self.source(), second, self.dest(), guard=guard)

    def detour(self):
        chance, skip = self.random.random(), f"skip{len(self.lines)}"
        if chance < 0.3:
            a, b, dest = self.source(), self.source(), self.dest()
            self.add(f".call {dest} = mix({a}, {b})", lambda s: s.update({dest: (s[a] << 3 ^ s[b]) & M32}))
            return
        if chance < 0.38 and self.exit:
            self.branch(self.exit, self.guard())
            return
        if chance > 0.8:
            self.maze(skip)
            return
        self.branch(skip, self.guard())
        self.statements(self.random.randint(1, 4))
        if chance < 0.6:
            self.branch(skip + "end")
            self.label(skip)
            self.statements(self.random.randint(1, 4))
        self.label(skip + "end" * (chance < 0.6))

    def stride(self):
        """By -4, 0, 4 or 8 bytes, or twice that."""
        pointer, name = self.random.choice("xy"), self.random.choice(["ADD", "SUB", "ADDAH"])
        self.compute(name, BINARY[name], pointer, "step", pointer)

    def maze(self, name):
        """Short blocks that each may branch to any later one, so that delay slots overlap."""
        labels = [f"{name}_{index}" for index in range(self.random.randint(3, 6))]
        branching, self.branching = self.branching, 0
        for index, label in enumerate(labels):
            for _ in range(self.random.randint(0, 3)):
                self.statements(self.random.choice([0, 0, 1, 2]))
                self.branch(self.random.choice(labels[index:]), self.guard())
            self.label(label)
        self.branching = branching

    def forty_bits(self, guard):
        name, other = self.random.choice(["ADD", "ADDU", "SAT", "SHR"]), self.source()

        def step(state):
            total = signed(state["hi"] << 32 | state["lo"], 40)
            if name == "SAT":
                state[other] = clamp(total) & M32
            else:
                results = {
                    "ADD": total + signed(state[other]),
                    "ADDU": total + state[other],
                    "SHR": total >> 1,
                }
                state["hi"], state["lo"] = divmod(results[name] & M40, 1 << 32)

        text = {"SAT": f"SAT hi:lo, {other}", "SHR": "SHR hi:lo, 1, hi:lo"}
        self.add(text.get(name, f"{name} {other}, hi:lo, hi:lo"), step, guard)

    def access(self, guard):
        random = self.random
        pointer, loading = random.choice("xy"), random.random() < 0.65
        size = self.sizes[pointer]
        name = random.choice(
            [n for n, t in (LOADS if loading else STORES).items() if np.dtype(t).itemsize == size]
        )
        pattern = random.choice(
            ["*{p}++[{n}]"] * 4 + ["*+{p}[{n}]", "*-{p}[{n}]", "*--{p}[{n}]", "*++{p}[{n}]"]
        )
        if self.striding:
            pattern = random.choice(["*+{p}[{n}]", "*-{p}[{n}]"])
        count = (
            random.choice([1, 1, 1, 2, 3])
            if "++" in pattern or "--" in pattern
            else random.choice([0, 0, 1] if self.striding else [0, 1, 2, 30, 40])
        )
        data, place = self.dest() if loading else self.source(), pattern.format(p=pointer, n=count)

        def step(state):
            moved = state[pointer] + size * count * (-1 if "-" in pattern else 1)
            address = state[pointer] if pattern.startswith("*{") else moved
            cell = state["memory"][address : address + size].view((LOADS | STORES)[name])
            if loading:
                state[data] = int(cell[0]) & M32
            else:
                cell[0] = state[data] % (1 << 8 * size)
            if "++" in pattern or "--" in pattern:
                state[pointer] = moved

        self.add(f"{name} {place}, {data}" if loading else f"{name} {data}, {place}", step, guard)


def check(program, procedure, seed, counts):
    """Runs both with pointers that are far apart, overlap, or are equal."""
    random = np.random.default_rng(seed)
    for count in counts:
        memory = random.integers(0, 256, MEMORY_BYTES, np.uint8)
        expected = memory.copy()
        x, k = MEMORY_BYTES // 4, int(random.integers(-(1 << 31), 1 << 31))
        y = x + int(random.choice([0, 4, 8, -4, 4096]))
        result = procedure.evaluate(expected, x, y, count, k)
        words = memory.view(np.uint32)
        run = program.call("f", words[x // 4 :], words[y // 4 :], count, k, words, max_cycles=10**6)
        assert run.result == result, f"seed {seed}, count {count}"
        assert np.array_equal(memory, expected), f"seed {seed}, count {count}"
