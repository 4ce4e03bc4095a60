"""Figures as people read them."""

from collections.abc import Mapping, Sequence


def _scaled(value: float, units: Sequence[tuple[float, str]]) -> str:
    scale, name = next((unit for unit in units if abs(value) >= unit[0]), units[-1])
    return f"{value / scale:.4g} {name}"


def format_seconds(seconds: float) -> str:
    return _scaled(seconds, [(1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")])


def format_bytes(size_bytes: float) -> str:
    return _scaled(size_bytes, [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")])


def format_hz(rate_hz: float) -> str:
    return _scaled(rate_hz, [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz"), (1, "Hz")])


def format_share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def format_joules(joules: float) -> str:
    return _scaled(joules, [(1, "J"), (1e-3, "mJ"), (1e-6, "uJ"), (1e-9, "nJ")])


def format_stalls(stalls: Mapping[str, int], cycles: int) -> str:
    """The first two causes, as shares of `cycles`."""
    shares = [(cause, lost / cycles) for cause, lost in list(stalls.items())[:2]]
    return ", ".join(f"{cause} {share:.0%}" for cause, share in shares if share >= 0.005)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
