"""The linker: resolves symbols, adds library code, places sections and fills in addresses."""
