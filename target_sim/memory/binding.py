"""Matches a call's arguments to the signature, and collects everything that they point to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.image import Image
from target_sim.memory.arrays import check_array, dtype_of, element_of, fxp_integers, is_fxp
from target_sim.memory.values import Address, decode, describe, encode
from target_sim.signature import VOID, WORD, CType, Signature

_UNSIGNED_WORD = CType("int", "uint32_t", 4, 4)
_FLOAT = CType("float", "float", 4, 4, signed=True)
_DOUBLE = CType("float", "double", 8, 8, signed=True)


@dataclass(eq=False, slots=True)
class Referent:
    """An array, dict or list that the kernel gets the address of."""

    label: str
    value: Any
    pointer_type: CType
    array: np.ndarray
    """The caller's own array, or else a scratch one that holds the value as the target sees it."""
    type: CType | None = None
    """What a dict or list is laid out as."""
    address: int = 0

    @property
    def shares_memory(self) -> bool:
        return self.array is self.value

    @property
    def data(self) -> np.ndarray:
        return np.asarray(self.array).reshape(-1).view(np.uint8)


@dataclass(slots=True)
class Binding:
    """The values of one call. Pointers are written by `link`, once every referent has an address."""

    image: Image
    base: int
    """What the engine adds to an address to make a pointer."""
    pointer_bytes: int
    origin: object
    referents: list[Referent] = field(default_factory=list)
    addresses: list[int] = field(default_factory=list)
    """Where the `Address` values among the arguments point."""
    aliases: dict[str, str] = field(default_factory=dict)
    """For an object passed twice, its second label to its first."""
    _seen: dict[int, Referent] = field(default_factory=dict)
    _pending: list[tuple[Referent, bytearray]] = field(default_factory=list)
    _pointers: list[tuple[bytearray, int, Referent, int]] = field(default_factory=list)
    """Where each goes, what it points into and at which byte."""

    def arguments(
        self, function: str, signature: Signature | None, values: Sequence[Any], names: Sequence[str]
    ) -> list[tuple[str, CType, bytearray]]:
        """Each argument's label, type and bytes."""
        parameters = signature.parameters if signature else ()
        if signature and not len(parameters) <= len(values) <= (
            999 if signature.variadic else len(parameters)
        ):
            listed = ", ".join(f"{p.type.name} {p.name}".replace("* ", "*") for p in parameters)
            count = f"{len(parameters)} argument{'' if len(parameters) == 1 else 's'}"
            raise ArgumentError(f"{function}({listed}) takes {count}, but got {len(values)}")
        bound = []
        for index, value in enumerate(values):
            named = index < len(parameters)
            label = (parameters[index].name if named else "".join(names[index : index + 1])) or f"arg{index}"
            type = parameters[index].type if named else self._guess(value, label, signature is not None)
            bound.append((label, type, self.encode(value, type, label)))
        return bound

    def encode(self, value: Any, type: CType, label: str) -> bytearray:
        data = bytearray(type.size_bytes)
        encode(value, type, label, data, 0, self._write_pointer)
        self._encode_pending()
        return data

    def retain(self, earlier: Referent) -> None:
        """Add something from an earlier call that the kernel still points to. A prime marks its label."""
        if id(earlier.value) not in self._seen:
            self._refer(earlier.value, earlier.pointer_type, earlier.label.rstrip("'") + "'")
            self._encode_pending()

    def link(self) -> None:
        for data, at, referent, offset in self._pointers:
            data[at : at + self.pointer_bytes] = self._pointer(referent.address + offset + self.base)

    def decode(self, data: bytes, type: CType, old: Any = None) -> Any:
        return decode(data, type, 0, self._read_pointer, old)

    def update(self, referent: Referent, data: bytes) -> None:
        """Give the caller what the kernel left in a referent."""
        if referent.type:
            in_list = referent.type.kind == "array" and not isinstance(referent.value, list)
            self.decode(data, referent.type, list(referent.value) if in_list else referent.value)
            return
        referent.data[:] = np.frombuffer(data, np.uint8)
        if is_fxp(referent.value) and not np.array_equal(referent.array, referent.value.val):
            referent.value.set_val(referent.array.reshape(referent.value.shape), raw=True)

    def _guess(self, value: Any, label: str, variadic: bool) -> CType:
        """The type of an argument that no parameter describes."""
        if isinstance(value, float | np.floating):
            if not variadic and not isinstance(value, np.float32 | np.float64):
                fix = "Pass np.float32(...) or np.float64(...)."
                raise ArgumentError(
                    f"{label} is a float, and no signature says how wide it should be", fix=fix
                )
            return _FLOAT if isinstance(value, np.float32) and not variadic else _DOUBLE
        if is_fxp(value) and value.ndim == 0:
            value = int(value.val)
        if isinstance(value, int | np.integer | np.bool_) and not isinstance(value, Address):
            return _UNSIGNED_WORD if value >= 1 << 31 else WORD
        return CType("pointer", "a pointer", self.pointer_bytes, self.pointer_bytes, target=VOID)

    def _write_pointer(self, value: Any, type: CType, label: str, out: bytearray, at: int) -> None:
        assert type.target
        if value is None:
            return
        if isinstance(value, Address) and value.anchor:
            home, offset = value.anchor
            self._pointers.append((out, at, self._refer(home.value, home.pointer_type, label), offset))
            return
        if isinstance(value, Address):
            if value.origin not in (None, self.origin):
                fix = "Calls are independent: use program.boot() to keep memory from one to the next."
                raise ArgumentError(f"{label} points into the memory of an earlier call", fix=fix)
            self.addresses.append(value - self.base)
            pointer: int = value
        elif type.target.kind == "function":
            symbol = self.image.find(value) if isinstance(value, str) else None
            if symbol is None:
                fix = suggest(str(value), self.image.signatures)
                raise ArgumentError(f"{label} must be the name of a function in the program", fix=fix)
            pointer = self.base + symbol.address + symbol.thumb
        else:
            self._pointers.append((out, at, self._refer(value, type, label), 0))
            return
        out[at : at + self.pointer_bytes] = self._pointer(pointer)

    def _pointer(self, value: int) -> bytes:
        return (value % (1 << 8 * self.pointer_bytes)).to_bytes(self.pointer_bytes, "little")

    def _refer(self, value: Any, pointer_type: CType, label: str) -> Referent:
        assert pointer_type.target
        target = pointer_type.target
        if isinstance(value, np.ndarray):
            check_array(value, target, self.image.records, label)
        if referent := self._seen.get(id(value)):
            self.aliases.setdefault(label, referent.label)
            return referent
        if isinstance(value, np.ndarray):
            referent = Referent(label, value, pointer_type, value)
        elif is_fxp(value):
            referent = Referent(label, value, pointer_type, fxp_integers(value, target, label))
        elif isinstance(value, bytes | str) and (target.kind == "void" or target.size_bytes == 1):
            text = value.encode() if isinstance(value, str) else value
            referent = Referent(label, value, pointer_type, np.frombuffer(text + b"\0", np.uint8))
        else:
            type = self._layout_of(value, pointer_type, label)
            data = bytearray(type.size_bytes)
            referent = Referent(label, value, pointer_type, np.frombuffer(data, np.uint8), type)
            self._pending.append((referent, data))
        self._seen[id(value)] = referent
        self.referents.append(referent)
        return referent

    def _encode_pending(self) -> None:
        """In a loop, since a linked list of dicts may be longer than Python's stack."""
        while self._pending:
            referent, data = self._pending.pop()
            assert referent.type
            encode(referent.value, referent.type, referent.label[-200:], data, 0, self._write_pointer)

    def _layout_of(self, value: Any, pointer_type: CType, label: str) -> CType:
        assert pointer_type.target
        target = self.image.records.get(pointer_type.target.record, pointer_type.target)
        if isinstance(value, Mapping) and target.fields:
            return target
        if isinstance(value, list | tuple) and (target.fields or target.kind == "pointer"):
            size = target.size_bytes * len(value)
            return CType(
                "array", f"{target.name}[]", size, target.align_bytes, target=target, count=len(value)
            )
        dtype = dtype_of(element_of(target))
        fix = "Pass a dict." if target.fields else f"Pass a NumPy array{f' of {dtype}' if dtype else ''}."
        raise ArgumentError(
            f"{label} is {describe(value)}, but the kernel expects {pointer_type.name}", fix=fix
        )

    def _read_pointer(self, pointer: int, type: CType, old: Any) -> Any:
        """The caller's own object, a view of their array from that element on, or else an `Address`."""
        if not pointer:
            return None
        address = pointer - self.base
        if (same := self._seen.get(id(old))) and same.address == address:
            return old
        for referent in self.referents:
            offset = address - referent.address
            index, rest = divmod(offset, referent.array.itemsize)
            if not 0 <= offset < referent.array.nbytes or not type.target:
                continue
            if referent.type and not offset and referent.type.record == type.target.record:
                return referent.value
            if referent.shares_memory and not rest and dtype_of(type.target) == referent.array.dtype:
                return referent.array.reshape(-1)[index:] if index else referent.array
        return self.address(pointer)

    def address(self, pointer: int) -> Address:
        result = Address(pointer)
        result.origin = self.origin
        offsets = ((referent, pointer - self.base - referent.address) for referent in self.referents)
        homes = [(referent, offset) for referent, offset in offsets if 0 <= offset <= referent.array.nbytes]
        result.anchor = min(
            homes, key=lambda home: (home[1] == home[0].array.nbytes, -home[0].array.nbytes), default=None
        )
        return result
