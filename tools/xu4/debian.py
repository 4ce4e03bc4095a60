"""Debian 12's source packages, unpacked in the build cache. The system's apt settings are left alone."""

import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path

from target_sim.toolchain.cache import cache_folder

_RELEASE = "bookworm"
_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _mirror() -> str:
    """Where this system's apt gets its own release from."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    command = [
        "apt-get",
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI)",
        f"Release: {release}",
    ]
    mirrors = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    if not mirrors:
        raise SystemExit(f"apt has no source for {release}: run this on Debian")
    return mirrors[0]


def source_tree(package: str, *parts: str) -> Path:
    """The upstream tree; only the paths that start with one of `parts` are unpacked."""
    root = cache_folder() / "debian"
    tree = root / package
    if tree.is_dir():
        return tree
    (root / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (root / "sources.list").write_text(f"deb-src [signed-by={_KEYS}] {_mirror()} {_RELEASE} main\n")
    settings = {
        "Etc::SourceList": root / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": root / "lists",
        "Cache": root,
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{name}={value}" for name, value in settings.items())]
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "source", "--download-only", package], cwd=scratch, check=True)
        with tarfile.open(next(Path(scratch).glob("*.orig.tar.?z"))) as archive:
            members = [member for member in archive if member.name.partition("/")[2].startswith(parts)]
            archive.extractall(scratch, members, filter="data")
        (Path(scratch) / members[0].name.partition("/")[0]).rename(tree)
    return tree
