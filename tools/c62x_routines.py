"""Times the plain C of c_kernels/routines on the C6201, beside TI's hand assembly and GCC's code.

    python -m tools.c62x_routines CYCLES.csv [NAME]... [--gnu GNU_PREFIX] [--source FILE.c]

CYCLES.csv gives the `cycles` formula that TI publishes for each `name`. Every result is checked against the host.
In another source, a function named ROUTINE_as_ANYTHING is timed as a way of writing ROUTINE.
"""

import csv
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple, TextIO

import click
import numpy as np

import c_kernels
import target_sim as ts
from tools.gcc import Gcc

SOURCES = sorted((c_kernels.ROOT / "routines").glob("*.c"))

Arguments = Callable[[int], list[Any]]


class Routine(NamedTuple):
    function: str
    published_as: str
    arguments: Arguments
    """For a size n."""
    terms: Callable[[int], dict[str, int]]
    """The variables of TI's formula, for that size."""
    size: int = 1024
    """Cycles an element are the slope from here to twice this. 0 where the work is fixed."""


def _random(dtype: type, least: int, most: int) -> Callable[[int], np.ndarray]:
    return lambda count: np.random.default_rng([count, most]).integers(
        least, most, count, dtype, endpoint=True
    )


# Small enough that no sum overflows, and that the recursive filters are stable.
s16, s32, u8 = (
    _random(np.int16, -900, 900),
    _random(np.int32, -(2**31) + 1, 2**31 - 1),
    _random(np.uint8, 0, 255),
)
other16, u16, u32 = (
    _random(np.int16, -901, 901),
    _random(np.uint16, 0, 65535),
    _random(np.uint32, 0, 2**32 - 1),
)
s8, word, bit = _random(np.int8, -20, 20), _random(np.int32, -9, 9), _random(np.uint8, 0, 3)
TAPS, SIDE = 32, 64


def _vector(function: str, published_as: str, arguments: Arguments) -> Routine:
    return Routine(
        function, published_as, arguments, lambda n: {"nx": n, "nr": n, "nh": n, "n": n, "cols": n, "rows": 1}
    )


def _filter(function: str, published_as: str, arguments: Arguments) -> Routine:
    return Routine(
        function, published_as, arguments, lambda n: {"nr": n, "nx": n, "nh": TAPS, "nk": TAPS}, 128
    )


def _fir(n: int) -> list[Any]:
    return [s16(n + TAPS - 1), other16(TAPS), s16(n), TAPS, n]


def _threshold(n: int) -> list[Any]:
    return [u8(n), bit(n), n, 100]


def _search(size: int) -> Arguments:
    return lambda n: [u8(size * size), u8(SIDE * SIDE), SIDE, n, 8, u32(1)]


