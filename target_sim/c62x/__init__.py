"""The TMS320C62x: instruction set, assembler, compiler and simulator."""
