"""ARM assembly that GNU as takes, respelt for Clang's assembler. Every line keeps its number."""

import re
from pathlib import Path

from target_sim.errors import BuildError

_CONDITION = "eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al"
_SETS_FLAGS = "and|eor|sub|rsb|add|adc|sbc|rsc|orr|bic|mov|mvn|mul|mla|[su]mull|[su]mlal|ls[lr]|asr|ror"
_OPERANDS = r"(?=[ \t]+[\w\\])"

_RESPELLINGS = {
    # Before unified syntax the condition came first: ADDNES, LDREQB, LDMGTFD.
    rf"\b({_SETS_FLAGS})({_CONDITION})(s){_OPERANDS}": r"\1\3\2",
    rf"\b(ldr|str)({_CONDITION})(s?[bh]|d){_OPERANDS}": r"\1\3\2",
    rf"\b(ldm|stm)({_CONDITION})([id][ab]|[fe][ad]){_OPERANDS}": r"\1\3\2",
    r"(,[ \t]*(?:ls[lr]|as[lr]|ror)[ \t]+)(?=[\d(])": r"\1#",
    # Two instructions, as GNU's are.
    rf"\badrl({_CONDITION})?[ \t]+([\w\\]+)[ \t]*,([^;\n]+)": (
        r"movw\1 \2, #:lower16:(\3); movt\1 \2, #:upper16:(\3)"
    ),
    r"(?<![^\s;:])\.(?:end)?func\b[^;\n]*": "",
    # GCC numbers the views of a line, and its other debugging sections refer to them.
    r"(\.loc\b.{0,200}?)[ \t]view[ \t]+-?0\b": r"\1",
    r"(\.loc\b.{0,200}?)[ \t]view[ \t]+([.\w]+)": r"\1; .set \2, 0",
}
_COMMENT_OR_STRING = re.compile(r'("(?:\\.|[^"\\\n])*"|/\*.*?(?:\*/|\Z)|(?<!\\)@[^\n]*|//[^\n]*)', re.DOTALL)
_THUMB = re.compile(r"\.(thumb(_func)?|code[ \t]+16)\b", re.IGNORECASE)
_PREPROCESSOR = re.compile(r'^[ \t]*#(ifn?def[ \t]|endif\b|define[ \t]|include[ \t]*["<])', re.MULTILINE)
_DEBUG_INFO = re.compile(r"^[ \t]*\.section[ \t]+\.debug_info", re.MULTILINE)
_LINE_DIRECTIVE = re.compile(r"^[ \t]*\.(file|loc)[ \t]+\d.*", re.MULTILINE)


def respell(text: str) -> str:
    if not has_debug_info(text):  # an excerpt of a compiler's output: costs go to its own lines
        text = _LINE_DIRECTIVE.sub("", text)
    parts = _COMMENT_OR_STRING.split(text)
    code = "\n\0".join(parts[::2])
    for pattern, spelling in _RESPELLINGS.items():
        code = re.sub(pattern, spelling, code, flags=re.IGNORECASE)
    # Only in Thumb does divided syntax mean something else, by setting the flags unasked.
    if not _THUMB.search(code):
        code = re.sub(r"\.syntax[ \t]+divided", "", code, flags=re.IGNORECASE)
    parts[::2] = code.split("\n\0")
    return "".join(parts)


def has_debug_info(text: str) -> bool:
    """Whether a compiler wrote this with -g."""
    return _DEBUG_INFO.search(text) is not None


def refuse_preprocessor_lines(text: str, source: Path) -> None:
    """An assembler takes them for comments, and so would assemble both arms of an `#ifdef`."""
    if found := _PREPROCESSOR.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise BuildError("a .s file does not go through the C preprocessor", source, line, "Name it .S.")
