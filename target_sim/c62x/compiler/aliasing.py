"""Which accesses may overlap: by the objects that their pointers come from, `restrict`, and C's type rules."""

from collections import defaultdict
from typing import Any, NamedTuple

from target_sim.c62x.compiler.local_restrict import LocalRestrict, is_marker
from target_sim.c62x.compiler.nodes import Origin
from target_sim.toolchain import llvm_ir

_DERIVING = ("llvm.ptrmask", "llvm.threadlocal", "llvm.ptr.annotation")
"""Calls whose result points into the same object as their first argument."""


class Root(NamedTuple):
    """Where a pointer comes from."""

    kind: str
    """`stack`, `global`, `constant`, `restrict` (a parameter), `parameter` or `other`, as from memory."""
    key: str
    name: str
    escapes: bool = True
    """Whether a pointer of kind `other` could be a copy of it."""


def _roots_overlap(a: Root, b: Root) -> bool:
    if a == b:
        return True
    if "constant" in (a.kind, b.kind):
        return False  # Whichever of the two accesses is a store is not to that.
    for one, other in ((a, b), (b, a)):
        if one.kind in ("stack", "restrict"):
            return other.kind == "other" and one.escapes
    return not a.kind == b.kind == "global"


def may_alias(a: Any, b: Any) -> bool:
    """For two `Origin`s, of which one is a store's."""
    if a.type and b.type and a.type != b.type:
        return False
    if any(scopes <= other.outside for one, other in ((a, b), (b, a)) for scopes in one.scopes):
        return False
    return a.roots is None or b.roots is None or any(_roots_overlap(x, y) for x in a.roots for y in b.roots)


def merged(origins: list[Origin]) -> Origin:
    """Of one access that does the work of several."""
    roots = [origin.roots for origin in origins if origin.roots is not None]
    return Origin(
        frozenset().union(*roots) if len(roots) == len(origins) else None,
        origins[0].type if len({origin.type for origin in origins}) == 1 else None,
        frozenset.intersection(*(origin.scopes for origin in origins)),
        frozenset.intersection(*(origin.outside for origin in origins)),
        origins[0].name,
    )


def without_scopes(origin: Origin, scopes: frozenset[str]) -> Origin:
    return origin._replace(outside=origin.outside - scopes)


def pointer_name(origin: Origin) -> str:
    return origin.name or " or ".join(sorted({root.name for root in origin.roots or () if root.name}))


