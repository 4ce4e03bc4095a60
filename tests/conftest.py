from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of data sets and reference figures that may lie beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the data sets and reference figures in ../shared")
    return SHARED


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's own folder and returns its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its exit status, output and errors."""
    from host.cli.main import main

    def cli(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code or 0, *capsys.readouterr()

    return cli
