"""Numbers with units: `50 us`, `1 KiB`, `1.4 GHz`."""

import re
from functools import cache
from typing import Any, Literal

from target_sim.errors import InputError

Unit = Literal["second", "byte", "hertz", "joule"]

_EXAMPLES = {"second": "50 us", "byte": "1 KiB", "hertz": "1.4 GHz", "joule": "2 mJ"}
_QUANTITY = re.compile(r"\s*((?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*([^\W\d]{1,20})\s*")


def parse_quantity(text: object, unit: Unit) -> float:
    """The value in `unit`. The text is matched, never evaluated."""
    from pint import PintError

    fix = f'Write it as "{_EXAMPLES[unit]}".'
    if not (match := _QUANTITY.fullmatch(str(text))):
        bare = re.fullmatch(r"[\d._]+", str(text))
        raise InputError(
            f"{text!r} has no unit" if bare else f"{text!r} is not a number with a unit", fix=fix
        )
    if match[2].upper() == "KB" and match[2] != "kB":
        raise InputError(f"'{match[2]}' may mean 1000 or 1024 bytes", fix="Write kB or KiB.")
    try:
        scale = _registry().convert(1.0, _registry().get_name(match[2]), unit)
    except (PintError, ValueError):
        raise InputError(f"'{match[2]}' is not a unit like the {unit}", fix=fix) from None
    if scale < 1 if unit in ("byte", "hertz") else scale >= 1e6:
        raise InputError(f"'{match[2]}' has the wrong case: m is milli and M is mega", fix=fix)
    return float(f"{float(match[1]) * scale:.12g}")  # without the binary noise of the conversion


@cache
def _registry() -> Any:
    """Only our units: pint's own list takes a third of a second to load."""
    import pint

    return pint.UnitRegistry(
        [
            *(
                "pico- = 1e-12 = p-",
                "nano- = 1e-9 = n-",
                "micro- = 1e-6 = \u00b5- = \u03bc- = u-",
                "milli- = 1e-3 = m-",
            ),
            *("kilo- = 1e3 = k-", "mega- = 1e6 = M-", "giga- = 1e9 = G-"),
            *("kibi- = 2**10 = Ki-", "mebi- = 2**20 = Mi-", "gibi- = 2**30 = Gi-"),
            *("second = [time] = s = sec", "minute = 60 * second = min", "hertz = 1 / second = Hz = fps"),
            *("byte = [information] = B", "joule = [energy] = J"),
        ]
    )
