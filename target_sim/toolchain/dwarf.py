"""Line tables, signatures and the types of globals, from DWARF."""

import posixpath
from collections.abc import Iterator
from typing import Any

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo
from msgspec import Struct
from msgspec.structs import replace

from target_sim.image import LineTable
from target_sim.signature import VOID, CType, Field, Kind, Parameter, Signature

_ENCODINGS: dict[int, tuple[Kind, bool]] = {
    2: ("bool", False),
    4: ("float", True),
    5: ("int", True),
    6: ("int", True),
    7: ("int", False),
    8: ("int", False),
}
_C_LANGUAGES = {0x01, 0x02, 0x0C, 0x1D, 0x2C}  # DW_LANG_C89, C, C99, C11 and C17
_QUALIFIERS = {"DW_TAG_volatile_type", "DW_TAG_restrict_type", "DW_TAG_atomic_type"}
_RECORDS: dict[str, Kind] = {"DW_TAG_structure_type": "struct", "DW_TAG_union_type": "union"}


class Declarations(Struct):
    """The fields of `Image` that have the same names."""

    signatures: dict[str, Signature] = {}
    variables: dict[str, CType] = {}
    records: dict[str, CType] = {}


def read_lines(dwarf: DWARFInfo, base: int = 0) -> LineTable:
    files: dict[str, int] = {}
    rows: dict[int, tuple[int, int]] = {}
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        if program is None:
            continue
        states = [entry.state for entry in program.get_entries() if entry.state]
        names = _file_names(dwarf, unit)
        sequence: dict[int, tuple[int, int]] = {}
        for state in states:
            if state.end_sequence:
                sequence.pop(state.address, None)
                rows |= sequence
                rows.setdefault(state.address, (0, 0))
                sequence = {}
            elif state.line:  # code that the compiler gives line 0 stays with the line before it
                sequence[state.address] = (files.setdefault(names[state.file], len(files)), state.line)
    addresses = sorted(rows)
    return LineTable(
        tuple(files),
        tuple(base + address for address in addresses),
        tuple(rows[address][0] for address in addresses),
        tuple(rows[address][1] for address in addresses),
    )


def _file_names(dwarf: DWARFInfo, unit: Any) -> list[str]:
    """By file number. Before DWARF 5 files and folders count from 1."""
    header = dwarf.line_program_for_CU(unit).header
    start = [] if header.version >= 5 else [""]
    home = _text(unit.get_top_DIE(), "DW_AT_comp_dir")
    folders = start + [name.decode(errors="replace") for name in header.include_directory]
    return start + [
        posixpath.normpath(
            posixpath.join(home, folders[entry.dir_index], entry.name.decode(errors="replace"))
        )
        for entry in header.file_entry
    ]


def read_declarations(dwarf: DWARFInfo) -> Declarations:
    found = Declarations()
    for unit in dwarf.iter_CUs():
        top = unit.get_top_DIE()
        if _value(top, "DW_AT_language") == 0x8001:  # assembly: its functions have no parameters to read
            continue
        types = _Types(found.records, unit.header.address_size)
        files = _file_names(dwarf, unit) if "DW_AT_stmt_list" in top.attributes else []
        for die in top.iter_children():
            name = _text(die, "DW_AT_name")
            if not name or "DW_AT_declaration" in die.attributes:
                continue
            external = "DW_AT_external" in die.attributes
            if die.tag == "DW_TAG_variable" and (external or name not in found.variables):
                found.variables[name] = types.of(die)
            # With line tables only, a function has a name but neither a line nor its types.
            described = die.tag == "DW_TAG_subprogram" and "DW_AT_decl_line" in die.attributes
            if described and (external or name not in found.signatures):
                found.signatures[name] = types.signature(die, files)
        types.finish()
    return found


def _value(die: DIE, name: str, default: Any = None) -> Any:
    return die.attributes[name].value if name in die.attributes else default


def _text(die: DIE, name: str) -> str:
    return str(_value(die, name, b"").decode(errors="replace"))


def _children(die: DIE, tag: str) -> Iterator[DIE]:
    return (child for child in die.iter_children() if child.tag == tag)


