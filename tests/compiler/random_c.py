"""Seeded random C with no undefined behaviour, and the calls that exercise it."""

import operator
import random
from typing import NamedTuple

import numpy as np

RANGES = {
    f"{sign}int{bits}_t": (0, 2**bits - 1) if sign else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    for bits in (8, 16, 32, 64)
    for sign in ("", "u")
}
ELEMENTS = ["int16_t"] * 4 + ["uint8_t"] * 3 + ["int32_t", "int32_t", *RANGES]
LENGTH, MARGIN = 640, 32
HEADER = "#include <stdarg.h>\n#include <stddef.h>\n#include <stdint.h>\n"
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Term(NamedTuple):
    text: str
    type: str
    least: int
    most: int


def term(text, type):
    """After the integer promotions."""
    return Term(text, type if type[-4:-2] in ("32", "64") else "int32_t", *RANGES[type])


def cast(value, type):
    made = term(f"({type}){value.text}", type)
    fits = made.least <= value.least and value.most <= made.most
    return made._replace(least=value.least, most=value.most) if fits else made


def unsigned(type):
    return "u" + type.removeprefix("u")


def common(a, b):
    """Both as the usual arithmetic conversions make them."""
    type = max(a.type, b.type, key=lambda name: RANGES[name][1])
    return [value if value.type == type else cast(value, type) for value in (a, b)]


def arithmetic(sign, a, b):
    a, b = common(a, b)
    ends = [_OPERATORS[sign](x, y) for x in a[2:] for y in b[2:]]
    if RANGES[a.type][0] <= min(ends) and max(ends) <= RANGES[a.type][1]:
        return Term(f"({a.text} {sign} {b.text})", a.type, min(ends), max(ends))
    return term(f"({a.type})(({unsigned(a.type)}){a.text} {sign} {b.text})", a.type)


class Expressions(random.Random):
    def chance(self, share):
        return self.random() < share

    def constant(self):
        value = self.choice(
            [1, 2, 3, 5, 7, 10, 15, 16, 127, 255, 256, 1000, 32767, 65535, 0x12345, 2**31 - 1]
        )
        value = -value - self.chance(0.3) if self.chance(0.25) else value
        return Term(f"(int32_t){value}", "int32_t", value, value)

    def condition(self, leaves, depth):
        a, b = common(self.expression(leaves, depth), self.expression(leaves, 0))
        text = f"({a.text} {self.choice(['<', '>', '<=', '>=', '==', '!=', '&'])} {b.text})"
        return (
            f"({text} {self.choice(['&&', '||'])} {self.condition(leaves, 0)})" if self.chance(0.2) else text
        )

    def expression(self, leaves, depth):
        if depth <= 0:
            return self.constant() if self.chance(0.15) else self.choice(leaves)
        a, b = self.expression(leaves, depth - 1), self.expression(leaves, self.randrange(depth))
        bits = int(a.type[-4:-2])
        kinds = ["+", "+", "+", "-", "-", "*", "*", "*", ">>", ">>", "<<", "bits", "cast", "?", "limit"]
        match self.choice([*kinds, "abs", "wide", "/", "flag", "intrinsic"]):
            case "+" | "-" | "*" as sign:
                return arithmetic(sign, a, b)
            case ">>" if self.chance(0.8):
                by = self.choice([1, 4, 8, 15, 16, self.randrange(bits)])
                return Term(f"({a.text} >> {by})", a.type, a.least >> by, a.most >> by)
            case ">>":
                return term(f"({a.text} >> ({b.text} & {bits - 1}))", a.type)
            case "<<":
                by = f"({b.text} & {bits - 1})" if self.chance(0.3) else self.choice([1, 2, 8, 16, bits - 3])
                return term(f"({a.type})(({unsigned(a.type)}){a.text} << {by})", a.type)
            case "bits":
                a, b = common(a, b)
                return term(f"({a.text} {self.choice('&|^')} {b.text})", a.type)
            case "cast":
                return cast(a, self.choice(list(RANGES)))
            case "?":
                a, b = common(a, b)
                test = self.choice([self.condition(leaves, 0), f"{a.text} {self.choice('<>')} {b.text}"])
                return Term(
                    f"({test} ? {a.text} : {b.text})", a.type, min(a.least, b.least), max(a.most, b.most)
                )
            case "limit":
                low, high = self.choice([(0, 255), (-128, 127), (-32768, 32767), (-100, 1000)])
                x = cast(a, a.type.removeprefix("u")).text
                return Term(
                    f"(int32_t)({x} < {low} ? {low} : {x} > {high} ? {high} : {x})", "int32_t", low, high
                )
            case "abs":
                negative = arithmetic("-", Term("0", "int32_t", 0, 0), a)
                return term(f"({a.text} < 0 ? {negative.text} : {a.text})", a.type)
            case "wide":
                product = arithmetic("*", cast(a, self.choice(["int64_t", "uint64_t"])), b)
                return term(f"(int32_t)({product.text} >> {self.choice([8, 15, 16, 31, 32])})", "int32_t")
            case "/":
                by = self.choice([2, 3, 7, 8, 10, 255, 1000, 65537, f"((int32_t)({b.text} & 0x7FFF) + 1)"])
                return term(f"({a.text} {self.choice('/%')} {by})", a.type)
            case "flag":
                return Term(f"!{self.condition(leaves, depth - 1)}", "int32_t", 0, 1)
        name = self.choice(
            ["_sadd", "_ssub", "_smpy", "_smpyh", "_add2", "_mpyhl", "_mpyu", "_lmbd", "_subc"]
        )
        return term(f"(int32_t){name}({a.text}, {b.text})", "int32_t")

    def array(self, type, length):
        dtype, generator = np.dtype(type[:-2]), np.random.default_rng(self.getrandbits(32))
        least, most = RANGES[type]
        values = generator.integers(least, most, length, dtype, endpoint=True)
        edges = generator.choice(np.array([least, most, 0, 1, 2, most - 1], dtype), length)
        small = values >> generator.integers(0, 8 * dtype.itemsize, length).astype(dtype)
        return np.choose(generator.choice([0, 0, 1, 2], length), [values, edges, small])


