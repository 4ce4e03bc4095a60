"""Compiles IR for this machine and loads the result."""

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from target_sim.jit import lowering
from target_sim.toolchain.cache import cached

_DECLARATIONS = """
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.fshr.i64(i64, i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
!0 = !{!"branch_weights", i32 1, i32 1000}
!1 = !{!"branch_weights", i32 1000, i32 1}
"""


class Effort(IntEnum):
    """How hard LLVM works on the code."""

    QUICK = 0
    REGISTERS = 1
    """It allocates registers well, which takes three times as long."""
    FULL = 2
    """It also simplifies the IR."""


@cache
def _host() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def host_key() -> tuple[Any, ...]:
    """What compiled code depends on besides its source."""
    return _host(), llvm.llvm_version_info


def _machine(effort: Effort) -> Any:
    triple, cpu, features = _host()
    target = llvm.Target.from_triple(triple)
    # The linker may put the sections of one object more than 2 GiB apart.
    return target.create_target_machine(
        cpu, features, opt=min(int(effort), 1), reloc="static", codemodel="large"
    )


def compile_ir(parts: Iterable[str], effort: Effort) -> bytes:
    """An object file."""
    machine = _machine(effort)
    with (
        llvm.create_context() as context,
        llvm.parse_assembly("\n".join([*parts, _DECLARATIONS]), context) as module,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if effort is Effort.FULL:
            # LLVM's standard pipelines take ten times as long, for code that is no faster.
            passes = llvm.create_new_module_pass_manager()
            passes.add_simplify_cfg_pass()
            passes.add_instruction_combine_pass()
            passes.add_jump_threading_pass()
            passes.add_simplify_cfg_pass()
            passes.add_tail_call_elimination_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return machine.emit_object(module)


def load(code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> Any:
    """A mapping from the exports to their addresses. The code stays loaded for as long as it is held."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in exports:
        library.export_symbol(name)
    for name, address in imports.items():
        library.import_symbol(name, address)
    # A linker never frees all that it knows of a library, so each library has its own.
    return library.link(llvm.create_lljit_compiler(_machine(Effort.QUICK)), "simulator")


class Library:
    """Functions of the subset and all that they call, compiled once and then kept in the build cache."""

    def __init__(self, roots: Sequence[Callable[..., Any]], sources: Sequence[str]) -> None:
        def make() -> tuple[list[str], bytes]:
            functions, parts = list(roots), []
            for function in functions:
                text, called = lowering.define(function)
                parts.append(text)
                functions += [each for each in called if each not in functions]
            return [lowering.symbol(each) for each in functions], compile_ir(parts, Effort.FULL)

        names, code = cached(["simulator", host_key()], tuple[list[str], bytes], make, sources)
        self._loaded = load(code, names, {})

    def address(self, function: Callable[..., Any]) -> int:
        return self._loaded[lowering.symbol(function)]

    def function(self, function: Callable[..., Any]) -> Callable[..., int]:
        """For Python to call, with the root record's address and numbers."""
        parameters = [ctypes.c_int64] * function.__code__.co_argcount
        return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(self.address(function))
