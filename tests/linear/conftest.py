import pytest

import target_sim as ts


@pytest.fixture
def linear(write):
    """Builds the text of a `.sa` file, with any other files as name=text, `_` standing for the dot."""

    def linear(text, opt=2, **others):
        paths = [write(".".join(name.rsplit("_", 1)), source) for name, source in others.items()]
        return ts.build([write("kernel.sa", text), *paths], board="c6201", opt=opt)

    return linear
