"""LLVM's operations on single integers and floats. What is too long to do in line calls a helper."""

import re
from collections.abc import Callable

from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.nodes import LEAST, MOST, Value, Words, within
from target_sim.c62x.compiler.words import Integers, Unsupported, as_number, constant, word_count
from target_sim.toolchain.llvm_ir import Instruction, Type

Helper = Callable[[str, list[Words], int], Words]
"""Calls a function without side effects: its name, arguments and the words in its result."""

_FLOAT_HELPERS = {"fadd": "add", "fsub": "sub", "fmul": "mpy", "fdiv": "div"}
_EXTREMES = {"smin": "MIN", "smax": "MAX", "umin": "MINU", "umax": "MAXU"}
_RENAMED = {"minnum": "fmin", "maxnum": "fmax", "roundeven": "rint"}
_LIBRARY = re.compile(
    r"sqrt|a?(sin|cos|tan)h?|(exp|log)(2|10)?|pow|fma|ldexp|floor|ceil|trunc|nearbyint|l*(rint|round)"
)


class Scalars:
    def __init__(self, make: Algebra, helper: Helper) -> None:
        self.make, self.helper = make, helper
        self.integers = Integers(make)

    def compute(self, made: Instruction, operands: list[Words], types: list[Type], result: Type) -> Words:
        opcode, integers, bits = made.opcode, self.integers, types[0].bits
        a, b = operands[0], operands[-1]
        match opcode:
            case "add" | "sub" if bits > 1:
                return integers.add(a, b, bits, opcode == "sub")
            case "add" | "sub" | "xor":
                return integers.each("XOR", a, b)
            case "or" if "disjoint" in made.flags and bits == 32:
                return integers.add(a, b, bits)
            case "and" | "or":
                return integers.each(opcode.upper(), a, b)
            case "mul":
                return integers.multiply(a, b, bits)
            case "shl":
                return integers.truncate(integers.shift_left(a, integers.extend(b, bits, False)[0]), bits)
            case "lshr" | "ashr":
                return integers.shift_right(a, integers.extend(b, bits, False)[0], bits, opcode == "ashr")
            case "sdiv" | "udiv" | "srem" | "urem":
                return self.divide(opcode, a, b, bits, "exact" in made.flags)
            case "icmp":
                return (integers.compare(made.predicate, a, b, bits),)
            case "fcmp":
                return (self.compare_floats(made.predicate, a, b, bits),)
            case "select":
                return integers.select(a[0], operands[1], b)
            case "freeze":
                return a
            case "trunc" | "zext" | "sext" | "ptrtoint" | "inttoptr":
                if result.bits <= bits:
                    return integers.truncate(a, result.bits)
                # A value that Clang knows not to be negative may be extended either way.
                either = "nneg" in made.flags and bits > 1 and not within(a[-1], 0, MOST)
                return integers.extend(a, bits, opcode == "sext" or either, result.bits)
            case "fneg":
                return *a[:-1], self.make("XOR", a[-1], LEAST)
            case "fadd" | "fsub" | "fmul" | "fdiv":
                return self.float_helper(opcode, a, b, bits)
            case "frem":
                return self.library("fmod", operands, result, result)
            case "fpext" | "fptrunc":
                return self.helper(
                    f"__c6xabi_cvt{_letter(bits)}{_letter(result.bits)}", [a], word_count(result.bits)
                )
            case "fptosi" | "fptoui":
                kind = _integer_suffix(result.bits, opcode == "fptosi")
                converted = self.helper(f"__c6xabi_fix{_letter(bits)}{kind}", [a], word_count(result.bits))
                return integers.truncate(converted, result.bits)
            case "sitofp" | "uitofp":
                a = integers.extend(a, bits, opcode == "sitofp")
                name = f"__c6xabi_flt{_integer_suffix(bits, opcode == 'sitofp')}{_letter(result.bits)}"
                return self.helper(name, [a], word_count(result.bits))
        raise Unsupported(f"the operation '{opcode}'")

    def float_helper(self, opcode: str, a: Words, b: Words, bits: int) -> Words:
        return self.helper(f"__c6xabi_{_FLOAT_HELPERS[opcode]}{_letter(bits)}", [a, b], len(a))

    def library(self, name: str, operands: list[Words], argument: Type, result: Type) -> Words:
        return self.helper(name + "f" * (_letter(argument.bits) == "f"), operands, word_count(result.bits))

    def divide(self, opcode: str, a: Words, b: Words, bits: int, exact: bool) -> Words:
        integers, signed, remainder = self.integers, opcode[0] == "s", opcode.endswith("rem")
        a, b = integers.extend(a, bits, signed), integers.extend(b, bits, signed)
        divisor = as_number(b)
        if divisor and (quotient := integers.divide_by_constant(a, divisor, signed, exact)):
            if not remainder:
                return quotient
            if divisor > 0 and divisor.bit_count() == 1 and (not signed or within(a[-1], 0, MOST)):
                return integers.each("AND", a, constant(divisor - 1, bits))
            return integers.add(a, integers.multiply(quotient, b, 32 * len(a)), 32 * len(a), subtract=True)
        if len(a) > 2:
            raise Unsupported("a division of integers wider than 64 bits")
        signed = signed and not (within(a[-1], 0, MOST) and within(b[-1], 0, MOST))
        return self.helper(f"__c6xabi_{opcode[1:]}{_integer_suffix(32 * len(a), signed)}", [a, b], len(a))

    def magnitude(self, a: Words) -> Words:
        return *a[:-1], self.make("AND", a[-1], MOST)

    def compare_floats(self, predicate: str, a: Words, b: Words, bits: int) -> Value:
        make, integers = self.make, self.integers
        if predicate in ("true", "false"):
            return int(predicate == "true")
        infinity = _infinity(bits)
        unordered = make("OR", *(self.exceeds(self.magnitude(x), infinity) for x in (a, b)))
        if predicate in ("ord", "uno"):
            return make("XOR", unordered, int(predicate == "ord"))
        # As signed integers, the magnitudes with their signs are in the floats' order, and the zeros equal.
        a, b = (
            integers.select(make("CMPLT", x[-1], 0), integers.negate(self.magnitude(x), bits), x)
            for x in (a, b)
        )
        holds = integers.compare(
            predicate[1:] if predicate[1:] in ("eq", "ne") else "s" + predicate[1:], a, b, bits
        )
        return (
            make("OR", holds, unordered)
            if predicate[0] == "u"
            else make("AND", holds, make.invert(unordered))
        )

    def exceeds(self, magnitude: Words, limit: Words) -> Value:
        """For a limit whose low word, if it has two, is zero."""
        sticky = self.make.nonzero(magnitude[0]) if len(limit) == 2 else 0
        return self.make("CMPLT", limit[-1], self.make("OR", magnitude[-1], sticky))

    def classify(self, a: Words, bits: int, mask: int) -> Value:
        """`llvm.is.fpclass`: signalling and quiet NaNs, then the classes from minus to plus infinity."""
        make, integers = self.make, self.integers
        infinity, fraction = as_number(_infinity(bits)) or 0, 23 if bits == 32 else 52
        starts = [0, 1, 1 << fraction, infinity, infinity + 1, infinity + (1 << fraction - 1)]
        below = [integers.less(self.magnitude(a), constant(start, bits), bits, False) for start in starts] + [
            1
        ]
        negative, found = make("CMPLT", a[-1], 0), []
        for kind, (plus, minus) in enumerate(((6, 5), (7, 4), (8, 3), (9, 2), (0, 0), (1, 1))):
            wanted = make("SELECT", negative, mask >> minus & 1, mask >> plus & 1)
            found.append(make("AND", wanted, make("AND", below[kind + 1], make.invert(below[kind]))))
        return make.total("OR", found)

    def with_overflow(self, name: str, a: Words, b: Words, bits: int) -> tuple[Words, Value, Value]:
        """The result cut to its width, whether that changed it, and whether it was negative before."""
        integers, signed = self.integers, name[0] == "s"
        wide = 2 * bits if name.endswith("mul") else bits + 2
        wide = 32 * word_count(wide)
        a, b = integers.extend(a, bits, signed, wide), integers.extend(b, bits, signed, wide)
        whole = (
            integers.multiply(a, b, wide) if name.endswith("mul") else integers.add(a, b, wide, "sub" in name)
        )
        cut = integers.truncate(whole, bits)
        fits = integers.equal(whole, integers.extend(cut, bits, signed, wide), wide)
        return cut, self.make.invert(fits), self.make("CMPLT", whole[-1], 0)

    def saturating(self, name: str, a: Words, b: Words, bits: int) -> Words:
        make, integers, signed = self.make, self.integers, name[0] == "s"
        least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
        if bits < 31:
            x, y = (integers.extend(value, bits, signed)[0] for value in (a, b))
            return (make("MAX", make("MIN", make(name[1:].upper(), x, y), most), least),)
        if bits == 32 and signed:
            return (make(name.upper(), a[0], b[0]),)
        if bits == 32:
            if name == "usub":
                return (make("SELECT", make("CMPLTU", a[0], b[0]), 0, make("SUB", a[0], b[0])),)
            total = make("ADD", a[0], b[0])
            return (make("SELECT", make("CMPLTU", total, a[0]), -1, total),)
        cut, overflowed, negative = self.with_overflow(name, a, b, bits)
        return integers.select(
            overflowed, integers.select(negative, constant(least, bits), constant(most, bits)), cut
        )

    def funnel(self, left: bool, a: Words, b: Words, count: Words, bits: int) -> Words:
        make, integers = self.make, self.integers
        shift = self.divide("urem", (integers.extend(count, bits, False)[0],), (bits,), 32, False)[0]
        if isinstance(shift, int) and shift:
            shift = bits - shift if left else shift
            if bits == 32:
                return (make("FUNNEL", b[0], a[0], info=shift),)
            return integers.each(
                "OR", integers.shift_left(a, bits - shift), integers.shift_right(b, shift, bits, False)
            )
        rest = make("SUB", bits - 1, shift)
        if left:
            b = integers.shift_right(b, 1, bits, False)
        else:
            a, shift, rest = integers.shift_left(a, 1), rest, shift
        return integers.each("OR", integers.shift_left(a, shift), integers.shift_right(b, rest, bits, False))

    def intrinsic(self, name: str, operands: list[Words], types: list[Type], result: Type) -> Words:
        """One of LLVM's, by its name without `llvm.` and the types."""
        make, integers, bits = self.make, self.integers, types[0].bits
        a, b = operands[0], operands[min(1, len(operands) - 1)]
        match name.split("."):
            case [word] if word in _EXTREMES:
                return integers.extreme(_EXTREMES[word], a, b, bits)
            case [word] if word in _RENAMED or _LIBRARY.fullmatch(word):
                return self.library(_RENAMED.get(word, word), operands, types[0], result)
            case ["abs"]:
                a = integers.extend(a, bits, True)
                # ABS saturates, so it will do unless the most negative word must come out as itself.
                if len(a) == 1 and (b == (1,) or within(a[0], -MOST, MOST)):
                    return (make("ABS", a[0]),)
                return integers.select(make("CMPLT", a[-1], 0), integers.negate(a, 32 * len(a)), a)
            case ["ctlz" | "cttz" | "ctpop" as word]:
                counters = {"ctlz": integers.leading_zeros, "cttz": integers.trailing_zeros}
                return integers.extend((counters.get(word, integers.population)(a, bits),), 32, False, bits)
            case ["bswap" | "bitreverse" as word]:
                return integers.reverse(a, bits, 8 if word == "bswap" else 1)
            case ["fshl" | "fshr" as word]:
                return self.funnel(word == "fshl", a, b, operands[2], bits)
            case ["sadd" | "ssub" | "uadd" | "usub" as word, "sat"]:
                return self.saturating(word, a, b, bits)
            case ["scmp" | "ucmp" as word]:
                above, below = (integers.less(x, y, bits, word == "scmp") for x, y in ((b, a), (a, b)))
                return integers.extend((make("SUB", above, below),), 32, True, result.bits)
            case ["fabs"]:
                return self.magnitude(a)
            case ["copysign"]:
                return *a[:-1], make("OR", self.magnitude(a)[-1], make("AND", b[-1], LEAST))
            case ["fmuladd"]:
                return self.float_helper("fadd", self.float_helper("fmul", a, b, bits), operands[2], bits)
            case ["powi"]:
                return self.helper(f"__powi{'s' if bits == 32 else 'd'}f2", operands, len(a))
            case ["is", "fpclass"]:
                return (self.classify(a, bits, as_number(b) or 0),)
            case ["ptrmask"]:
                return integers.each("AND", a, b)
            case ["expect" | "threadlocal" | "annotation" | "canonicalize", *_]:
                return a
            case ["hexagon", "M4", "pmpyw"]:  # What Clang makes of some CRC loops.
                return self.helper("__ts_carryless_multiply", operands, 2)
        raise Unsupported(f"the built-in function '{name}'")


def _letter(bits: int) -> str:
    if bits not in (32, 64):
        raise Unsupported(f"arithmetic on {bits}-bit floating-point numbers")
    return "f" if bits == 32 else "d"


def _infinity(bits: int) -> Words:
    return (0x7F800000,) if _letter(bits) == "f" else (0, 0x7FF00000)


def _integer_suffix(bits: int, signed: bool) -> str:
    """As the EABI's helpers spell the type."""
    if bits > 64:
        raise Unsupported("a conversion between floats and integers wider than 64 bits")
    return ("lli" if signed else "ull") if bits > 32 else "i" if signed or bits < 32 else "u"
