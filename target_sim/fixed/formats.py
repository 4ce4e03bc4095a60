"""Fixed-point formats."""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError

MAX_BITS = 64
MAX_FRACTION_BITS = 256
"""Either way. It keeps every step and bound a normal float64."""
WORDS = (8, 16, 32, 64)

_Q = re.compile(r"(uq|qu|u|sq|q|s)(?:([+-]?\d{1,9})\.)?([+-]?\d{1,9})", re.IGNORECASE)
_FXPMATH = re.compile(r"fxp-([su])(\d{1,9})/([+-]?\d{1,9})", re.IGNORECASE)
_NOTATIONS = "Write Q1.15 (the sign bit counts as an integer bit), UQ8.8 or fxp-s16/15."


@dataclass(frozen=True)
class Format:
    """A word of `bits` that holds its raw integer divided by 2 to the power `fraction_bits`."""

    bits: int
    fraction_bits: int
    signed: bool = True

    def __post_init__(self) -> None:
        for name in ("bits", "fraction_bits"):
            if not isinstance(value := getattr(self, name), Integral):
                raise ArgumentError(f"a format's {name} must be a whole number, not {value!r}")
            object.__setattr__(self, name, int(value))
        if not 1 <= self.bits <= MAX_BITS:
            raise ArgumentError(
                f"impossible format {self}: its word has {self.bits} bits, not 1 to {MAX_BITS}",
                fix=_NOTATIONS,
            )
        if abs(self.fraction_bits) > MAX_FRACTION_BITS:
            raise ArgumentError(
                f"impossible format {self}: more than {MAX_FRACTION_BITS} fraction bits either way"
            )

    @staticmethod
    def parse(text: "FormatLike", word_bits: int | None = None) -> "Format":
        """From `Q1.15`, `UQ8.8`, `S1.15`, `U8.8`, `fxp-s16/15`, or TI's `Q15`.

        `Q15` gives only the fraction bits. Its word is `word_bits`, or else the smallest C integer with room.
        """
        if isinstance(text, Format):
            return text
        if not isinstance(text, str):
            raise ArgumentError(f"{text!r:.60} is not a fixed-point format", fix=_NOTATIONS)
        return _parse(text, word_bits)

    @staticmethod
    def covering(low: float, high: float, bits: int, signed: bool = True) -> "Format":
        """The most precise format of `bits` whose integer bits span `low` to `high`."""
        if not (math.isfinite(low) and math.isfinite(high) and low <= high and (signed or low >= 0)):
            raise ArgumentError(f"no {'' if signed else 'unsigned '}format covers {low:g} to {high:g}")
        # The least value of a signed word is a power of two; the greatest is one step short of one.
        ends = [end for end in (high, math.nextafter(-low, 0)) if end > 0]
        integer_bits = math.frexp(max(ends, default=0.5))[1] + signed
        return Format(bits, max(-MAX_FRACTION_BITS, min(bits - integer_bits, MAX_FRACTION_BITS)), signed)

    @property
    def integer_bits(self) -> int:
        """The sign bit included."""
        return self.bits - self.fraction_bits

    @cached_property
    def min_raw(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @cached_property
    def max_raw(self) -> int:
        return self.min_raw + (1 << self.bits) - 1

    @cached_property
    def step(self) -> float:
        """The value of one least significant bit."""
        return math.ldexp(1, -self.fraction_bits)

    @property
    def min(self) -> float:
        return self.min_raw * self.step

    @property
    def max(self) -> float:
        return self.max_raw * self.step

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The smallest NumPy integer that holds a raw value."""
        word = next(word for word in WORDS if word >= self.bits)
        return np.dtype(f"{'int' if self.signed else 'uint'}{word}")

    @cached_property
    def _key(self) -> int:
        return hash((self.bits, self.fraction_bits, self.signed))

    def __hash__(self) -> int:
        return self._key  # every operation looks its constants up by format

    def __str__(self) -> str:
        return f"{'Q' if self.signed else 'UQ'}{self.integer_bits}.{self.fraction_bits}"

    def __repr__(self) -> str:
        return f"<Format {self}: {self.min:.6g} to {self.max:.6g} in steps of {self.step:.6g}>"


FormatLike = Format | str


@lru_cache(1024)
def _parse(text: str, word_bits: int | None) -> Format:
    spelling = text.strip().replace("\N{MINUS SIGN}", "-")
    if match := _FXPMATH.fullmatch(spelling):
        return Format(int(match[2]), int(match[3]), match[1].lower() == "s")
    if not (match := _Q.fullmatch(spelling)):
        raise ArgumentError(f"{text!r:.60} is not a fixed-point format", fix=_NOTATIONS)
    signed, last = "u" not in match[1].lower(), int(match[3])
    if match[2]:
        return Format(int(match[2]) + last, last, signed)
    if "q" not in match[1].lower():
        return Format(last, 0, signed)  # S16 and U8 are plain integers
    bits = word_bits or next((word for word in WORDS if word >= last + signed), last + signed)
    return Format(bits, last, signed)
