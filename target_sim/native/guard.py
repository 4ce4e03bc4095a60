"""A small shared library for each shape of prototype, which calls the kernel under c_kernels' guard.h."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import cffi

import c_kernels
from target_sim.native.build import architecture
from target_sim.signature import CType
from target_sim.toolchain.cache import cached, stored
from target_sim.toolchain.clang import clang, link, system_includes

ffi = cffi.FFI()
ffi.cdef(
    """
    void ts_run(void *, void *, void *, int (*)(int, uintptr_t, unsigned), double, uint64_t *);
    void ts_service(int, const void *, unsigned);
    int mprotect(void *, size_t, int);
    """
)

_GUARD = c_kernels.RUNTIME / "native" / "guard.h"
_FLOATS = {2: "_Float16", 4: "float", 8: "double"}


def guard_for(result: CType, arguments: Sequence[CType]) -> Any:
    """Its `ts_run` takes the arguments' bytes one after the other, without padding."""
    fields = "".join(_declare(type, f"a{index}") + "; " for index, type in enumerate(arguments))
    values = ", ".join(f"arguments->a{index}" for index in range(len(arguments)))
    types = ", ".join(f"__typeof(arguments->a{index})" for index in range(len(arguments)))
    # As a variadic prototype it suits both kinds of function: Linux passes their arguments alike.
    call = f"((Result (*)({types + ', ...' if types else 'void'}))function)({values})"
    returns = result.kind != "void"
    return _load(
        f"typedef struct __attribute__((packed)) {{ {fields}}} Arguments;\n"
        f"typedef {_declare(result, 'Result') if returns else 'void Result'};\n"
        f"#define INVOKE(function, arguments, result) {'*result = ' * returns}{call}\n"
        f'#include "{_GUARD.name}"\n'
    )


@cache
def _load(text: str) -> Any:
    def make() -> bytes:
        flags = [f"--target={architecture()}-linux-musl", "-O1", "-fPIC", "-w", "-fno-stack-protector", "-c"]
        flags += ["-x", "c", *system_includes(architecture())]
        return link([clang(_GUARD, flags, text).data], ["-shared", "-Bsymbolic", "-znoexecstack"])

    return ffi.dlopen(str(stored(cached([text, architecture()], bytes, make, ["native"]), ".so")))


def _declare(type: CType, name: str) -> str:
    """A C declaration with the type's layout, which is all that the calling convention depends on."""
    match type.kind:
        case "pointer":
            return f"void *{name}"
        case "float":
            return f"{_FLOATS[type.size_bytes]} {name}"
        case "int" | "bool":
            return f"__{'' if type.signed else 'U'}INT{8 * type.size_bytes}_TYPE__ {name}"
        case "array" if type.target:
            return _declare(type.target, f"{name}[{type.count or 0}]")
    # Each member is put at its own offset by an overlay, which also covers bit fields and packing.
    members = [f"char size[{type.size_bytes}];"] * (type.size_bytes > 16)
    for index, field in enumerate(type.fields if type.size_bytes <= 16 else ()):
        member = f"char m[{-(-sum(field.bits) // 8)}]" if field.bits else _declare(field.type, "m")
        members.append(
            f"struct __attribute__((packed)) {{ char :0; {_skip(field.offset_bytes)}{member}; }} f{index};"
        )
    return f"union __attribute__((aligned({type.align_bytes}))) {{ {' '.join(members)} }} {name}"


def _skip(size_bytes: int) -> str:
    """Unnamed bit fields are padding, so they do not change which registers a struct goes in."""
    return "char :8; " * size_bytes