class _Types:
    def __init__(self, records: dict[str, CType], pointer_bytes: int) -> None:
        self._records = records
        self._pointer_bytes = pointer_bytes
        self._pointed_to: list[DIE] = []

    def signature(self, die: DIE, files: list[str]) -> Signature:
        is_c = _value(die.cu.get_top_DIE(), "DW_AT_language") in _C_LANGUAGES
        old_style = is_c and not _value(die, "DW_AT_prototyped")
        parameters = []
        for child in _children(die, "DW_TAG_formal_parameter"):
            type = self.of(child)
            if old_style and type.kind == "float":  # without a prototype, a float travels as a double
                type = replace(type, size_bytes=8, align_bytes=8)
            parameters.append(Parameter(_text(child, "DW_AT_name"), type))
        return Signature(
            self.of(die),
            tuple(parameters),
            any(True for _ in _children(die, "DW_TAG_unspecified_parameters")),
            files[_value(die, "DW_AT_decl_file", 0)] if files else None,
            _value(die, "DW_AT_decl_line"),
        )

    def of(self, owner: DIE, behind_pointer: bool = False) -> CType:
        """The type that a variable, member or another type refers to."""
        if "DW_AT_type" not in owner.attributes:
            return VOID
        die = owner.get_DIE_from_attribute("DW_AT_type")
        name, size = _text(die, "DW_AT_name"), _value(die, "DW_AT_byte_size", 0)
        if die.tag in _QUALIFIERS:
            return self.of(die, behind_pointer)
        if die.tag in _RECORDS:
            return self._record(die, behind_pointer)
        match die.tag:
            case "DW_TAG_typedef":
                return replace(self.of(die, behind_pointer), name=name)
            case "DW_TAG_const_type":
                inner = self.of(die, behind_pointer)
                spelt = inner.name if inner.kind == "pointer" or inner.const else f"const {inner.name}"
                return replace(inner, name=spelt, const=True)
            case "DW_TAG_base_type":
                kind, signed = _ENCODINGS.get(_value(die, "DW_AT_encoding"), ("other", False))
                kind = "other" if size > 8 else kind
                # Clang 19 records only the storage of a _BitInt. Ours is the 40-bit type.
                bits = _value(die, "DW_AT_bit_size", 40 if name.endswith("_BitInt") and size == 8 else 0)
                return CType(kind, name, size, max(size, 1), signed, bits=bits)
            case "DW_TAG_enumeration_type":
                signed = self.of(die).signed or "DW_AT_type" not in die.attributes
                return CType("int", f"enum {name}".strip(), size, size, signed)
            case "DW_TAG_pointer_type":
                target = self.of(die, behind_pointer=True)
                spelt = target.name + ("*" if target.name.endswith("*") else " *")
                return CType("pointer", spelt, self._pointer_bytes, self._pointer_bytes, target=target)
            case "DW_TAG_array_type":
                return self._array(die, behind_pointer)
            case "DW_TAG_subroutine_type":
                return CType("function", "function")
        return CType("other", name or "an unknown type", size)

    def _array(self, die: DIE, behind_pointer: bool) -> CType:
        result = element = self.of(die, behind_pointer)
        extents = ""
        for dimension in reversed(list(_children(die, "DW_TAG_subrange_type"))):
            count = _count(dimension)
            extents = f"[{'' if count is None else count}]{extents}"
            size = result.size_bytes * (count or 0)
            result = CType(
                "array", element.name + extents, size, result.align_bytes, target=result, count=count
            )
        # The calling conventions treat a vector unlike an array or struct of its elements.
        return replace(result, kind="other") if "DW_AT_GNU_vector" in die.attributes else result

    def _record(self, die: DIE, behind_pointer: bool) -> CType:
        kind = _RECORDS[die.tag]
        name = f"{kind} {_text(die, 'DW_AT_name')}".strip()
        shell = CType(kind, name, _value(die, "DW_AT_byte_size", 0), record=str(die.offset))
        if behind_pointer:
            self._pointed_to.append(die)
            return shell
        if shell.record not in self._records:
            fields = tuple(map(self._field, _children(die, "DW_TAG_member")))
            align = _value(die, "DW_AT_alignment") or max((f.type.align_bytes for f in fields), default=1)
            self._records[shell.record] = replace(shell, fields=fields, align_bytes=align)
        return self._records[shell.record]

    def finish(self) -> None:
        """Reads the structs behind pointers, which had to wait: they may hold what points to them."""
        while self._pointed_to:
            self._record(self._pointed_to.pop(), behind_pointer=False)

    def _field(self, die: DIE) -> Field:
        member = self.of(die)
        offset = _value(die, "DW_AT_data_member_location", 0)
        width = _value(die, "DW_AT_bit_size")
        if width is None:
            return Field(_text(die, "DW_AT_name"), member, offset)
        lowest = _value(die, "DW_AT_data_bit_offset")
        if lowest is None:  # DWARF 2 counts from the top of the storage unit
            lowest = 8 * (offset + _value(die, "DW_AT_byte_size")) - _value(die, "DW_AT_bit_offset") - width
        return Field(_text(die, "DW_AT_name"), member, lowest // 8, (lowest % 8, width))


def _count(dimension: DIE) -> int | None:
    """None for a flexible or variable length."""
    for name, extra in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1)):
        attribute = dimension.attributes.get(name)
        if attribute and isinstance(attribute.value, int) and "ref" not in attribute.form:
            return int(attribute.value) + extra
    return None
