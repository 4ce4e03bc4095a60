"""Expands the operations that the machine lacks. Above all, it builds products from 16-bit multiplies."""

from typing import NamedTuple

from target_sim.c62x.compiler.algebra import Algebra, is_flag, low_bits, test
from target_sim.c62x.compiler.graph import Substitution
from target_sim.c62x.compiler.nodes import MOST, Node, Value, parts, within
from target_sim.c62x.compiler.words import Integers
from target_sim.c62x.isa import sext

# By the halves taken, then by whether each is signed: both, the first only, the second only, neither.
_MULTIPLIES = {
    (False, False): ("MPY", "MPYSU", "MPYUS", "MPYU"),
    (True, True): ("MPYH", "MPYHSU", "MPYHUS", "MPYHU"),
    (True, False): ("MPYHL", "MPYHSLU", "MPYHULS", "MPYHLU"),
    (False, True): ("MPYLH", "MPYLSHU", "MPYLUHS", "MPYLHU"),
}

Test = tuple[Value, bool]
"""As `test` gives: it passes if the value is not zero, or if negated, if it is."""


class Half(NamedTuple):
    """What a multiplier reads."""

    register: Value
    high: bool
    signed: bool


def as_half(value: Value) -> Half | None:
    """The half of a register that equals `value`, if it fits 16 bits."""
    if isinstance(value, Node) and value.op == "FIELD" and value.info[:2] in ((0, 16), (16, 16)):
        return _half(value.args[0], value.info[0] == 16, value.info[2])
    if within(value, -32768, 32767) or within(value, 0, 65535):
        return Half(value, False, within(value, -32768, 32767))
    return None


def _half(value: Value, high: bool, signed: bool) -> Half:
    if isinstance(value, int):
        bits = value >> 16 * high & 0xFFFF
        return Half(sext(bits, 16), False, signed or bits < 0x8000)
    if not high:
        value = low_bits(value, 16)
        if isinstance(value, Node) and value.op == "FIELD" and value.info[:2] == (16, 16):
            return Half(value.args[0], True, signed)
    return Half(value, high, signed)


