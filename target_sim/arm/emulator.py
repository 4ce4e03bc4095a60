"""Unicorn with the compiled hooks, over a whole 32-bit address space."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import uclib

from target_sim.arm import native, records
from target_sim.arm.records import PAGE_BITS, PAGE_BYTES
from target_sim.arm.tables import address_of, reserve
from target_sim.image import Image

EXIT = 0xFFFF_8800
"""The return address of a call from Python. Unicorn needs the bytes before it to be executable too."""

_PAGES = 1 << 32 - PAGE_BITS
_NEON_ENABLE = 1 << 30
_MAX_INSTRUCTION_HOOKS = 4
"""Unicorn walks the list of them at each hooked instruction, so beyond this their ranges grow instead."""
_TRANSLATED_BYTES = 64 << 20
_LONGEST_ENTRY_WORDS = 1 << 16


class Emulator:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._tracer = np.zeros(1, records.TRACER)
        self.tracer: Any = self._tracer[0]
        self.memory = reserve((_PAGES + 1) * PAGE_BYTES, np.uint8)
        self._pages = reserve(_PAGES, np.uint8)
        self._touched = reserve(_PAGES, np.uint32)
        self._trace = reserve(records.TRACE_WORDS + _LONGEST_ENTRY_WORDS, np.uint32)
        for name, array in (("memory", self.memory), ("pages", self._pages), ("touched", self._touched)):
            self.tracer[name] = address_of(array)
        self.tracer["trace"] = self.tracer["cursor"] = address_of(self._trace)
        self.tracer["exit_address"] = EXIT
        self.code_start, self.code_end = self._mark_pages()
        self._written: list[tuple[int, int]] = []
        self._watched: dict[tuple[int, int], ctypes.c_size_t] = {}

        self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
        self.cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_A15)
        self.cpu.ctl_set_tcg_buffer_size(_TRANSLATED_BYTES)
        self.cpu.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        # The model checks every access against the call's spans, so nothing is mapped anew for a call.
        self.cpu.mem_map_ptr(0, _PAGES * PAGE_BYTES, unicorn.UC_PROT_ALL, address_of(self.memory))
        self.cpu.reg_write(arm_const.UC_ARM_REG_FPEXC, _NEON_ENABLE)
        self._hook(unicorn.UC_HOOK_TLB_FILL, "on_page", 1, 0)
        self._hook(unicorn.UC_HOOK_BLOCK, "on_block", self.code_start, self.code_end - 1)
        self._clean_registers = self.cpu.context_save()
        self._drain = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)(native.entry_point("drain"))
        self._load_image()

    def reset(self) -> None:
        """Zeroes what has been used, and loads the image again."""
        touched = self._touched[: self.tracer["touched_count"]]
        self.memory.reshape(-1, PAGE_BYTES)[touched] = 0
        self._pages[touched] &= np.uint8(0xFF ^ records.TOUCHED)
        self.tracer["touched_count"] = 0
        self.cpu.ctl(unicorn.UC_CTL_TLB_FLUSH, unicorn.UC_CTL_IO_WRITE)
        for start, end in self._written:
            self.memory[start:end] = 0
        self._load_image()

    def write(self, address: int, data: bytes | memoryview) -> None:
        array = np.frombuffer(data, np.uint8)
        self.memory[address : address + len(array)] = array
        if (extent := (address, address + len(array))) not in self._written[-64:]:
            self._written.append(extent)

    def clear_registers(self) -> None:
        self.cpu.context_restore(self._clean_registers)

    def drain(self, next_address: int) -> None:
        """Times what has run but is still in the trace."""
        self._drain(address_of(self._tracer), next_address)

    def watch(self, instructions: Iterable[int], block_start: int, block_end: int) -> None:
        """Gives these instructions of a block a hook of their own."""
        new = [at for at in instructions if not any(low <= at <= high for low, high in self._watched)]
        if not new:
            return
        ranges = sorted([*self._watched, (min(new), max(new))])
        while len(ranges) > 1:
            gap, at = min((ranges[i + 1][0] - ranges[i][1], i) for i in range(len(ranges) - 1))
            if gap > 0 and len(ranges) <= _MAX_INSTRUCTION_HOOKS:
                break
            ranges[at : at + 2] = [(ranges[at][0], max(ranges[at][1], ranges[at + 1][1]))]
        for old in self._watched.keys() - ranges:
            uclib.uc_hook_del(self.cpu._uch, self._watched.pop(old))
        for low, high in set(ranges) - self._watched.keys():
            self._watched[low, high] = self._hook(unicorn.UC_HOOK_CODE, "on_instruction", low, high)
        self.cpu.ctl_remove_cache(block_start, block_end)

    def _hook(self, kind: int, name: str, first: int, last: int) -> ctypes.c_size_t:
        handle = ctypes.c_size_t()
        callback, data = ctypes.c_void_p(native.entry_point(name)), ctypes.c_void_p(address_of(self._tracer))
        bounds = ctypes.c_uint64(first), ctypes.c_uint64(last)
        if status := uclib.uc_hook_add(self.cpu._uch, ctypes.byref(handle), kind, callback, data, *bounds):
            raise unicorn.UcError(status)
        return handle

    def _mark_pages(self) -> tuple[int, int]:
        """Gives the range of the pages that hold code."""
        self._pages[EXIT >> PAGE_BITS] = records.EXECUTABLE
        code = []
        for section in sorted(self._image.sections, key=lambda section: section.writable):
            first, end = section.address >> PAGE_BITS, -(-(section.address + section.size_bytes) >> PAGE_BITS)
            pages = self._pages[first:end]
            pages &= records.EXECUTABLE
            pages |= records.EXECUTABLE * section.executable | records.READ_ONLY * (not section.writable)
            code += [first, end] if section.executable else []
        return min(code, default=0) << PAGE_BITS, max(code, default=1) << PAGE_BITS

    def _load_image(self) -> None:
        self._written = []
        for section in self._image.sections:
            self.write(section.address, section.data)
