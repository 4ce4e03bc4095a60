"""The C62x back end: from the intermediate form of `ir` to scheduled assembly."""
