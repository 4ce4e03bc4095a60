"""Fixed-point formats and arithmetic on raw NumPy integers or fxpmath's `Fxp`."""

from target_sim.fixed.elementwise import add, dequantize, divide, multiply, quantize, requantize, subtract
from target_sim.fixed.formats import Format
from target_sim.fixed.operands import from_bits, to_fxp
from target_sim.fixed.rounding import Overflows
from target_sim.fixed.sums import convolve, dot, matmul

__all__ = [
    "Format",
    "Overflows",
    "add",
    "convolve",
    "dequantize",
    "divide",
    "dot",
    "from_bits",
    "matmul",
    "multiply",
    "quantize",
    "requantize",
    "subtract",
    "to_fxp",
]