class Loop(Expressions):
    """`uint64_t NAME(a, b, out, n, m, k)`: a loop of n trips, perhaps round one of m, in any of its spellings."""

    def __init__(self, seed, name):
        super().__init__(seed)
        self.name, element = name, self.choice(ELEMENTS)
        self.types = {p: element if self.chance(0.7) else self.choice(ELEMENTS) for p in ("a", "b", "out")}
        self.restrict = self.choice(
            ["", "", "parameter", "parameter", "parameter", "local", "assigned", "row"]
        )
        self.aligned = {pointer: self.choice([0, 4, 8, 8]) for pointer in self.types}
        self.multiple, self.least = self.choice([1, 1, 2, 3, 4, 8]), self.choice([0, 0, 1, 3])
        self.inner_multiple = self.choice([1, 2, 4])
        self.scalars = {
            f"s{index}": self.choice(["int32_t"] * 6 + ELEMENTS) for index in range(self.randrange(3))
        }
        self.stride = self.choice([1, 1, 1, 1, 2, 3, -1])
        self.text = self.function()

    def element(self, pointer, inner=False):
        offset = self.choice([0, 0, 0, 0, 1, 1, 2, 3, -1, -2])
        if inner:
            index = self.choice(
                ["(int)j", "(int)i + (int)j", "(int)i - (int)j", "2 * (int)j", "(int)j * m + (int)i"]
            )
        elif self.walks:
            return term(f"{pointer}[{offset}]", self.types[pointer])
        else:
            index = f"{self.stride} * (int)i" if self.stride > 0 else "n - (int)i"
        return term(f"{pointer}[{index} + {offset}]", self.types[pointer])

    def leaves(self):
        loads = [
            self.element(self.choice(["a", "a", "a", "b", "b", "out"])) for _ in range(self.randint(1, 4))
        ]
        others = [term("k", "int16_t"), Term("(int)i", "int32_t", 0, 200), term("b[1]", self.types["b"])]
        return loads * 3 + others + [term(*item) for item in self.scalars.items() if self.chance(0.25)]

    def update(self, name, type, value):
        own = term(name, type)
        match self.choice(["+", "+", "+", "+", "-", "^", "|", "=", "<", ">"]):
            case "+" | "-" as sign:
                return f"{name} = {arithmetic(sign, own, value).text};"
            case "<" | ">" as sign:
                value = cast(value, type).text
                return f"if ({value} {sign} {name}) {name} = {value}{', where = i' * self.chance(0.3)};"
            case sign:
                return f"{name} {sign.strip('=')}= {value.text};"

    def statement(self, leaves):
        value = self.expression(leaves, self.choice([0, 1, 1, 2, 2, 3]))
        if self.scalars and self.chance(0.6):
            text = self.update(*self.choice(list(self.scalars.items())), value)
        elif self.chance(0.1):
            target = self.choice(["out[3]", f"out[{self.choice(leaves).text} & 15]"])
            text = self.update(target, self.types["out"], value)
        else:
            text = f"{self.element('out').text} = {value.text};"
        if self.chance(0.2):
            other = f" else {{ {self.statement(leaves)} }}" * self.chance(0.4)
            return f"if {self.condition(leaves, 1)} {{ {text} }}{other}"
        return text

    def inner(self):
        type = self.choice(["int32_t", "int32_t", "int32_t", "int64_t", "int16_t"])
        leaves = [self.element("a", True), self.element("b", True)]
        value = arithmetic("*", *leaves) if self.chance(0.6) else self.expression(leaves, 2)
        target = ("t", type) if self.chance(0.75) else (self.choice(["out[i]", "out[j]"]), self.types["out"])
        head = self.head("j", self.choice(["m", "m", "m", "3", "4", "12", "16", "(int)i % 8"]))
        return [f"{type} t = 0;", f"{head} {self.update(*target, value)} }}"], term("t", type)

    def head(self, counter, count, pragma=""):
        type = self.choice(
            ["int", "int", "int", "unsigned", "short", "uint8_t", "uint16_t", "size_t", "int64_t"]
        )
        own, step = f"{type} {counter}", self.choice([2, 3, 4, 6])
        forms = [
            f"for ({own} = 0; {counter} < {count}; {counter}++) {{",
            f"for ({own} = 0; {counter} < {count}; {counter}++) {{",
            f"for ({own} = 0; {counter} != {count}; ++{counter}) {{",
            f"for ({own} = 1; {counter} <= {count}; {counter}++) {{",
            f"for ({own} = {count}; {counter} > 0; {counter}--) {{",
            f"for ({own} = {count}; {counter}--;) {{",
            f"for (int {counter} = {count} - 1; {counter} >= 0; {counter}--) {{",
        ]
        if "MUST" not in pragma:
            forms.append(f"for ({own} = {self.randrange(3)}; {counter} < {count}; {counter} += {step}) {{")
        return f"\n{pragma}{self.choice(forms)}"

    def promises(self):
        lines = []
        for pointer, size in self.aligned.items():
            forms = [
                f"_nassert((uintptr_t){pointer} % {size} == 0);",
                f"{pointer} = __builtin_assume_aligned({pointer}, {size});",
            ]
            lines += [self.choice(forms)] * bool(size)
        lines.append(f"_nassert(m % {self.inner_multiple} == 0);")
        least = self.least * self.multiple
        pragma = f"#pragma UNROLL({self.choice([1, 2, 3, 4, 8])})\n" * self.chance(0.15)
        if self.chance(0.4):
            return lines, f"{pragma}#pragma MUST_ITERATE({least}, , {self.multiple})\n"
        return [*lines, f"if (n < {least} || n % {self.multiple}) __builtin_unreachable();"], pragma

    def function(self):
        nested = self.chance(0.3)
        self.walks = not nested and self.stride > 0 and self.chance(0.3)
        body, leaves = [], self.leaves()
        if nested:
            body, total = self.inner()
            leaves = [total] * len(leaves) + leaves[:1]
        body += [self.statement(leaves) for _ in range(self.choice([1, 1, 2, 3]))]
        if self.chance(0.06):
            place = self.choice([2 * nested, len(body)])
            body.insert(place, f"if ({self.choice(leaves).text} == 2) break;")
        if self.walks:
            body.append(" ".join(f"{pointer} += {self.stride};" for pointer in self.types))
        lines, pragma = self.promises()
        if "break;" in "".join(body):
            pragma = ""
        types = {p: "const " * (p != "out") + type for p, type in self.types.items()}
        if self.restrict in ("", "parameter"):
            parameters = [f"{type} *{'restrict ' * bool(self.restrict)}{p}" for p, type in types.items()]
        else:
            parameters = [f"{type} *{p}0" for p, type in types.items()]
            between = "; {0} =" if self.restrict == "assigned" else " ="
            lines[:0] = [f"{type} *restrict {p}{between.format(p)} {p}0;" for p, type in types.items()]
        lines += [self.head("i", "n", pragma), *body, "}"]
        if self.restrict == "row":  # What one pass writes the next may read: the promise is for one pass.
            swap = "void *was = out0; out0 = (void *)a0; a0 = was;" * self.swappable
            lines = ["for (int pass = 0; pass < 1 + (m > 2); pass++) {", *lines, swap, "}"]
        starts = [f"{type} {name} = {self.constant().text};" for name, type in self.scalars.items()]
        starts += [f"{parameter.split()[-1].lstrip('*')} += {MARGIN};" for parameter in parameters]
        result = " + ".join(["(uint64_t)where", *(f"(uint64_t){name} * 3" for name in self.scalars)])
        head = f"uint64_t {self.name}({', '.join(parameters)}, int n, int m, int16_t k)"
        return "\n".join([head, "{", "int where = 0;", *starts, *lines, f"return {result};", "}\n"])

    @property
    def swappable(self):
        return self.types["a"] == self.types["out"] and self.aligned["a"] == self.aligned["out"]

    def calls(self):
        """Each is a function that makes the same arguments anew, and returns them with the whole buffers."""
        for steps in (0, 1, 2, 3, 5, self.randint(6, 11), self.randint(12, 80) // self.multiple):
            buffers = {pointer: self.array(type, LENGTH) for pointer, type in self.types.items()}
            starts = {p: self.randrange(4) * (self.aligned[p] or 1) for p in self.types}
            shared = [p for p in "ab" if self.types[p] == self.types["out"] and not self.restrict]
            shared = [pointer for pointer in shared if self.chance(0.6)]
            n, m = (self.least + steps) * self.multiple, self.randrange(5) * self.inner_multiple
            numbers = [min(n, 96), m, self.randint(-32768, 32767)]

            def arguments(buffers=buffers, starts=starts, shared=shared, numbers=numbers):
                copies = {pointer: buffer.copy() for pointer, buffer in buffers.items()}
                views = [copies["out" if p in shared else p][start:] for p, start in starts.items()]
                return [*views, *numbers], list(copies.values())

            yield arguments


class Program(Expressions):
    """`uint64_t NAME(out, x, y, z)`: branches, switches, calls, structs, bit fields and floats."""

    def __init__(self, seed, name):
        super().__init__(seed)
        self.name = name
        members = {f"m{index}": self.choice(list(RANGES)) for index in range(self.randint(1, 4))}
        fields = "".join(f" {type} {member};" for member, type in members.items())
        if self.chance(0.5):
            members["bits"] = "int32_t"
            fields += f" unsigned : {self.randint(1, 9)}; signed bits : {self.randint(2, 31)};"
        packed = "__attribute__((packed))" * self.chance(0.25)
        self.record = f"struct {name}_s"
        variables = {f"v{index}": self.choice(list(RANGES)) for index in range(self.choice([3, 6, 18]))}
        self.places = [
            *(term(*item) for item in variables.items()),
            *(term(f"{whole}.{m}", type) for m, type in members.items() for whole in ("r", f"{name}_g")),
            term("out[x & 7]", "int32_t"),
            term("table[y & 3]", "int16_t"),
        ]
        self.passed = [self.choice(list(RANGES)) for _ in range(self.choice([1, 3, 12]))]
        parameters = [term(f"p{index}", type) for index, type in enumerate(self.passed)]
        listed = ", ".join(f"{type} p{index}" for index, type in enumerate(self.passed))
        mixed = " + ".join(f"(uint64_t){p.text} * {2 * index + 1}" for index, p in enumerate(parameters))
        given = [term("x", "int32_t"), term("y", "uint16_t"), term("z", "int64_t")]
        self.text = "\n".join(
            [
                f"struct {packed} {name}_s {{{fields} }} {name}_g;",
                f"__attribute__((noinline)) {self.record} {name}_call({self.record} r, {listed})",
                f"{{ r.m0 ^= {mixed}; {name}_g.m0 ^= {self.expression(parameters, 2).text}; return r; }}",
                f"uint64_t {name}_rest(int count, ...) {{ va_list list; va_start(list, count);",
                f"uint64_t sum = va_arg(list, {self.record}).m0;",
                "while (count--) sum += va_arg(list, uint32_t), sum ^= va_arg(list, uint64_t);",
                "va_end(list); return sum; }",
                f"uint64_t {name}(int32_t *out, int32_t x, uint16_t y, int64_t z) {{",
                f"{self.record} r = {name}_g; int16_t table[4] = {{1, -2, 3}};",
                *(f"{type} {v} = {self.expression(given, 1).text};" for v, type in variables.items()),
                *(self.statement(2) for _ in range(6)),
                "uint64_t sum = 0;",
                *(f"sum = sum * 3 + {place.text};" for place in self.places),
                "return sum; }\n",
            ]
        )

    def statement(self, depth):
        def value():
            return self.expression(self.places, self.randrange(3)).text

        def block():
            return "{\n" + "\n".join(self.statement(depth - 1) for _ in range(self.randint(1, 2))) + "\n}"

        target = self.choice(self.places).text
        match self.choice(["=", "=", "=", "call", "rest", "float", *["if", "for", "switch"] * depth]):
            case "if":
                return f"if {self.condition(self.places, 1)} {block()}" + f" else {block()}" * self.chance(
                    0.5
                )
            case "for":
                jump = f"if {self.condition(self.places, 0)} {self.choice(['break', 'continue'])};"
                return f"for (int i = {value()} & 7; i > 0; i--) {{ {jump * self.chance(0.4)} {block()} }}"
            case "switch":
                cases = self.sample(range(-4, 5), self.choice([2, 6]))
                arms = [f"case {case}: {self.statement(0)} {'break;' * self.chance(0.7)}" for case in cases]
                return "\n".join([f"switch ((int8_t){value()} % 5) {{", *arms, f"default: {block()} }}"])
            case "call":
                return f"r = {self.name}_call(r, {', '.join(self.choice(self.places).text for _ in self.passed)});"
            case "rest":
                return f"{target} = {self.name}_rest(1, r, (uint32_t){value()}, (uint64_t){value()});"
            case "float":
                real, sign = self.choice(["float", "double"]), self.choice("+-*/<")
                return f"{target} = (int64_t)(({real})(int32_t){value()} {sign} ((int16_t){value()} + 0.3f));"
        return f"{target} = {value()};"

    def calls(self):
        for _ in range(5):
            out = self.array("int32_t", 8)
            numbers = [int(self.array(type, 1)[0]) for type in ("int32_t", "uint16_t", "int64_t")]
            yield lambda out=out, numbers=numbers: ([(copy := out.copy()), *numbers], [copy])


def source(functions):
    return HEADER + "".join(function.text for function in functions)


def differences(function, host, programs):
    """Says how each call on each program differs from that on the host."""
    for arguments in function.calls():
        given, wanted = arguments()
        expected = host.call(function.name, *given).result
        for program in programs:
            given, buffers = arguments()
            result = program.call(function.name, *given, max_cycles=10**6).result
            if result != expected or not all(map(np.array_equal, buffers, wanted)):
                yield f"{function.name}{given[-3:]} at opt {program.options.opt}: {result}, not {expected}"
