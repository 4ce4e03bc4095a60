"""A run's layout as a TI linker command file."""

from collections import Counter
from pathlib import Path

from board_models import Board
from target_sim.c62x.linker.link import ARGUMENT_SECTION
from target_sim.image import Image, Section
from target_sim.memory.space import region_of
from target_sim.run import Run

FORMAT_VERSION = 1


def linker_command(run: Run) -> str:
    """Data gets exact addresses, since those decide its banks."""
    board, image = run.board, run.program.image
    regions = {name: region for name, region in board.regions.items() if not region.within}
    options, rules = [], []
    code = [section for section in image.sections if section.executable]
    for name in dict.fromkeys(section.name for section in code):
        rules += _code_rules(name, [section for section in code if section.name == name], image)
    rules += _data_rules(image, board)
    for buffer in run.memory.buffers:
        if buffer.kind in ("stack", "heap"):
            options.append(f"-{buffer.kind} 0x{buffer.size_bytes:X}")
            rules.append((".stack" if buffer.kind == "stack" else ".sysmem", f"> 0x{buffer.address:08X}"))
        elif buffer.kind == "argument":
            rules.append((ARGUMENT_SECTION + buffer.name.partition("/")[0], f"> 0x{buffer.address:08X}"))
    width = max(len(name) for name, _ in rules) + 2
    return "\n".join(
        (
            f"/* Written by target-sim place (format {FORMAT_VERSION}) for {board.name}: {run.cycles} cycles.",
            f"   A section {ARGUMENT_SECTION}x stands for the array that is passed as x. */",
            *options,
            "\nMEMORY\n{",
            *(
                f"    {name.upper() + ':':8} origin = 0x{region.address:08X}, length = 0x{region.size_bytes:08X}"
                for name, region in regions.items()
            ),
            "}\n\nSECTIONS\n{",
            *(f"    {_quoted(name):{width}} {where}" for name, where in rules),
            "}\n",
        )
    )


def _code_rules(name: str, parts: list[Section], image: Image) -> list[tuple[str, str]]:
    """Code in several parts has its functions listed in order, since that decides their cache lines."""
    if len(parts) == 1:
        return [(name, f"> 0x{parts[0].address:08X}")]
    first, *others = (
        [
            f"*({name}:{each.name})"
            for each in image.symbols_in(part.address, part.size_bytes, "function")
            if "$" not in each.name
        ]
        for part in parts
    )
    # Static functions may share a name, and then stay out of the first part, which is usually full.
    first = [each for each in first if not any(each in other for other in others)] + [f"*({name})"]
    return [
        (f"{name}{number or ''}", f"{{ {' '.join(listed)} }} > 0x{part.address:08X}")
        for number, (part, listed) in enumerate(zip(parts, [first, *others], strict=True))
    ]


def _data_rules(image: Image, board: Board) -> list[tuple[str, str]]:
    """Strings and static variables of several files may share a name, and are then told apart by file."""
    data = []
    for section in image.sections:
        if not section.executable and section.name not in (".stack", ".sysmem"):
            symbols = image.symbols_in(section.address, section.size_bytes, "object")
            name = f"{section.name}:{symbols[0].name}" if symbols else section.name
            data.append((section, name, Path(symbols[0].file).stem.lower() if symbols else ""))
    by_name = Counter(name for _, name, _ in data)
    by_file = Counter((name, stem) for _, name, stem in data)
    rules, unpinned = [], set()
    for section, name, stem in data:
        if name != section.name and by_file[name, stem] == 1:
            listed = f"{{ {_quoted(stem + '.obj')}({name}) }} " if by_name[name] > 1 else ""
            rules.append((name, f"{listed}> 0x{section.address:08X}"))
        elif name not in unpinned:
            unpinned.add(name)
            rules.append((name, f">> {region_of(section.address, board).upper()}"))
    return rules


def _quoted(name: str) -> str:
    return name if all(character.isalnum() or character in "._:$" for character in name) else f'"{name}"'
