"""An assembler for TI's syntax (SPRU186N) and GNU's."""