class Origins:
    """The `Origin` of each access of one function."""

    def __init__(self, module: llvm_ir.Module, function: llvm_ir.Function, names: dict[str, str]) -> None:
        self.module, self.names = module, names
        code = [made for block in function.blocks for made in block.instructions]
        self.definitions = {made.name: made for made in code if made.name}
        self.parameters = {
            value.data: "stack" if "byval" in marks else "restrict" if "noalias" in marks else "parameter"
            for value, marks in zip(function.parameters, function.attributes, strict=True)
        }
        self.inlined_parameters = {
            (made.operands[0].data, call): variable.get("name", "")
            for made in code
            if made.opcode == "dbg_value" and made.operands and made.operands[0].kind in ("local", "global")
            if (call := module.metadata.fields(made.metadata["dbg"]).get("inlinedAt"))
            if "arg" in (variable := module.metadata.fields(made.metadata["variable"]))
        }
        self.local = LocalRestrict(module.metadata, code)
        self._traced: dict[str, frozenset[tuple[str, str]]] = {}
        # An address that is only tested for its alignment goes nowhere.
        passed_on = {
            value.data
            for made in code
            if not _tests_bits(made)
            for value in made.operands
            if value.kind == "local"
        }
        leaks = [made for made in code if made.opcode != "ptrtoint" or made.name in passed_on]
        self.escaped = {key for made in leaks for value in _captured(made) for _, key in self.trace(value)}

    def trace(self, pointer: llvm_ir.Value) -> frozenset[tuple[str, str]]:
        """The kind and key of each root, and of each local `restrict` on the way to one."""
        if pointer.kind != "local":
            return self._follow(pointer)
        if pointer.data not in self._traced:
            self._traced[pointer.data] = self._follow(pointer)
        return self._traced[pointer.data]

    def _follow(self, pointer: llvm_ir.Value, past_markers: bool = True) -> frozenset[tuple[str, str]]:
        found, seen, pending = set(), set(), [pointer]
        while pending:
            value = pending.pop()
            made = self.definitions.get(value.data) if value.kind == "local" else value.data
            if value.kind == "global":
                found.add(self._global(value.data))
            elif value.kind == "local" and not made:
                found.add((self.parameters[value.data], value.data))
            elif not isinstance(made, llvm_ir.Instruction) or made.opcode == "inttoptr":
                found.add(("any", ""))
            elif made not in seen:
                seen.add(made)
                if made.opcode in ("phi", "select"):
                    pending += made.operands[made.opcode == "select" :]
                elif made.opcode in ("getelementptr", "freeze") or _callee(made).startswith(_DERIVING):
                    pending.append(made.operands[0])
                elif is_marker(made):
                    pending += made.operands[:past_markers]
                    found.add(("local", made.name or ""))
                else:
                    found.add(("stack" if made.opcode == "alloca" else "other", made.name or ""))
        return frozenset(found)

    def _global(self, name: str) -> tuple[str, str]:
        variable = self.module.globals.get(name)
        if variable and "constant" in variable.flags:
            return "constant", "@" + name
        plain = variable and "alias" not in variable.flags
        return ("global", "@" + name) if plain else ("any", "")

    def of(self, pointer: llvm_ir.Value, metadata: dict[str, str]) -> Origin:
        traced = self.trace(pointer)
        roots = frozenset(
            Root(
                kind,
                key,
                key[1:].rpartition(".")[2] if key[0] == "@" else self.names.get(key, ""),
                key in self.escaped,
            )
            for kind, key in traced
            if kind not in ("local", "any")
        )
        items = self.module.metadata.items
        tag = items(metadata.get("tbaa", ""))
        scalar = items(tag[1])[0] if tag else None
        by_function = defaultdict(list)
        for scope in items(metadata.get("alias.scope", "")):
            by_function[items(scope)[1]].append(scope)
        scopes, outside = self._local_scopes(pointer, metadata.get("dbg", ""))
        return Origin(
            None if ("any", "") in traced else roots,
            None if scalar == '!"omnipotent char"' else scalar,
            frozenset(map(frozenset, filter(None, [scopes, *by_function.values()]))),
            frozenset([*outside, *items(metadata.get("noalias", ""))]),
            self._inlined_name(pointer, metadata.get("dbg", "")),
        )

    def _inlined_name(self, pointer: llvm_ir.Value, location: str) -> str:
        call = self.module.metadata.fields(location).get("inlinedAt")
        while call and pointer.kind in ("local", "global"):
            if name := self.inlined_parameters.get((pointer.data, call)):
                return name
            if not (made := self.definitions.get(pointer.data)) or made.opcode != "getelementptr":
                break
            pointer = made.operands[0]
        return ""

    def _local_scopes(self, pointer: llvm_ir.Value, location: str) -> tuple[set[str], set[str]]:
        """The local `restrict` pointers of which the access is based on one, and those that it is not based on."""
        if not (in_force := self.local.in_force(location)):
            return set(), set()
        scopes, traced = self.local.scopes, self.trace(pointer)
        copy = any(kind in ("other", "any") for kind, _ in traced)
        possible = {
            scopes[name] for name in scopes if ("local", name) in traced or (copy and name in self.escaped)
        }
        nearest = {scopes.get(key, "") for _, key in self._follow(pointer, past_markers=False)}
        return nearest if nearest <= in_force else set(), in_force - possible


def _callee(made: llvm_ir.Instruction) -> str:
    return made.operands[-1].data if made.opcode == "call" and made.operands[-1].kind == "global" else ""


def _tests_bits(made: llvm_ir.Instruction) -> bool:
    if made.opcode in ("and", "urem", "srem"):
        return made.operands[1].kind == "int" and 0 < made.operands[1].data <= 256
    return made.opcode == "icmp" or made.opcode.startswith("dbg")


def _captured(made: llvm_ir.Instruction) -> list[llvm_ir.Value]:
    """The pointers of which the instruction may leave a copy somewhere."""
    values = made.operands
    if made.opcode == "call":
        if is_marker(made) or _callee(made).startswith("llvm."):
            return []
        values = values[:-1]
    elif made.opcode == "store":
        values = values[:1]
    elif made.opcode in ("load", "getelementptr", "icmp", "phi", "select", "ret") or "dbg" in made.opcode:
        return []
    return [value for value in values if value.type.kind == "ptr"]
