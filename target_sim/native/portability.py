"""Points out C that would not behave on `host` as it does on the boards."""

import re
from collections.abc import Sequence
from pathlib import Path

from target_sim.files import read_text
from target_sim.image import Image, Note
from target_sim.toolchain.libc import is_library

MAX_NOTES = 5

# Comments and literals match first, so that what they hold is passed over.
_WIDTH_DEPENDENT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|\blong(?:\s+(?:unsigned|signed|int))*\s+long\b|[\d.]*\.\w*"
    r"|(?P<double>\blong\s+double\b)"
    r"|(?P<long>\b(?:long|U?LONG_M(?:AX|IN)|(?:0[xX][\da-fA-F]+|\d+)(?:[uU]?[lL]|[lL][uU]))\b)",
    re.DOTALL,
)
_ADVICE = {
    "long": "`long` has 64 bits on host but 32 on the XU4, so results may differ; use int32_t or int64_t",
    "double": "`long double` is wider on host than on the boards, so results may differ; use double",
}


def long_notes(image: Image, sources: Sequence[Path]) -> tuple[Note, ...]:
    headers = {Path(file) for file in image.lines.files if not is_library(file)}
    headers |= {
        source.parent / name
        for source in sources
        for name in re.findall(r'#\s*include\s*"(.+?)"', read_text(source))
    }
    notes: dict[Note, None] = {}
    for file in filter(Path.is_file, dict.fromkeys([*sources, *sorted(headers)])):
        text = read_text(file)
        for match in _WIDTH_DEPENDENT.finditer(text):
            if match.lastgroup and len(notes) < MAX_NOTES:
                notes[Note(_ADVICE[match.lastgroup], str(file), text.count("\n", 0, match.start()) + 1)] = (
                    None
                )
    return tuple(notes)