class Selection(Substitution):
    def __init__(self, make: Algebra, may_saturate: bool) -> None:
        super().__init__(make, {})
        self.integers, self.may_saturate = Integers(make), may_saturate

    def rebuild(self, node: Node) -> Value:
        if node.block:
            return node
        make, op, args = self.make, node.op, self.all(node.args)
        make.location = node.location
        match op:
            case "MUL":
                made = self.multiply(*args)
            case "SMPY":
                a, b = (_half(arg, False, True) for arg in args)
                made = make("S" + _MULTIPLIES[a.high, b.high][0], a.register, b.register)
            case "MIN" | "MAX" | "MINU" | "MAXU":
                made = self.saturation(node) or self.extreme(op, *args)
            case "RESULT" if isinstance(args[0], Node) and args[0].op == "PRODUCT":
                made = self.product(args[0])[node.info]
            case "RESULT" if isinstance(args[0], Node) and args[0].op in ("SUM", "DIFFERENCE"):
                made = self.wide_sum(args[0])[node.info]
            case "FUNNEL":
                made = self.scaled_product(node) or self.funnel(args[0], args[1], node.info)
            case "AND" | "OR" if all(map(is_flag, args)):
                made = self.implied(node) or self.logic(op, *args)
            case "SELECT":
                made = self.select(node, *args)
            case _:
                made = make.exactly(op, *args, info=node.info)
        if isinstance(made, Node) and not made.block:
            made.name, made.range = made.name or node.name, node.range
        return made

    def mpy(self, a: Half, b: Half) -> Value:
        if isinstance(b.register, int):
            a, b = b, a
        if a.register == 0:
            return 0
        if isinstance(a.register, int) and isinstance(b.register, int):
            return self.make("MUL", *(x.register if x.signed else x.register & 0xFFFF for x in (a, b)))  # type: ignore[operator]
        return self.make(
            _MULTIPLIES[a.high, b.high][2 * (not a.signed) + (not b.signed)], a.register, b.register
        )

    def multiply(self, a: Value, b: Value) -> Value:
        make, x, y = self.make, as_half(a), as_half(b)
        if x and y:
            return self.mpy(x, y)
        if isinstance(b, int):
            lowest = b & -b
            for op, rest in (("ADD", b - lowest), ("SUB", b + lowest)):
                if rest > 0 and rest.bit_count() == 1:
                    return make(
                        op, make("SHL", a, rest.bit_length() - 1), make("SHL", a, lowest.bit_length() - 1)
                    )
        if short := x or y:
            low, high = self.partials(short, b if x else a, True)
            return make("ADD", low, make("SHL", high, 16))
        return self.long_product(a, b, True, True)[0]

    def partials(self, short: Half, word: Value, signed: bool) -> tuple[Value, Value]:
        return self.mpy(short, _half(word, False, False)), self.mpy(short, _half(word, True, signed))

    def split_product(self, whole: Node) -> tuple[Value, Value, bool, bool] | None:
        """A product of a halfword and a word as `low + (high << 16)`, with whether each of those is signed."""
        for first in (0, 1):
            value, signed = whole.args[first], whole.info[1 - first]
            short = as_half(value) if whole.info[first] or within(value, 0, MOST) else None
            if short:
                return (
                    *self.partials(short, whole.args[1 - first], signed),
                    short.signed,
                    short.signed or signed,
                )
        return None

    def product(self, whole: Node) -> tuple[Value, Value]:
        make = self.make
        if split := self.split_product(whole):
            low, high, low_signed, high_signed = split
            middle = make("ADD", high, _shift(make, low, 16, low_signed))
            return make("ADD", low, make("SHL", high, 16)), _shift(make, middle, 16, high_signed)
        return self.long_product(whole.args[0], whole.args[1], *whole.info)

    def long_product(self, a: Value, b: Value, signed_a: bool, signed_b: bool) -> tuple[Value, Value]:
        make = self.make
        low, across = self.partials(_half(b, False, False), a, signed_a)
        other, top = self.partials(_half(b, True, signed_b), a, signed_a)
        first = make("ADD", across, make("SHRU", low, 16))
        second = make("ADD", other, make.field(first, 0, 16))
        carried = make("ADD", _shift(make, first, 16, signed_a), top)
        high = make("ADD", carried, _shift(make, second, 16, signed_b))
        return make("ADD", low, make("SHL", make("ADD", across, other), 16)), high

    def scaled_product(self, funnel: Node) -> Value | None:
        """The fixed-point idiom `(int64_t)word * halfword >> n` needs neither word of the product."""
        make, shift = self.make, funnel.info
        low, high = funnel.args
        if not (isinstance(low, Node) and isinstance(high, Node) and low.op == high.op == "RESULT"):
            return None
        whole = self(low.args[0])
        if not (isinstance(whole, Node) and whole.op == "PRODUCT"):
            return None
        if (
            low.args != high.args
            or (low.info, high.info) != (0, 1)
            or not (split := self.split_product(whole))
        ):
            return None
        low, high, low_signed, high_signed = split
        if shift <= 16:
            return make("ADD", make("SHL", high, 16 - shift), _shift(make, low, shift, low_signed))
        return _shift(make, make("ADD", high, _shift(make, low, 16, low_signed)), shift - 16, high_signed)

    def funnel(self, low: Value, high: Value, shift: int) -> Value:
        return self.make("ADD", self.make("SHRU", low, shift), self.make("SHL", high, 32 - shift))

    def wide_sum(self, whole: Node) -> tuple[Value, Value]:
        make, a, b = self.make, whole.args[:2], whole.args[2:]
        if whole.op == "DIFFERENCE":
            borrow = make("CMPLTU", a[0], b[0])
            return make("SUB", a[0], b[0]), make("SUB", a[1], make("ADD", b[1], borrow))
        # The running sum, if there is one, comes first, so that its recurrence is a single addition.
        if self.integers.as_word(a) is not None or parts(b[1], "PHI"):
            a, b = b, a
        signed = self.integers.as_word(b)
        if whole.info == 40 and signed is not None and not any(isinstance(word, int) for word in a):
            return make.results(make("PAIRED", b[0], *a, info=("ADD" if signed else "ADDU", (1, 2), 2)))
        low = make("ADD", a[0], b[0])
        return low, make("ADD", a[1], make("ADD", b[1], make("CMPLTU", low, b[0])))

    def extreme(self, op: str, a: Value, b: Value) -> Value:
        below = self.make.exactly("CMPLT" + op[3:], a, b)
        return self.make.exactly("SELECT", below, *((a, b) if op.startswith("MIN") else (b, a)))

    def saturation(self, node: Node) -> Value | None:
        """Clamping to a signed field is a saturating shift up and a plain one down."""
        other = {"MIN": "MAX", "MAX": "MIN"}.get(node.op, "")
        match parts(node.args[0], other), node.args[1]:
            case (value, int(inner)), int(outer) if self.may_saturate and inner == ~outer:
                most = outer if node.op == "MIN" else inner
                if most > 0 and not most & most + 1:
                    spare = 31 - most.bit_length()
                    return self.make("SHR", self.make("SSHL", self(value), spare), spare)
        return None

    def implied(self, node: Node) -> Value | None:
        """In `a && *p` the load gives zero if it is skipped, so testing it is enough. So too in `!a || !*p`."""
        make, either = self.make, node.op == "OR"
        tests = _conjuncts(node, negated=either)
        known = {each for passed in tests for each in _guards(passed)}
        if known.isdisjoint(tests):
            return None
        flags = [
            make("XOR", make.nonzero(v), int(negated)) for v, negated in tests if (v, negated) not in known
        ]
        return self(make("XOR", make.total("AND", flags), int(either)))

    def select(self, node: Node, condition: Value, a: Value, b: Value) -> Value:
        """`c ? (*p ? x : y) : y` needs no test of `c` if the load is skipped without it."""
        match parts(node.args[1], "SELECT"):
            case (inner, _, otherwise) if otherwise == node.args[2] and test(node.args[0]) in _guards(
                test(inner)
            ):
                return a
        condition, negated = test(condition)
        return self.make.exactly("SELECT", condition, *((b, a) if negated else (a, b)))

    def logic(self, op: str, a: Value, b: Value) -> Value:
        """On flags, without computing their inverses."""
        make = self.make
        (x, not_x), (y, not_y) = (test(flag) if is_flag(test(flag)[0]) else (flag, False) for flag in (a, b))
        if not_x == not_y:
            joined = make.exactly({"AND": "OR", "OR": "AND"}[op] if not_x else op, x, y)
            return make.invert(joined) if not_x else joined
        plain, inverted = (y, x) if not_x else (x, y)
        if op == "AND":
            return make.exactly("CMPLT", inverted, plain)
        return make.invert(make.exactly("CMPLT", plain, inverted))


def _conjuncts(flag: Value, negated: bool = False) -> list[Test]:
    """Tests that all pass exactly when the flag is set, or if `negated`, when it is clear."""
    found: dict[Test, bool] = {}
    pending = [(flag, negated)]
    while pending:
        flag, negated = pending.pop()
        value, inverted = test(flag)
        if (key := (value, negated != inverted)) not in found:
            operands = parts(value, "OR" if key[1] else "AND")
            found[key] = not (operands and all(map(is_flag, operands)))
            pending += [] if found[key] else [(operand, key[1]) for operand in operands]
    return [key for key, is_simple in found.items() if is_simple]


def _guards(passed: Test) -> list[Test]:
    """A load that is not zero was made, so all that guards it has passed."""
    value, negated = passed
    return [] if negated else [each for guard in parts(value, "LOAD")[:1] for each in _conjuncts(guard)]


def _shift(make: Algebra, value: Value, count: int, signed: bool) -> Value:
    return make("SHR" if signed else "SHRU", value, count)
