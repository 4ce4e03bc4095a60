"""Instructions as text that both TI's assembler and GNU's accept."""

from collections.abc import Mapping

from target_sim.c62x.instruction import Address, Instruction, controls, decode
from target_sim.c62x.isa import FETCH_PACKET_BYTES, REGISTERS, Form, Operand, zext


def disassemble(word: int, address: int = 0, names: Mapping[int, str] | None = None) -> str:
    """The text of the word at `address`. `names` gives branch targets their labels."""
    instruction = decode(word)
    return format_instruction(instruction, address, names) if instruction else f".word 0x{word:08x}"


def format_instruction(
    instruction: Instruction, address: int = 0, names: Mapping[int, str] | None = None
) -> str:
    form = instruction.form
    unit = instruction.unit + "X" * instruction.cross
    if form.size_bytes:
        unit += f"T{instruction.data_side + 1}"
    operands = []
    for operand, value in zip(form.operands, instruction.operands, strict=True):
        if isinstance(value, Address):
            operands.append(_format_address(value))
        elif operand.type == "label":
            target = zext(address - address % FETCH_PACKET_BYTES + 4 * value, 32)
            operands.append((names or {}).get(target, f"0x{target:08x}"))
        else:
            operands.append(_format_value(form, operand, value))
    predicate = instruction.predicate
    condition = "" if predicate is None else f"[{'!' * instruction.negated}{REGISTERS[predicate]}]"
    return " ".join(filter(None, (condition, form.mnemonic, unit, ", ".join(operands))))


def _format_value(form: Form, operand: Operand, value: int) -> str:
    match operand.type:
        case "register":
            return REGISTERS[value]
        case "long":
            return f"{REGISTERS[value + 1]}:{REGISTERS[value]}"
        case "control":
            return next(name for name, number in controls(form).items() if number == value)
    if form.mnemonic == "MVKH":
        return f"0x{value << 16:08x}"
    return str(value + 1 if form.kind == "nop" else value)


def _format_address(address: Address) -> str:
    base = REGISTERS[address.base]
    sign = ("-" if address.subtract else "+") * (1 + address.modify)
    offset = REGISTERS[address.offset] if address.indexed else address.offset
    return f"*{base}{sign}[{offset}]" if address.post else f"*{sign}{base}[{offset}]"
