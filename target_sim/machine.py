"""A booted board: a program with its memory, which lasts from one call to the next."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from target_sim.diagnosis import explain_fault
from target_sim.engine import Argument, Call, Execution, Fault, Span
from target_sim.errors import ArgumentError, KernelError, PlacementError, suggest
from target_sim.image import Symbol
from target_sim.memory.binding import Binding
from target_sim.memory.buffers import Buffer, group, pointed_to
from target_sim.memory.layout import HEAP_SYMBOL, Layout, image_spans
from target_sim.memory.space import Place, parse_place
from target_sim.run import Run, Start
from target_sim.services import Services
from target_sim.signature import WORD, CType

if TYPE_CHECKING:
    from target_sim.program import Program

MAX_CYCLES = 10**10

Placement = Mapping[Any, str]
"""A parameter's name or position, `stack` or `heap`, to a region."""


class Machine:
    """Keeps globals, heap, buffers and caches between calls. Made by `Program.boot`."""

    def __init__(self, program: "Program") -> None:
        self.program = program
        self._image = program.image
        self._engine = program.target.boot(program.image, program.board)
        self._base = getattr(self._engine, "base", 0)
        self._word_bytes = program.board.layout.pointer_bytes
        self._sections = image_spans(program.image)
        self._forget()

    def reset(self) -> None:
        """Go back to how the machine was when it booted."""
        self._engine.reset()
        self._forget()

    def call(
        self,
        function: str,
        *args: Any,
        place: Placement | None = None,
        warm: bool = False,
        max_cycles: int = MAX_CYCLES,
        names: Sequence[str] = (),
        progress: Callable[[int], None] | None = None,
        **settings: Any,
    ) -> Run:
        """As `Program.call`. If the kernel fails, globals, heap and the caller's arrays stay as they were."""
        return self._call(function, args, place or {}, warm, max_cycles, names, progress, settings)

    def read(self, name: str, dtype: Any = None) -> Any:
        """A global's value: a number, an array or a dict. With `dtype`, its bytes as an array of that type."""
        symbol, type = self._global(name)
        data = self._engine.read(symbol.address, type.size_bytes if type else self._extent(symbol))
        if type and dtype is None:
            return self._last.decode(data, type)
        dtype = np.dtype(np.uint8 if dtype is None else dtype)
        return np.frombuffer(data, dtype, len(data) // dtype.itemsize).copy()

    def write(self, name: str, value: Any) -> None:
        """Set a global. One without a known type takes an array, or an integer as a 32-bit word."""
        symbol, type = self._global(name)
        if not any(s.writable and 0 <= symbol.address - s.address < s.size_bytes for s in self._sections):
            raise ArgumentError(f"{name} is constant, and the compiler may have used its value already")
        binding = self._binding()
        if type:
            data = binding.encode(value, type, name)
        elif isinstance(value, np.ndarray):
            data = bytearray(value.tobytes())
        else:
            data = binding.arguments(name, None, [value], [name])[0][2]
        if not type and len(data) > self._extent(symbol):
            raise ArgumentError(f"{name} has {self._extent(symbol):,} bytes, but got {len(data):,}")
        active = self._load(binding, {})
        self._engine.write(symbol.address, bytes(data))
        self._trace_pointers(active, {})

    def _forget(self) -> None:
        self._layout = Layout(self.program.board, self._image, self.program.options, self._sections)
        self._life = object()
        self._held: list[Buffer] = []
        """What globals and the heap point to."""
        self._last = self._binding()
        self._calls = 0

    def _binding(self) -> Binding:
        return Binding(self._image, self._base, self._word_bytes, self._life)

    def _call(
        self,
        function: str,
        args: Sequence[Any],
        place: Placement,
        warm: bool,
        max_cycles: int,
        names: Sequence[str],
        progress: Callable[[int], None] | None,
        settings: Mapping[str, Any],
        lender: "Program | None" = None,
    ) -> Run:
        """`lender` is the program that keeps this machine for its independent calls, and resets it for each."""
        last = lender is not None
        entry, signature = self.program.function(function)
        settings = self._check_settings(settings, max_cycles)
        binding = self._binding()
        try:
            bound = binding.arguments(function, signature, args, names)
            active = self._load(binding, self._name_places(place, [label for label, _, _ in bound], binding))
        except ArgumentError as error:
            file, line = (signature.file, signature.line) if signature else (None, None)
            raise type(error)(error.cause, file, line, error.fix) from None
        arguments = [Argument(ctype, bytes(data)) for _, ctype, data in bound]
        result_type = signature.result if signature else WORD
        spans, stack = self._layout.spans(active), self._layout.stack
        assert stack

        def execute() -> tuple[Execution, Services]:
            services = Services(self._engine, self._base)
            call = Call(
                entry, arguments, result_type, spans, stack, int(max_cycles), services, progress, settings
            )
            try:
                return self._engine.execute(call), services
            except Fault as fault:
                raise explain_fault(fault, call, self._image, list(services.warnings.values())) from None

        before = self._snapshot() if warm or not last else []
        try:
            if warm:
                execute()
                self._restore(before)
                self._copy_in(active)
            execution, services = execute()
            contents = self._copy_out(active, binding)
        except BaseException:
            self._restore(before)
            raise
        if not last:
            self._trace_pointers(active, contents)
        result = binding.decode(execution.result, result_type)
        if result_type.kind == "pointer" and result is not None:
            result = binding.address(int.from_bytes(execution.result, "little"))
        state: Start = "warm" if warm else "kept" if self._calls else "cold"
        self._calls += 1
        return Run(
            lender or self.program,
            entry,
            result,
            execution,
            spans,
            state,
            services.output,
            tuple(services.warnings.values()),
            self._heap_used(),
        )

    def _check_settings(self, given: Mapping[str, Any], max_cycles: int) -> Mapping[str, Any]:
        if not isinstance(max_cycles, int | float | np.integer) or not 1 <= max_cycles < 2**62:
            raise ArgumentError(f"max_cycles must be a positive number below 2**62, not {max_cycles!r}")
        defaults = self.program.target.settings
        for name in given.keys() - defaults.keys():
            fix = suggest(name, ["place", "warm", "max_cycles", *defaults])
            raise ArgumentError(f"{self.program.board.name} has no setting '{name}'", fix=fix)
        return {**defaults, **given}

    def _name_places(self, place: Placement, labels: list[str], binding: Binding) -> dict[str, Place]:
        """By label. `host` has one memory and no timing, so there any region will do."""
        board = self.program.board
        known = ["stack", "heap", *(referent.label for referent in binding.referents)]
        named = {key: text for key, text in self.program.options.place.items() if key in known[:2]}
        named |= {key: text for key, text in self._image.place.items() if key in known}
        for key, text in place.items():
            positional = str(key).isdecimal() and int(key) < len(labels)
            label = labels[int(key)] if positional else str(key)
            label = binding.aliases.get(label, label)
            if label not in known and not any(name.startswith(label + ".") for name in known):
                raise PlacementError(f"there is no array '{key}' to place", fix=suggest(label, known))
            named[label] = text
        return {label: parse_place(text, board) for label, text in named.items()} if board.clock_hz else {}

    def _load(self, binding: Binding, places: dict[str, Place]) -> list[Buffer]:
        """Put on the target what the binding refers to, and whatever the kernel kept a pointer to."""
        held = self._retain(binding)
        buffers = group(binding.referents)
        for buffer in buffers if places else ():
            buffer.place = _place_of(buffer, places)
        had_heap = self._calls or self._heap_used()
        active = self._layout.arrange(buffers, held, places.get("stack"), places.get("heap"))
        binding.link()
        self._copy_in(active)
        if (heap := self._layout.heap) and not had_heap and (symbol := self._image.find(HEAP_SYMBOL)):
            bounds = self._base + heap.address + np.array([0, heap.size_bytes])
            self._engine.write(symbol.address, bounds.astype(f"<u{self._word_bytes}").tobytes())
        self._last = binding
        return active

    def _retain(self, binding: Binding) -> set[Buffer]:
        earlier = list(self._layout.buffers.values())
        held: set[Buffer] = set()
        while earlier:
            passed = group(binding.referents)
            found = {
                *self._held,
                *(b for b in earlier for a in binding.addresses if 0 <= a - b.address < b.size_bytes),
            }
            for holder in earlier:
                if holder.points_to and any(holder.overlaps(buffer) for buffer in passed):
                    found.update(holder.points_to)
            new = [buffer for buffer in earlier if buffer in found and buffer not in held]
            if not new:
                break
            held.update(new)
            for buffer in new:
                for referent in buffer.widest_members():
                    binding.retain(referent)
        return held

    def _copy_in(self, active: Sequence[Buffer]) -> None:
        for buffer in active:
            for referent in buffer.widest_members():
                if referent.array.size:
                    self._engine.write(referent.address, referent.data.data)

    def _copy_out(self, active: Sequence[Buffer], binding: Binding) -> dict[Buffer, bytes]:
        contents = {
            b: self._engine.read(b.address, b.size_bytes) for b in active if b.size_bytes and b.writable
        }
        for buffer, data in contents.items():
            if label := buffer.changed_read_only(data):
                raise KernelError(f"the kernel wrote to {label}, which is read-only", fix="Pass a copy.")
        for buffer, data in contents.items():
            for offset, referent in buffer.members:
                if referent.array.flags.writeable:
                    binding.update(referent, data[offset : offset + referent.array.nbytes])
        return contents

    def _trace_pointers(self, active: Sequence[Buffer], contents: Mapping[Buffer, bytes]) -> None:
        """Note which buffers the kernel kept the address of. A dict's pointers are in the dict itself."""
        self._held = pointed_to(self._objects(), active, self._base, self._word_bytes)
        for buffer, data in contents.items():
            if buffer.host_address > 0:
                others = [other for other in active if other is not buffer]
                buffer.points_to = pointed_to([data], others, self._base, self._word_bytes)

    def _objects(self) -> Iterator[bytes]:
        """The contents of each global and each block on the heap."""
        word = self._word_bytes
        starts = sorted({s.address // word * word for s in self._image.symbols if s.kind == "object"})
        for span, data in self._snapshot():
            if span.kind == "heap":
                cuts = [0]
                while cuts[-1] < len(data):  # each block starts with its size
                    size = int.from_bytes(data[cuts[-1] : cuts[-1] + word], "little")
                    cuts.append(cuts[-1] + (size or len(data)))
            else:
                inside = (start - span.address for start in starts if 0 < start - span.address < len(data))
                cuts = [-span.address % word, *inside, len(data)]
            yield from map(data.__getitem__, map(slice, cuts, cuts[1:]))

    def _snapshot(self) -> list[tuple[Span, bytes]]:
        """Globals, and the heap as far as it has been used."""
        spans = [span for span in self._sections if span.writable and span.kind in ("code", "data")]
        if self._layout.heap and (used := self._heap_used()):
            spans.append(self._layout.heap._replace(size_bytes=used))
        return [(span, self._engine.read(span.address, span.size_bytes)) for span in spans]

    def _restore(self, snapshot: Sequence[tuple[Span, bytes]]) -> None:
        for span, data in snapshot:
            self._engine.write(span.address, data)

    def _heap_used(self) -> int:
        heap = self._layout.heap
        symbol = heap and self._image.find(HEAP_SYMBOL)
        if not heap or not symbol:
            return 0
        top = int.from_bytes(self._engine.read(symbol.address, self._word_bytes), "little")
        return min(max(top - self._base - heap.address, 0), heap.size_bytes)

    def _global(self, name: str) -> tuple[Symbol, CType | None]:
        symbol = self._image.find(str(name))
        if symbol is None or symbol.kind == "absolute" or name in self._image.signatures:
            names = self._image.variables or [s.name for s in self._image.symbols if s.kind == "object"]
            raise ArgumentError(f"the program has no global '{name}'", fix=suggest(str(name), names))
        if symbol.local and len({s.address for s in self._image.symbols if s.name == symbol.name}) > 1:
            raise ArgumentError(f"several files have a static '{name}'", fix="Rename the one that you mean.")
        return symbol, self._image.variables.get(name)

    def _extent(self, symbol: Symbol) -> int:
        """Assembly gives no size: the symbol then reaches to the next one, or to the end of its section."""
        ends = [s.address for s in self._image.symbols] + [s.address + s.size_bytes for s in self._sections]
        next_one = min((end for end in ends if end > symbol.address), default=symbol.address)
        return symbol.size_bytes or next_one - symbol.address


def _place_of(buffer: Buffer, places: Mapping[str, Place]) -> Place | None:
    """An array that a struct points to goes to the struct's region unless it has a place of its own."""
    asked = {places[referent.label] for _, referent in buffer.members if referent.label in places}
    if len(asked) > 1:
        raise ArgumentError(f"{buffer.name} overlap, so they cannot have different places")
    label = buffer.members[0][1].label
    parents = [name for name in places if label.startswith((name + ".", name + "["))]
    return next(iter(asked), Place(places[max(parents, key=len)].region) if parents else None)
