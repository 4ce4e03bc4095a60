"""Makes fewer and cheaper loads and stores in one block. The chip has only two units for them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from target_sim.c62x.compiler.affine import Affine, constant_of, materialise
from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.aliasing import may_alias, merged
from target_sim.c62x.compiler.facts import Facts
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Substitution
from target_sim.c62x.compiler.nodes import Block, Memory, Node, Value, parts, walk
from target_sim.c62x.compiler.packing import pack
from target_sim.c62x.compiler.ranges import of_bits

_MOST_HOISTED = 10
_MOST_CARRIED_ITERATIONS = 4


class Site(NamedTuple):
    """Two accesses with the same `base` are a known distance apart."""

    base: frozenset[object]
    offset: int
    stride: int | None


def is_plain(node: Node) -> bool:
    return node.op in ("LOAD", "STORE") and node.args[0] == 1 and not node.info.volatile


class Accesses:
    """Each method is a pass. It leaves forwarded nodes, so refresh the graph and start anew after it."""

    def __init__(self, make: Algebra, block: Block, loop: Loop | None = None) -> None:
        self.make, self.block, self.loop = make, block, loop
        self.affine = Affine(make, loop)
        self.sites = {node: self._site(node.args[1]) for node in block.code if node.op in ("LOAD", "STORE")}
        self.writers = [node for node in block.code if _writes(node)]

    def _site(self, address: Value) -> Site:
        form, progression = self.affine.form(address), self.affine.progression(address)
        base = frozenset(term for term in form.items() if term[0])
        return Site(base, form.get((), 0), constant_of(progression.step) if progression else None)

    def overlap(self, a: Node, b: Node, ever: bool = False) -> bool:
        """In one iteration, or with `ever`, in any two. One of them writes."""
        if a not in self.sites or b not in self.sites:
            return True
        first, second = self.sites[a], self.sites[b]
        if first.base != second.base or (ever and first.stride is None):
            return may_alias(a.info.origin, b.info.origin)
        gap = second.offset - first.offset
        if ever and first.stride:
            gap %= abs(first.stride)
            return gap < a.info.size_bytes or abs(first.stride) - gap < b.info.size_bytes
        return -b.info.size_bytes < gap < a.info.size_bytes

    def is_serial(self) -> bool:
        """Whether each iteration may have to wait for a store of the one before."""
        return any(
            self.overlap(store, other, ever=True)
            and (store not in self.sites or self.sites[store].base != site.base or not self.advances(other))
            for store in self.writers
            for other, site in self.sites.items()
            if other is not store
        )

    def advances(self, node: Node) -> bool:
        progression = self.affine.progression(node.args[1])
        return bool(progression and progression.step)

    def narrowed(self, value: Value, load: Node) -> Value:
        return self.make.field(value, 0, 8 * load.info.size_bytes, load.info.signed)

    def reuse_within(self) -> None:
        """A load takes the value of an earlier access to the same place."""
        known: dict[tuple[Site, int], Node] = {}
        for node in self.block.code:
            if _writes(node):
                known = {key: other for key, other in known.items() if not self.overlap(node, other)}
            if node in self.sites and not node.info.volatile:
                key = self.sites[node], node.info.size_bytes
                if node.op == "LOAD" and (earlier := known.get(key)):
                    self.make.location = node.location
                    node.forward = self.narrowed(earlier if earlier.op == "LOAD" else earlier.args[2], node)
                elif is_plain(node):
                    known[key] = node

    def load_before(self, load: Node, offset: int = 0) -> Node:
        """Make the first iteration's load, or one beside it, ahead of the loop."""
        assert self.loop
        start = Substitution(self.make, dict(self.affine.starts))
        address = self.make("ADD", start(self.affine.first(load.args[1])), offset)
        early = self.loop.preheader.add(Node("LOAD", (1, address), load.info, load.location))
        early.range = load.range
        return early

    def carry(self, load: Node, first: Value, then: Value) -> Node:
        assert self.loop
        phi = self.block.phi({self.loop.preheader: first, self.block: then}, load)
        phi.range = load.range
        return phi

    def loads(self) -> list[Node]:
        return [node for node in self.sites if node.op == "LOAD" and is_plain(node)]

    def unwritten_loads(self) -> list[Node]:
        return [
            load for load in self.loads() if not any(self.overlap(w, load, ever=True) for w in self.writers)
        ]

    def hoist_invariants(self) -> None:
        for load in [load for load in self.unwritten_loads() if self.sites[load].stride == 0][:_MOST_HOISTED]:
            load.forward = self.load_before(load)

    def reuse_stored(self) -> None:
        """A load takes what a recent iteration stored, as in a recursive filter."""
        for load in self.loads():
            stores = [store for store in self.writers if self.overlap(store, load, ever=True)]
            site = self.sites[load]
            if len(stores) != 1 or not is_plain(store := stores[0]) or not site.stride:
                continue
            lag, rest = divmod(self.sites[store].offset - site.offset, site.stride)
            alike = self.sites[store].base == site.base and store.info.size_bytes == load.info.size_bytes
            if (
                alike
                and not rest
                and 0 < lag <= _MOST_CARRIED_ITERATIONS
                and abs(site.stride) >= load.info.size_bytes
            ):
                self.make.location = load.location
                value = self.narrowed(store.args[2], load)
                for ahead in reversed(range(lag)):
                    value = self.carry(load, self.load_before(load, ahead * site.stride), value)
                load.forward = value

    def reuse_chosen(self) -> None:
        """A load of the element that an earlier iteration picked, as in `x[i] > x[best]`, takes what that loaded."""
        make, form = self.make, self.affine.form
        loads = self.unwritten_loads()
        for phi in self.block.phis[:]:
            if not (choice := parts(phi.input(self.block), "SELECT")) or phi not in choice[1:]:
                continue
            condition, *arms = choice
            picked = Substitution(make, {phi: arms[arms[0] is phi]})
            for load in loads:
                address = load.args[1]
                if [node for node in walk([address]) if node.block is self.block] != [phi]:
                    continue
                alike = (other for other in loads if other is not load and other.info[:2] == load.info[:2])
                if source := next((n for n in alike if form(n.args[1]) == form(picked(address))), None):
                    make.location = load.location
                    kept = load.forward = self.carry(load, self.load_before(load), 0)
                    then = make("SELECT", condition, *(kept if arm is phi else source for arm in arms))
                    kept.set_inputs(kept.inputs() | {self.block: then})

    def keep_in_register(self) -> None:
        """A variable in memory that nothing else in the loop touches is loaded before it and stored after it."""
        assert self.loop
        for store in (node for node in self.writers if is_plain(node) and self.sites[node].stride == 0):
            others = [
                node for node in self.block.code if node is not store and self.overlap(store, node, ever=True)
            ]
            order = self.block.code.index
            if len(self.loop.exits) == 1 and all(
                node.op == "LOAD"
                and is_plain(node)
                and order(node) < order(store)
                and (self.sites[node], node.info.size_bytes) == (self.sites[store], store.info.size_bytes)
                for node in others
            ):
                self.make.location = store.location
                for load in others:
                    load.forward = self.carry(
                        load, self.load_before(load), self.narrowed(store.args[2], load)
                    )
                after = self.loop.exits[0][1]
                last = Node(
                    "STORE", (1, self.affine.first(store.args[1]), store.args[2]), store.info, store.location
                )
                last.block, store.forward = after, 0
                after.code.insert(0, last)

    def _sliding(self) -> dict[Node, Node]:
        """Loads of what another load read in the iteration before."""
        loads = {(self.sites[load], load.info[:2]): load for load in self.unwritten_loads()}
        return {
            load: ahead
            for (site, kind), load in loads.items()
            if site.stride and (ahead := loads.get((site._replace(offset=site.offset + site.stride), kind)))
        }

    def reuse_loaded(self) -> None:
        """A load takes what the iteration before loaded, as in a sliding window."""
        for load, ahead in self._sliding().items():
            load.forward = self.carry(load, self.load_before(load), ahead)

    def opportunities(self, facts: Facts) -> set[str]:
        """The passes that might find something to do."""
        stores = [node for node in self.writers if is_plain(node)]
        found = {
            "reuse_loads": self._sliding(),
            "widen_loads": self._neighbours(self.loads(), facts, 4)
            or self._neighbours(self.loads(), facts, 2),
            "merge_stores": self._neighbours(stores, facts, 4) or self._neighbours(stores, facts, 2),
        }
        return {name for name, work in found.items() if work}

    def _neighbours(self, nodes: Iterable[Node], facts: Facts, size_bytes: int) -> list[dict[Node, int]]:
        """Narrower accesses by the aligned unit that holds them, each with its offset in the unit."""
        streams: dict[object, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.info.size_bytes < size_bytes and node.forward is None:
                streams[self.sites[node].base].append(node)
        units: dict[object, dict[Node, int]] = defaultdict(dict)
        for base, members in streams.items():
            (modulus, residue), known = max(
                ((facts.congruence(n.args[1]), n) for n in members), key=lambda p: p[0]
            )
            for node in members if modulus >= size_bytes else ():
                unit, offset = divmod(
                    self.sites[node].offset - self.sites[known].offset + residue, size_bytes
                )
                if offset % node.info.size_bytes == 0:
                    units[base, unit][node] = offset
        return [members for members in units.values() if len(members) > 1]

    def _between(self, members: Iterable[Node]) -> list[Node]:
        places = [self.block.code.index(node) for node in members]
        return [node for node in self.block.code[min(places) : max(places)] if node.forward is None]

    def _joined(self, members: dict[Node, int], at: Node, size_bytes: int, *value: Value) -> Node:
        origin = merged([node.info.origin for node in members])
        address = self.make("ADD", at.args[1], -members[at])
        node = Node(at.op, (1, address, *value), Memory(size_bytes, origin=origin), at.location)
        node.block, node.range = self.block, of_bits(8 * size_bytes, False)
        self.block.code.insert(self.block.code.index(at), node)
        self.sites[node] = self._site(address)
        return node

    def widen_loads(self, facts: Facts, wanted: Callable[[Node], bool] = bool) -> None:
        """Only bytes that lie between ones that the program reads are read in addition."""
        loads = self.loads()
        extents: dict[object, list[int]] = defaultdict(list)
        for load in loads:
            site = self.sites[load]
            extents[site.base] += site.offset, site.offset + load.info.size_bytes
        for size_bytes in (4, 2):
            for members in self._neighbours(loads, facts, size_bytes):
                first = next(iter(members))
                start, extent = self.sites[first].offset - members[first], extents[self.sites[first].base]
                inside = min(extent) <= start and start + size_bytes <= max(extent)
                writers = filter(_writes, self._between(members))
                if (
                    inside
                    and all(map(wanted, members))
                    and not any(self.overlap(w, m) for w in writers for m in members)
                ):
                    whole = self._joined(members, first, size_bytes)
                    for load, offset in members.items():
                        self.make.location = load.location
                        load.forward = self.make.field(
                            whole, 8 * offset, 8 * load.info.size_bytes, load.info.signed
                        )

    def merge_stores(self, facts: Facts) -> None:
        stores = [node for node in self.writers if is_plain(node)]
        for size_bytes in (4, 2):
            for members in self._neighbours(stores, facts, size_bytes):
                covered = sorted(
                    at + byte for node, at in members.items() for byte in range(node.info.size_bytes)
                )
                passed = [
                    n for n in self._between(members) if n not in members and (n in self.sites or _writes(n))
                ]
                order = self.block.code.index
                if covered != list(range(size_bytes)) or any(
                    order(store) < order(other) and self.overlap(store, other)
                    for store in members
                    for other in passed
                ):
                    continue
                last = list(members)[-1]
                self.make.location = last.location
                fields = [(node.args[2], 8 * node.info.size_bytes, 8 * at) for node, at in members.items()]
                self._joined(members, last, size_bytes, pack(self.make, fields))
                for store in members:
                    store.forward = 0

    def use_pointers(self, facts: Facts) -> None:
        """Each stream of addresses gets a pointer of its own that steps; the machine does that for nothing."""
        assert self.loop
        make, pointers = self.make, {}
        for node, site in self.sites.items():
            progression = self.affine.progression(address := node.args[1])
            modulus, residue = facts.congruence(self.affine.first(address)) if progression else (1, 0)
            align = min(modulus, (residue - site.offset) & (site.offset - residue) or modulus)
            node.info = node.info._replace(stream=(site.base, site.offset, site.stride, align))
            if not progression or not progression.step:
                continue
            make.location = node.location
            if site.base not in pointers:
                phi = self.block.phi({})
                step = materialise(make, progression.step)
                phi.set_inputs(
                    {self.loop.preheader: self.affine.first(address), self.block: make("ADD", phi, step)}
                )
                phi.location, pointers[site.base] = node.location, (phi, site.offset)
            phi, start = pointers[site.base]
            node.args = node.args[0], make("ADD", phi, site.offset - start), *node.args[2:]


def _writes(node: Node) -> bool:
    return node.op in ("STORE", "MACHINE") or (node.op == "CALL" and not node.info.pure)
