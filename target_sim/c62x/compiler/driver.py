"""Runs Clang, the passes and the back end on one C file."""

import re
from collections.abc import Mapping
from pathlib import Path

import c_kernels
from target_sim.c62x.backend import generate, ir
from target_sim.c62x.compiler.data import Symbols, linkage
from target_sim.c62x.compiler.emission import emit
from target_sim.c62x.compiler.lowering import Lowering
from target_sim.c62x.compiler.optimise import optimise
from target_sim.c62x.objects import INTERRUPTS, Compiled
from target_sim.errors import BuildError
from target_sim.options import BuildOptions
from target_sim.toolchain import libc, llvm_ir
from target_sim.toolchain.clang import clang, dialect_flags, link, user_flags
from target_sim.toolchain.dialect import Translation, translate

# Of Clang's targets, Hexagon is nearest to the C6000 EABI in its types and small structures.
# The C library's headers are ARM's, whose wchar_t is unsigned.
_TARGET = ("--target=hexagon", "-fno-pic", "-Xclang", "-fwchar-type=int", "-Xclang", "-fno-signed-wchar")
_MACROS = (
    *(
        f"-U{name}"
        for name in ("__hexagon__", "__qdsp6__", "__HEXAGON_V60__", "__HEXAGON_ARCH__", "__FP_FAST_FMAF")
    ),
    *(
        f"-D{name}=1"
        for name in ("_TMS320C6X", "_TMS320C6200", "__TMS320C6X__", "_LITTLE_ENDIAN", "__TI_EABI__")
    ),
    "-U__BIGGEST_ALIGNMENT__",
    "-D__BIGGEST_ALIGNMENT__=8",
    # The EABI's: a slot is a word, or an aligned doubleword, and anything larger is passed by address.
    "-D__builtin_va_arg(list,type)=(*(__typeof__(type) *)({ char **__l = (char **)&(list), *__p = *__l; "
    "unsigned __n = sizeof(type); int __two = __n > 4 && __n <= 8; if (__two) __p += -(unsigned)__p & 7; "
    "*__l = __p + (__two ? 8 : __n ? 4 : 0); __n > 8 ? *(char **)__p : __p; }))",
)
_LLVM_OPTIONS = (
    # Loops stay loops, for us to pipeline. Clang may only unroll a short one away altogether.
    "-disable-loop-idiom-all",
    "-disable-memcpy-idiom",
    "-disable-memmove-idiom",
    "-unroll-runtime=false",
    "-unroll-allow-partial=false",
    "-unroll-allow-peeling=false",
    "-unroll-peel-count=0",
    "-unroll-full-max-count=9",
    "-unroll-threshold=220",
    "-runtime-check-per-loop-load-elim=0",
    "-loop-load-elimination-scev-check-threshold=0",
    # Values carried round a loop would hide the neighbouring loads that we join into words.
    "-enable-load-in-loop-pre=false",
)
_CODE = (
    "-fno-vectorize",
    "-fno-slp-vectorize",
    "-ffp-contract=off",
    "-Xclang",
    "-fexperimental-assignment-tracking=disabled",
)
# Each inlined copy of an array has its own stack space, and printf has to fit the default stack.
_LIBRARY = (f"-I{c_kernels.RUNTIME / 'c62x'}", "-finline-max-stacksize=128")
_LABEL_ADDRESS = re.compile(r"blockaddress\([^)]*\)")


def compile_c(
    path: Path, options: BuildOptions, defines: Mapping[str, str], library: bool = False
) -> Compiled:
    """With `library`, the file is our runtime's or musl's, and the user's options do not apply."""
    opt = 2 if library else options.opt
    code_flags = [
        *_CODE,
        *(word for option in _LLVM_OPTIONS for word in ("-mllvm", option)),
        "-S",
        "-emit-llvm",
    ]
    if library:
        translation = Translation()
        output = clang(path, [*_TARGET, *_MACROS, *_LIBRARY, *libc.library_flags("arm"), *code_flags])
    else:
        flags = [*_TARGET, *user_flags(options, "arm")]
        macros = [*_MACROS, *(f"-D{name}={value}" for name, value in defines.items()), *dialect_flags()]
        translation = translate(path, [*macros, *flags], options.long_bits, dsp=True)
        output = clang(path, [*flags, *code_flags, "-x", "cpp-output"], translation.text)
    text = output.data.decode(errors="replace")
    module = llvm_ir.parse(text)
    if any(line.strip() for line in module.assembly):  # From a system header, where we do not look for it.
        raise BuildError("cannot compile assembly at file scope", path)
    symbols = Symbols(module, translation)
    defined = [f for f in module.functions.values() if f.blocks and "available_externally" not in f.flags]
    assembly = generate(
        [_function(symbols, function, opt) for function in defined], opt, INTERRUPTS in defines
    )
    compiled = Compiled(
        text=assembly.text + symbols.assembly(),
        loops=assembly.loops,
        declared=symbols.declared([*defined, *symbols.variables]),
        notes=(*translation.notes, *output.notes),
    )
    if not library:
        _declare(compiled, path, text, module)
    return compiled


def _function(symbols: Symbols, source: llvm_ir.Function, opt: int) -> ir.Function:
    graph = Lowering(symbols, source).run()
    optimise(graph, opt)
    function = emit(graph, symbols.name(source.name), may_saturate=not symbols.translation.uses_csr)
    function.linkage = linkage(source.flags)
    function.section = symbols.section(source.name, source.flags, ".text")
    function.interrupt = source.name in symbols.translation.interrupts
    return function


def _declare(compiled: Compiled, path: Path, text: str, module: llvm_ir.Module) -> None:
    """Add the signatures and types, from the DWARF of a Hexagon build of the same IR with its code cut out."""
    from target_sim.toolchain.elf import read_elf

    lines = text.split("\n")
    for function in (function for function in module.functions.values() if function.blocks):
        code = [made for block in function.blocks for made in block.instructions]
        slots = {
            m.name: m.row for m in function.blocks[0].instructions if m.opcode == "alloca" and not m.operands
        }
        named = {*slots, *(parameter.data for parameter in function.parameters)}
        declared = [
            m.row for m in code if m.opcode == "dbg_declare" and m.operands and m.operands[0].data in named
        ]
        # Parameters are described only if the function has an instruction with a location.
        located = next((f", !dbg {m.metadata['dbg']}" for m in reversed(code) if "dbg" in m.metadata), "")
        body = [lines[row] for row in (*slots.values(), *declared)]
        start = end = code[0].row
        while lines[end] != "}":
            lines[end], end = "", end + 1
        lines[start] = "\n".join([*body, f"store volatile i32 0, ptr null{located}", "unreachable"])
    lines = [_LABEL_ADDRESS.sub("null", line) if line.startswith("@") else line for line in lines]
    made = clang(path, [*_TARGET, "-c", "-x", "ir"], "\n".join(lines))
    image = read_elf(link([made.data], ["--unresolved-symbols=ignore-all", "--entry=0"]))
    compiled.signatures, compiled.variables, compiled.records = (
        image.signatures,
        image.variables,
        image.records,
    )
