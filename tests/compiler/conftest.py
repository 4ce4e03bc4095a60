import pytest

import target_sim as ts


@pytest.fixture
def build(write):
    """Builds the text of a C file, for the C6201 unless told otherwise."""

    def build(text, board="c6201", **options):
        return ts.build(write("kernel.c", text), board=board, **options)

    return build