ROUTINES = [
    _vector("dot_product", "DSP_dotprod", lambda n: [s16(n), other16(n), n]),
    _vector("dot_and_energy", "DSP_dotp_sqr", lambda n: [s16(n), other16(n), word(1), n]),
    _vector("sum_of_squares", "DSP_vecsumsq", lambda n: [s16(n), n]),
    _vector("largest", "DSP_maxval", lambda n: [s16(n), n]),
    _vector("smallest", "DSP_minval", lambda n: [s16(n), n]),
    _vector("index_of_largest", "DSP_maxidx", lambda n: [s16(n), n]),
    _vector("multiply_words", "DSP_mul32", lambda n: [s32(n), s32(n)[::-1].copy(), word(n), n]),
    _vector("negate", "DSP_neg32", lambda n: [s32(n), word(n), n]),
    _vector("weighted_sum", "DSP_w_vec", lambda n: [s16(n), other16(n), 12345, s16(n), n]),
    _vector("block_exponent", "DSP_bexp", lambda n: [s32(n) >> 7, n]),
    _vector("copy_halfwords", "DSP_blk_move", lambda n: [s16(n), other16(n), n]),
    _vector("swap_bytes_16", "DSP_blk_eswap16", lambda n: [u16(n), u16(n), n]),
    _vector("swap_bytes_32", "DSP_blk_eswap32", lambda n: [u32(n), u32(n), n]),
    Routine(
        "matrix_multiply",
        "DSP_mat_mul",
        lambda n: [s16(n * TAPS), other16(TAPS * TAPS), s16(n * TAPS), n, TAPS, TAPS],
        lambda n: {"r1": n, "c1": TAPS, "c2": TAPS},
        16,
    ),
    Routine(
        "transpose",
        "DSP_mat_trans",
        lambda n: [s16(n * SIDE), other16(n * SIDE), n, SIDE],
        lambda n: {"rows": n, "cols": SIDE},
        24,
    ),
    Routine(
        "codebook_search", "DSP_minerror", lambda n: [s16(9 * 256), other16(9), word(1), 256], lambda n: {}, 0
    ),
    _filter("fir", "DSP_fir_r8", _fir),
    _filter("fir_general", "DSP_fir_gen", _fir),
    _filter(
        "fir_symmetric", "DSP_fir_sym", lambda n: [s16(n + 2 * TAPS), other16(TAPS + 1), s16(n), TAPS, n]
    ),
    _filter(
        "fir_complex", "DSP_fir_cplx", lambda n: [s16(2 * (n + TAPS)), other16(2 * TAPS), s16(2 * n), TAPS, n]
    ),
    _vector("fir_adaptive", "DSP_firlms2", lambda n: [s16(n), other16(n + 1), 700, n]),
    Routine(
        "autocorrelation",
        "DSP_autocor",
        lambda n: [s16(160 + n), s16(n), 160, n],
        lambda n: {"nx": 160, "nr": n},
        16,
    ),
    _vector("iir", "DSP_iir", lambda n: [s16(n + 4), other16(n + 4), s16(5), other16(5), n]),
    _filter("iir_lattice", "DSP_iirlat", lambda n: [s16(n), other16(TAPS), word(TAPS + 1), s16(n), TAPS, n]),
    _vector("above_to_white", "IMG_thr_gt2max", _threshold),
    _vector("up_to_black", "IMG_thr_le2min", _threshold),
    _vector("clamp_above", "IMG_thr_gt2thr", _threshold),
    _vector("clamp_below", "IMG_thr_le2thr", _threshold),
    _vector("widen_pixels", "IMG_pix_expand", lambda n: [u8(n), s16(n), n]),
    _vector("saturate_pixels", "IMG_pix_sat", lambda n: [s16(n), u8(n), n]),
    Routine(
        "sobel",
        "IMG_sobel",
        lambda n: [u8(SIDE * n), bit(SIDE * n), SIDE, n],
        lambda n: {"cols": SIDE, "rows": n},
        16,
    ),
    _vector("convolve_3x3", "IMG_conv_3x3", lambda n: [u8(3 * n + 2), bit(n), s8(9), n, n, 4]),
    _vector("correlate_3x3", "IMG_corr_3x3", lambda n: [u8(3 * n + 2), word(n), u8(9), n, n]),
    _vector("median_3x3", "IMG_median_3x3", lambda n: [u8(3 * n), bit(n), n]),
    _vector("perimeter", "IMG_perimeter", lambda n: [bit(3 * n), u8(n), n]),
    Routine("distance_8x8", "IMG_sad_8x8", lambda n: [u8(64), u8(8 * SIDE), SIDE], lambda n: {}, 0),
    Routine("distance_16x16", "IMG_sad_16x16", lambda n: [u8(256), u8(16 * SIDE), SIDE], lambda n: {}, 0),
    Routine("search_8x8", "IMG_mad_8x8", _search(8), lambda n: {"h": n, "v": 8}, 8),
    Routine("search_16x16", "IMG_mad_16x16", _search(16), lambda n: {"h": n, "v": 8}, 8),
    Routine(
        "quantise",
        "IMG_quantize",
        lambda n: [s16(64 * n), other16(64), 64, n, 8],
        lambda n: {"size": 64, "n": n},
        16,
    ),
    _vector("diffuse_errors", "IMG_errdif_bin", lambda n: [u8(n), s16(n + 1) >> 4, n, 127]),
    _vector("split_422", "IMG_yc_demux_le16", lambda n: [u8(2 * n), bit(n), bit(n // 2), bit(n // 2), n]),
    _vector("histogram", "IMG_histogram", lambda n: [u8(n), u16(256), n]),
]


def routines_in(program: ts.Program) -> list[Routine]:
    return [
        routine._replace(function=name)
        for routine in ROUTINES
        for name in program.image.signatures
        if name.partition("_as_")[0] == routine.function
    ]


def outcome(program: ts.Program, routine: Routine, size: int) -> tuple[ts.Run, list[Any]]:
    """The run, and everything that it computed."""
    arguments = routine.arguments(size)
    run = program.call(routine.function, *arguments)
    return run, [run.result, *(value.tolist() for value in arguments if isinstance(value, np.ndarray))]


def slope(routine: Routine, cycles: Callable[[int], float]) -> float:
    size = routine.size
    return (cycles(2 * size) - cycles(size)) / size if size else cycles(0)


def measured(program: ts.Program, host: ts.Program, routine: Routine) -> float:
    def cycles(size: int) -> float:
        run, results = outcome(program, routine, size)
        if results != outcome(host, routine, size)[1]:
            raise click.ClickException(f"{routine.function} differs from the host in {program.sources[0]}")
        return run.cycles or 0

    return slope(routine, cycles)


def published(formula: str, routine: Routine) -> float:
    names = {"__builtins__": {"max": max, "ceil": math.ceil, "floor": math.floor}}
    return slope(routine, lambda size: eval(formula, names, routine.terms(size)))


def with_gcc(prefix: Path, source: Path, folder: Path) -> list[ts.Program]:
    levels = [("2", []), ("3", ["-funroll-loops"]), ("3", ["-fmodulo-sched"])]
    return [
        Gcc(prefix, opt, Path(tempfile.mkdtemp(dir=folder))).build(source, ["-g", *flags])
        for opt, flags in levels
    ]


@click.command(help=__doc__)
@click.argument("table", type=click.File(encoding="utf-8"))
@click.argument("names", nargs=-1)
@click.option(
    "--gnu", type=click.Path(exists=True, path_type=Path), help="Also time GCC's best of three builds."
)
@click.option(
    "--source", "sources", type=click.Path(exists=True, path_type=Path), multiple=True, default=SOURCES
)
def main(table: TextIO, names: tuple[str, ...], gnu: Path | None, sources: tuple[Path, ...]) -> None:
    formulas = {row["name"]: row["cycles"] for row in csv.DictReader(table)}
    to_ti, to_gcc = [], []
    print("| Routine | TI's name | TI | Ours | Ours / TI |" + " GCC | GCC / ours |" * bool(gnu))
    with tempfile.TemporaryDirectory() as folder:
        for source in sources:
            host = ts.build(source, board="host")
            chosen = [routine for routine in routines_in(host) if routine.function.startswith(names or "")]
            others = with_gcc(gnu, source, Path(folder)) if gnu and chosen else []
            for routine in chosen:
                ours = measured(ts.build(source, board="c6201"), host, routine)
                ti = published(formulas[routine.published_as], routine)
                to_ti.append(ours / ti)
                row = f"| `{routine.function}` | {routine.published_as} | {ti:.4g} | {ours:.4g} | {ours / ti:.2f} |"
                if others:
                    gcc = min(measured(program, host, routine) for program in others)
                    to_gcc.append(gcc / ours)
                    row += f" {gcc:.5g} | {gcc / ours:.1f} |"
                print(row, flush=True)
    print(f"{len(to_ti)} routines take {geometric_mean(to_ti):.2f} times TI's cycles, in the geometric mean.")
    if to_gcc:
        print(f"GCC's code takes {geometric_mean(to_gcc):.1f} times ours.")


if __name__ == "__main__":
    main()
