"""Finds the public data sets in the `--data` folder, which has a folder for each, zipped inside or not."""

from pathlib import Path

from host.readers import Images


def parts_of(data: Path | None, name: str) -> list[Path]:
    """The set's zips, or else its folder. Empty if it is not there."""
    if data is None or not (data / name).is_dir():
        return []
    return sorted((data / name).glob("*.zip")) or [data / name]


def data_set(data: Path | None, name: str) -> Images | None:
    """For a set that comes in one part."""
    return next(map(Images, parts_of(data, name)), None)
