"""Clang's LLVM IR, read from its text. llvmlite's bindings hide predicates, flags and metadata."""

from target_sim.toolchain.llvm_ir.metadata import Metadata, Position
from target_sim.toolchain.llvm_ir.model import (
    Block,
    Function,
    Global,
    Instruction,
    Module,
    Type,
    Value,
    integer,
)
from target_sim.toolchain.llvm_ir.parser import parse

__all__ = [
    "Block",
    "Function",
    "Global",
    "Instruction",
    "Metadata",
    "Module",
    "Position",
    "Type",
    "Value",
    "integer",
    "parse",
]
