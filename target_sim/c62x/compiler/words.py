"""Integer arithmetic of any width, in 32-bit words."""

from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.nodes import MOST, Node, Value, Words, range_of, within
from target_sim.c62x.compiler.ranges import of_bits
from target_sim.c62x.isa import sext


class Unsupported(Exception):
    """A construct that cannot be compiled. Whoever knows its line turns this into a `BuildError`."""


def word_count(bits: int) -> int:
    return (bits + 31) // 32


def constant(number: int, bits: int) -> Words:
    return tuple(sext(number >> 32 * index, 32) for index in range(word_count(bits)))


def as_number(words: Words) -> int | None:
    """The signed value of the words, if they are all constant."""
    numbers = [word & 0xFFFFFFFF for word in words if isinstance(word, int)]
    if len(numbers) < len(words):
        return None
    return sext(sum(number << 32 * index for index, number in enumerate(numbers)), 32 * len(words))


class Integers:
    def __init__(self, make: Algebra) -> None:
        self.make = make

    def extend(self, a: Words, bits: int, signed: bool, to_bits: int = 0) -> Words:
        """Fill the top word, and further words up to `to_bits`."""
        top = self.make.field(a[-1], 0, (bits - 1) % 32 + 1, signed)
        extra = word_count(to_bits) - len(a)
        return *a[:-1], top, *([self.make("SHR", top, 31) if signed else 0] * extra if extra > 0 else [])

    def truncate(self, a: Words, bits: int) -> Words:
        return (self.make.field(a[0], 0, 1),) if bits == 1 else a[: word_count(bits)]

    def each(self, op: str, a: Words, b: Words) -> Words:
        return tuple(self.make(op, x, y) for x, y in zip(a, b, strict=True))

    def select(self, condition: Value, a: Words, b: Words) -> Words:
        return tuple(self.make("SELECT", condition, x, y) for x, y in zip(a, b, strict=True))

    def add(self, a: Words, b: Words, bits: int, subtract: bool = False) -> Words:
        make, op = self.make, "SUB" if subtract else "ADD"
        if len(a) == 1:
            return (make(op, a[0], b[0]),)
        if len(a) == 2:
            return make.results(
                make("DIFFERENCE" if subtract else "SUM", *a, *b, info=40 if bits <= 40 else 64)
            )
        carry = make("CMPLTU", a[0], b[0]) if subtract else make("CMPLTU", make(op, a[0], b[0]), a[0])
        rest = self.add(a[1:], b[1:], bits - 32, subtract)
        return make(op, a[0], b[0]), *self.add(rest, (carry, *[0] * (len(a) - 2)), bits - 32, subtract)

    def negate(self, a: Words, bits: int) -> Words:
        return self.add((0,) * len(a), a, bits, subtract=True)

    def as_word(self, a: Words) -> bool | None:
        """Whether the value is its low word taken as signed, or as unsigned; None if it is neither."""
        sign = self.make("SHR", a[0], 31)
        return True if all(x == sign for x in a[1:]) else False if all(x == 0 for x in a[1:]) else None

    def multiply(self, a: Words, b: Words, bits: int) -> Words:
        make = self.make
        if bits <= 16:
            x, y = (v if within(v, -32768, 32767) else make.field(v, 0, 16, True) for v in (a[0], b[0]))
            return (make("MUL", x, y),)
        if len(a) == 1:
            return (make("MUL", a[0], b[0]),)
        if len(a) == 2:
            signs = self.as_word(a), self.as_word(b)
            low, high = make.results(make("PRODUCT", a[0], b[0], info=(bool(signs[0]), bool(signs[1]))))
            for sign, own, other in ((signs[0], a, b), (signs[1], b, a)):
                if sign is None:
                    high = make("ADD", high, make("MUL", own[1], other[0]))
            return low, high
        total: Words = (0,) * len(a)
        for i, x in enumerate(a):
            for j, y in enumerate(b[: len(a) - i]):
                part = (0,) * (i + j) + make.results(make("PRODUCT", x, y, info=(False, False)))
                total = self.add(total, (part + (0,) * len(a))[: len(a)], 32 * len(a))
        return total

    def shift_left(self, a: Words, count: Value) -> Words:
        make = self.make
        if len(a) == 1:
            return (make("SHL", a[0], count),)
        if isinstance(count, int):
            count = min(count & 0xFFFF, 32 * len(a))
            padded = (0,) * word_count(count) + a + (0,)
            return self._window(padded, -count % 32)[: len(a)]
        low, high = self._pair(a)
        # The shifter takes six bits of the count, and 32 to 63 shift everything out.
        across = make("SHRU", low, make("SUB", 32, count))
        if not within(count, 0, 32):
            across = make("OR", across, make("SHL", low, make("ADD", count, -32)))
        return make("SHL", low, count), make("OR", make("SHL", high, count), across)

    def shift_right(self, a: Words, count: Value, bits: int, signed: bool) -> Words:
        make, op = self.make, "SHR" if signed else "SHRU"
        if bits == 40 and not isinstance(count, int):
            return make.results(make("PAIRED", *a, count, info=(op, (2, 1), 2)))
        a = self.extend(a, bits, signed)
        if len(a) == 1:
            return (make(op, a[0], count),)
        if isinstance(count, int):
            skipped, count = divmod(min(count & 0xFFFF, bits - 1), 32)
            fill = make("SHR", a[-1], 31) if signed else 0
            kept = *self._window(a[skipped:], count), make(op, a[-1], count)
            return kept + (fill,) * skipped
        low, high = self._pair(a)
        near = make("OR", make("SHRU", low, count), make("SHL", high, make("SUB", 32, count)))
        far = make(op, high, make("ADD", count, -32))
        return make("SELECT", make("CMPLTU", count, 32), near, far), make(op, high, count)

    def _window(self, a: Words, count: int) -> Words:
        """All but the top word, shifted right."""
        return tuple(
            self.make("FUNNEL", *a[i : i + 2], info=count) if count else a[i] for i in range(len(a) - 1)
        )

    def _pair(self, a: Words) -> Words:
        if len(a) > 2:
            raise Unsupported("a variable shift of an integer wider than 64 bits")
        return a

    def equal(self, a: Words, b: Words, bits: int) -> Value:
        make = self.make
        signed = any(isinstance(x[-1], Node) and within(x[-1], *of_bits(bits, True)) for x in (a, b))
        signed = (
            signed
            and 1 < bits < 32
            and not any(isinstance(x[0], Node) and x[0].range[0] == 0 for x in (a, b))
        )
        a, b = self.extend(a, bits, signed), self.extend(b, bits, signed)
        if len(a) > 1 and as_number(b) == 0:
            return make("CMPEQ", make.total("OR", list(a)), 0)
        return make.total("AND", list(self.each("CMPEQ", a, b)))

    def less(self, a: Words, b: Words, bits: int, signed: bool) -> Value:
        make = self.make
        a, b = self.extend(a, bits, signed), self.extend(b, bits, signed)
        if signed and len(a) > 1 and self.as_word(a) and self.as_word(b):
            return make("CMPLT", a[0], b[0])
        result: Value = 0
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            below = make("CMPLT" if signed and index == len(a) - 1 else "CMPLTU", x, y)
            result = make("OR", below, make("AND", make("CMPEQ", x, y), result)) if index else below
        return result

    def compare(self, predicate: str, a: Words, b: Words, bits: int) -> Value:
        """By LLVM's name for the comparison."""
        if predicate in ("eq", "ne"):
            return self.make("XOR", self.equal(a, b, bits), int(predicate == "ne"))
        if predicate[1:] in ("gt", "le"):
            a, b = b, a
        return self.make("XOR", self.less(a, b, bits, predicate[0] == "s"), int(predicate[2] == "e"))

    def extreme(self, op: str, a: Words, b: Words, bits: int) -> Words:
        """MIN, MAX, MINU or MAXU."""
        signed = not op.endswith("U")
        a, b = self.extend(a, bits, signed), self.extend(b, bits, signed)
        if len(a) == 1:
            return (self.make(op, a[0], b[0]),)
        return self.select(self.less(a, b, bits, signed), *((a, b) if op.startswith("MIN") else (b, a)))

    def divide_by_constant(self, a: Words, divisor: int, signed: bool, exact: bool = False) -> Words | None:
        """The quotient of extended words, or None where the helper must do it."""
        make, bits = self.make, 32 * len(a)
        divisor = divisor if signed else divisor % (1 << bits)
        if divisor < 0:
            quotient = self.divide_by_constant(a, -divisor, True, exact)
            return quotient and self.negate(quotient, bits)
        signed = signed and not within(a[-1], 0, MOST)
        if divisor.bit_count() == 1:
            if signed and not exact:
                bias = self.each("AND", (make("SHR", a[-1], 31),) * len(a), constant(divisor - 1, bits))
                if len(a) == 1 and divisor == 2:
                    bias = (make("SHRU", a[0], 31),)
                a = self.add(a, bias, bits)
            return self.shift_right(a, divisor.bit_length() - 1, bits, signed)
        return (self._by_reciprocal(a[0], divisor, signed),) if len(a) == 1 and divisor else None

    def _by_reciprocal(self, a: Value, divisor: int, signed: bool) -> Value:
        """Granlund and Montgomery, "Division by invariant integers using multiplication", 1994."""
        make, (least, most) = self.make, range_of(a)
        largest = max(-least, most) if signed or least >= 0 else (1 << 32) - 1
        # The factor exceeds 2**shift / divisor by an error too small to carry any dividend over an integer.
        shift = next(s for s in range(1, 66) if (-(1 << s) % divisor) * largest < 1 << s)
        factor = -(-(1 << shift) // divisor)
        if factor * largest <= MOST:
            quotient = make("SHR", make("MUL", a, factor), min(shift, 31))
        elif factor >> 32:
            high = make.results(make("PRODUCT", a, factor, info=(False, False)))[1]
            quotient = make("SHRU", make("ADD", make("SHRU", make("SUB", a, high), 1), high), shift - 33)
        else:
            product = make.results(make("PRODUCT", a, factor, info=(signed, False)))
            quotient = self.shift_right(product, shift, 64, signed)[0]
        return make("SUB", quotient, make("SHR", a, 31)) if signed else quotient

    def leading_zeros(self, a: Words, bits: int) -> Value:
        make, count = self.make, None
        for word in self.extend(a, bits, False):
            here = make("LMBD", 1, word)
            count = here if count is None else make("SELECT", word, here, make("ADD", count, 32))
        return make("SUB", count or 0, -bits % 32)

    def trailing_zeros(self, a: Words, bits: int) -> Value:
        below = self.each("AND", self.add(a, (-1,) * len(a), bits), self.each("XOR", a, (-1,) * len(a)))
        return self.make("SUB", bits, self.leading_zeros(below, bits))

    def population(self, a: Words, bits: int) -> Value:
        make, counts = self.make, []
        for x in self.extend(a, bits, False):
            x = make("SUB", x, make("AND", make("SHRU", x, 1), 0x55555555))
            x = make("ADD", make("AND", x, 0x33333333), make("AND", make("SHRU", x, 2), 0x33333333))
            x = make("AND", make("ADD", x, make("SHRU", x, 4)), 0x0F0F0F0F)
            x = make("ADD", x, make("SHRU", x, 8))
            counts.append(make.field(make("ADD", x, make("SHRU", x, 16)), 0, 6))
        return make.total("ADD", counts)

    def reverse(self, a: Words, bits: int, unit_bits: int) -> Words:
        """Reverse the order of the bytes or the bits."""
        make, words = self.make, []
        if bits == 16 and unit_bits == 8:
            return (make("OR", make("SHL", a[0], 8), make.field(a[0], 8, 8)),)
        for x in reversed(a):
            x = make("OR", make("SHL", x, 16), make("SHRU", x, 16))
            for size, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
                if size >= unit_bits:
                    up = make("SHL", make("AND", x, mask), size)
                    x = make("OR", up, make("AND", make("SHRU", x, size), mask))
            words.append(x)
        return self.shift_right(tuple(words), -bits % 32, 32 * len(a), False)

    def concatenate(self, pieces: list[Words], piece_bits: int) -> Words:
        """Equal pieces side by side, the first lowest."""
        bits = piece_bits * len(pieces)
        total = constant(0, bits)
        for index, piece in enumerate(pieces):
            placed = self.shift_left(self.extend(piece, piece_bits, False, bits), index * piece_bits)
            total = self.each("OR", total, placed)
        return total

    def extract(self, a: Words, lowest: int, bits: int) -> Words:
        return self.truncate(self.shift_right(a, lowest, 32 * len(a), False), bits)
