import pytest

import target_sim as ts


@pytest.fixture
def build(write):
    """Builds files that are given as name=text, with `_` for the dot."""

    def build(board="c6201", options=None, **files):
        paths = [write(".".join(name.rsplit("_", 1)), text) for name, text in files.items()]
        return ts.build(paths, board, **(options or {}))

    return build
