"""The banks of the C6201's data RAM, which the CPU and the DMA share (SPRU577 1.4)."""

from target_sim.c62x.simulator.chip.state import BANK_CYCLES, Op, State, Transfer
from target_sim.jit.subset import inline


@inline
def is_data_ram(address: int) -> bool:
    return address >> 16 == 0x8000


@inline
def same_bank(first: int, second: int, widest_bytes: int) -> bool:
    """Of two addresses in data RAM: bit 15 picks the block, and bits 2:1 one of four 16-bit banks."""
    return not (first ^ second) & (0xFFFF_8004 if widest_bytes == 4 else 0xFFFF_8006)


@inline
def _own_banks(address: int, size_bytes: int) -> int:
    return (3 if size_bytes == 4 else 1) << (address >> 13 & 4 | address >> 1 & 3)


@inline
def banks(address: int, size_bytes: int) -> int:
    """A bit for each bank that an access uses, if any."""
    return _own_banks(address, size_bytes) * is_data_ram(address)


@inline
def next_banks(t: Transfer) -> int:
    return banks(t.source.address, t.size_bytes) | banks(t.target.address, t.size_bytes)


@inline
def note_use(s: State, op: Op, address: int, size_bytes: int, now: int) -> None:
    """The address lies in data RAM."""
    s.bank_uses[2 * (now & BANK_CYCLES - 1) + (op.partner < 0)] = now << 8 | _own_banks(address, size_bytes)


@inline
def used_at(s: State, at: int) -> int:
    """The banks that the CPU used in a recent cycle."""
    first, second = s.bank_uses[2 * (at & BANK_CYCLES - 1)], s.bank_uses[2 * (at & BANK_CYCLES - 1) + 1]
    return ((first if first >> 8 == at else 0) | (second if second >> 8 == at else 0)) & 0xFF


@inline
def is_held_off(s: State, t: Transfer, at: int, needed: int) -> bool:
    """Whether the CPU has a bank that an element needs."""
    return used_at(s, at) & (0 if t.urgent else needed) != 0
