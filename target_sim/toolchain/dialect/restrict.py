"""Marks the values given to local `restrict` pointers, for `compiler/local_restrict.py` to find."""

import re

from target_sim.toolchain.dialect.tokens import Source

_SAME_OBJECT = r"{0} \+ [^-?]*|(\( [\w *]*\) )?__builtin_assume_aligned \( {0} ,[^?]*"


def mark_restrict(source: Source, index: int) -> None:
    """Clang drops `restrict` from a local pointer, so each value that it is given passes through a marker."""
    tokens = source.tokens
    start = index + 1 + (tokens[index + 1].text == "const")
    name, block = tokens[start], tokens[start].partner
    in_for = tokens[block - 1].text == "for"
    if not (name.is_name and block and (in_for or tokens[block].text == "{")):
        return
    opening = index
    while opening > block and tokens[opening].text != ";":
        opening -= 1
    if any(token.text in ("static", "extern", "typedef") for token in tokens[opening:index]):
        return
    if in_for:
        body = tokens[block].partner + 1
        last = tokens[body].partner if tokens[body].text == "{" else tokens[tokens[block - 1].partner].partner
    else:
        last = tokens[block].partner
    uses = [at for at in range(start + 1, last) if tokens[at].text == name.text]
    assigned = [at for at in (start, *uses) if tokens[at + 1].text == "=" and tokens[at - 1].text not in ".>"]
    assigned = [at for at in assigned if at == start or tokens[at - 1].text != "*"]
    # Unless every change of the pointer can be seen, an access through it might pass for another's.
    if any(
        (tokens[at - 1].text == "&" and tokens[at + 1].text != "[") or _may_declare(source, at) for at in uses
    ):
        return
    if any(
        tokens[at + 2].text == "{" or not (at == start or _starts_statement(source, at)) for at in assigned
    ):
        return
    for at in assigned:
        end = source.find(at + 1, ",", ";")
        value = " ".join(token.text for token in tokens[at + 2 : end])
        if not re.fullmatch(_SAME_OBJECT.format(re.escape(name.text)), value):
            tokens[at + 1].wrap(after=" __ts_restrict(")
            tokens[end].wrap(before=f", {start}, {at})")


def _starts_statement(source: Source, index: int) -> bool:
    """Alone, or in a list that is joined by commas."""
    before, around = source.tokens[index - 1].text, source.tokens[index].partner
    return before in (";", "{", "}", ",", "(") and (
        source.tokens[around].text == "{" or source.tokens[around - 1].text == "for"
    )


def _may_declare(source: Source, index: int) -> bool:
    """Whether a pointer's name may be declared anew here. It cannot be the operand of a product."""
    if source.tokens[index + 1].text not in (";", ",", "=", "["):
        return False
    while source.tokens[index - 1].text == "*":
        index -= 1
    if source.tokens[index - 1].text == "," and _starts_statement(source, index):
        while (
            source.tokens[index - 1].text not in (";", "{", "}", "")
            and index - 1 != source.tokens[index].partner
        ):
            index -= 1
        return source.tokens[index].is_name and (
            source.tokens[index + 1].is_name or source.tokens[index + 1].text == "*"
        )
    return source.follows_type(index)
