"""The examples in the docs run, their links lead somewhere, and imports go one way."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MAY_IMPORT = {
    "board_models": set(),
    "c_kernels": set(),
    "target_sim": {"board_models", "c_kernels"},
    "host": {"board_models", "c_kernels", "target_sim"},
}


def examples(language):
    """A page's examples run in order, as one script. Those fenced as `py` or `console` need the reader's files."""
    found = (
        (page, re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)) for page in PAGES
    )
    return [pytest.param("".join(blocks), id=page.name) for page, blocks in found if blocks]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A scratch folder that looks like the repository, so that examples can write files."""
    for name in ("examples", "c_kernels"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("script", examples("python"))
def test_python_examples(script, checkout):
    exec(compile(script, "example", "exec"), {"__name__": "example"})


@pytest.mark.parametrize("script", examples("sh"))
def test_shell_examples(script, checkout):
    prelude = 'python() { "$PYTHON" -P "$@"; }; target-sim() { python -m host "$@"; }\n'
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(["bash", "-ec", prelude + script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text())
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    forbidden = {*MAY_IMPORT, "tools", "tests"} - MAY_IMPORT[package] - {package}
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                )
                assert not {name.partition(".")[0] for name in names} & forbidden, f"{path}:{node.lineno}"


def test_help_loads_no_heavy_library():
    script = (
        "import sys, host.cli.main, host.cli.profile; print(*sorted({'numpy', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "\n"
