"""Linked ELF files as images."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from msgspec.structs import asdict, replace

from target_sim.errors import BuildError
from target_sim.image import Image, LineTable, Note, Section, Symbol
from target_sim.toolchain.cache import depend
from target_sim.toolchain.dwarf import Declarations, read_declarations, read_lines

MAX_FILE_BYTES = 256 << 20
MAX_SECTION_BYTES = 2 << 30
MACHINES = {"EM_ARM": "32-bit ARM", "EM_TI_C6000": "TMS320C6000"}

_ARM_ABS32, _ARM_GLOB_DAT, _ARM_JUMP_SLOT, _ARM_RELATIVE = 2, 21, 22, 23
_ARM_BRANCHES = {10, 28, 29, 30, 51}  # THM_CALL, CALL, JUMP24, THM_JUMP24 and THM_JUMP19


def load_elf(path: Path, machine: str, base: int = 0) -> Image:
    """A user's ELF file, which must be for `machine`. A position-independent one is moved to `base`."""
    depend(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BuildError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB", path)
    try:
        elf = ELFFile(io.BytesIO(path.read_bytes()))
        _check_header(elf, machine)
        if elf["e_type"] == "ET_EXEC":
            return _read(elf, 0)
        return _relocate(elf, _read(elf, base), base)
    except BuildError as error:
        raise BuildError(error.cause, path, fix=error.fix) from None
    except Exception as error:  # pyelftools raises whatever its parsers meet in a damaged file
        raise BuildError(f"the ELF file is damaged or cut short ({error})", path) from None


def read_elf(data: bytes) -> Image:
    """What our own link produced."""
    return _read(ELFFile(io.BytesIO(data)), 0)


def object_symbols(data: bytes) -> tuple[list[str], list[str]]:
    """The global names that an object file defines, and those that it needs."""
    table = ELFFile(io.BytesIO(data)).get_section_by_name(".symtab")
    shared = [s for s in (table.iter_symbols() if table else ()) if s["st_info"]["bind"] != "STB_LOCAL"]
    return (
        [s.name for s in shared if s["st_shndx"] != "SHN_UNDEF"],
        [s.name for s in shared if s["st_shndx"] == "SHN_UNDEF"],
    )


def arm_callees(data: bytes) -> set[str]:
    """The names that an ARM object file branches to."""
    elf = ELFFile(io.BytesIO(data))
    return {
        _symbol_table(elf).get_symbol(relocation["r_info_sym"]).name
        for table in elf.iter_sections("SHT_REL")
        if table.name.startswith(".rel.text")
        for relocation in table.iter_relocations()
        if relocation["r_info_type"] in _ARM_BRANCHES
    } - {""}


def _check_header(elf: ELFFile, machine: str) -> None:
    if elf["e_machine"] != machine:
        found = MACHINES.get(elf["e_machine"], str(elf["e_machine"]).removeprefix("EM_"))
        raise BuildError(f"this ELF file is for {found}, but the board runs {MACHINES[machine]} code")
    if not elf.little_endian:
        raise BuildError("this ELF file is big-endian", fix="Build it little-endian.")
    if elf["e_type"] != "ET_EXEC" and (elf["e_type"], machine) != ("ET_DYN", "EM_ARM"):
        raise BuildError("this ELF file is not a linked program", fix="Link it, or pass its sources.")
    if not _symbol_table(elf):
        raise BuildError("this ELF file has no symbols, so no function can be found", fix="Do not strip it.")


def _symbol_table(elf: ELFFile) -> Any:
    return elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")


def _read(elf: ELFFile, base: int) -> Image:
    sections = dict(_sections(elf, base))
    lines, declarations = LineTable(), Declarations()
    if elf.has_dwarf_info(strict=True):
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        lines, declarations = read_lines(dwarf, base), read_declarations(dwarf)
    return Image(
        sections=tuple(sorted(sections.values(), key=lambda section: section.address)),
        symbols=tuple(_symbols(elf, sections, base)),
        lines=lines,
        elf_flags=elf["e_flags"],
        **asdict(declarations),
    )


def _sections(elf: ELFFile, base: int) -> Iterator[tuple[int, Section]]:
    for index, section in enumerate(elf.iter_sections()):
        flags, size = section["sh_flags"], section["sh_size"]
        if not flags & SH_FLAGS.SHF_ALLOC or flags & SH_FLAGS.SHF_TLS or not size:
            continue
        if size > MAX_SECTION_BYTES:
            raise BuildError(f"section {section.name} takes {size:,} bytes, more than any board has")
        zeroed = section["sh_type"] == "SHT_NOBITS"
        data = b"" if zeroed else section.data()
        if not zeroed and len(data) != size:
            raise BuildError(f"the ELF file is cut short in section {section.name}")
        writable, executable = bool(flags & SH_FLAGS.SHF_WRITE), bool(flags & SH_FLAGS.SHF_EXECINSTR)
        yield index, Section(section.name, base + section["sh_addr"], size, data, writable, executable)


def _symbols(elf: ELFFile, sections: dict[int, Section], base: int) -> Iterator[Symbol]:
    entries = [s for s in _symbol_table(elf).iter_symbols() if s.name]
    arm = elf["e_machine"] == "EM_ARM"
    # A label with no type has no Thumb bit: the mapping symbols $a and $t say what it marks.
    modes = sorted((s["st_value"], s.name[1] == "t") for s in entries if arm and s.name[:2] in ("$a", "$t"))
    for entry in entries:
        kind, value, size = entry["st_info"]["type"], entry["st_value"], entry["st_size"]
        local = entry["st_info"]["bind"] == "STB_LOCAL"
        if kind in ("STT_FILE", "STT_SECTION", "STT_TLS") or entry.name.startswith(("$", ".L")):
            continue
        if entry["st_shndx"] == "SHN_UNDEF":
            continue
        section = sections.get(entry["st_shndx"])
        if section is None:
            yield Symbol(entry.name, value, 0, "absolute", local)
        elif kind == "STT_OBJECT" or not section.executable:
            yield Symbol(entry.name, base + value, size, "object", local)
        else:
            mode = bisect_right(modes, (value, True)) - 1
            thumb = arm and (bool(value & 1) or (mode >= 0 and modes[mode][1]))
            address = base + (value & ~1 if arm else value)
            is_function = kind == "STT_FUNC" or not local
            yield Symbol(entry.name, address, size, "function" if is_function else "label", local, thumb)


def _relocate(elf: ELFFile, image: Image, base: int) -> Image:
    """Does the dynamic loader's work for a position-independent ARM file."""
    contents = [bytearray(section.data) for section in image.sections]
    starts = [section.address for section in image.sections]
    imports = set()
    for table in elf.iter_sections():
        if not isinstance(table, RelocationSection) or not table["sh_flags"] & SH_FLAGS.SHF_ALLOC:
            continue
        for relocation in table.iter_relocations():
            address, kind = base + relocation["r_offset"], relocation["r_info_type"]
            index = bisect_right(starts, address) - 1
            word = memoryview(contents[index])[address - starts[index] :][:4].cast("I")
            symbol = elf.get_section(table["sh_link"]).get_symbol(relocation["r_info_sym"])
            defined = symbol["st_shndx"] != "SHN_UNDEF"
            if kind == _ARM_RELATIVE:
                word[0] += base
            elif kind in (_ARM_ABS32, _ARM_GLOB_DAT, _ARM_JUMP_SLOT) and defined:
                word[0] = base + symbol["st_value"] + (word[0] if kind == _ARM_ABS32 else 0)
            else:
                word[0] = 0
                if symbol["st_info"]["bind"] != "STB_WEAK":
                    imports.add(symbol.name)
    text = f"not in the ELF file, so using them faults: {', '.join(sorted(imports))}; link it with -static"
    return replace(
        image,
        sections=tuple(
            replace(s, data=bytes(data)) for s, data in zip(image.sections, contents, strict=True)
        ),
        notes=(Note(text),) if imports else (),
    )
