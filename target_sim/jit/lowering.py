"""Lowers functions of the compiled subset to LLVM IR, straight to static single assignment."""

import ast
import builtins
import ctypes
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from target_sim.jit import subset
from target_sim.jit.builder import ROOT, Builder, Flag, Number, Place, Word

_ARITHMETIC: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "sdiv", ast.Mod: "srem",
    ast.LShift: "shl", ast.RShift: "ashr", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
}  # fmt: skip
_RELATIONS: dict[type, str] = {
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge",
}  # fmt: skip
_HANDLERS: dict[type, str] = {
    ast.Assign: "_assignment", ast.AugAssign: "_update", ast.Expr: "_expression", ast.If: "_if",
    ast.While: "_while", ast.For: "_for", ast.Return: "_return", ast.Break: "_jump", ast.Continue: "_jump",
    ast.Name: "_name", ast.Attribute: "_load", ast.Subscript: "_load", ast.Constant: "_constant",
    ast.BinOp: "_binary", ast.Call: "_call", ast.UnaryOp: "_unary", ast.Compare: "_comparison",
    ast.BoolOp: "_boolean", ast.IfExp: "_conditional", ast.Tuple: "_tuple",
}  # fmt: skip
"""The subset's syntax, and the method of `Lowering` for each part of it."""
_RESULT = "return"
BLOCK_CONVENTION = "preserve_nonecc"

Variables = dict[str, Any]


class Snippet(NamedTuple):
    """A function made from text. It is always expanded in place."""

    text: str
    names: Mapping[str, Any]


class Choice(NamedTuple):
    """An element of a tuple of functions, picked when the code runs."""

    functions: Sequence[Any]
    position: Word


class _Arrival(NamedTuple):
    """A block that is still to be ended by a jump to where paths meet."""

    block: str
    lines: list[str]
    variables: Variables


@cache
def _module_functions(path: str) -> dict[str, ast.FunctionDef]:
    return {n.name: n for n in ast.parse(Path(path).read_bytes()).body if isinstance(n, ast.FunctionDef)}


_parse = cache(ast.parse)


def _source(function: Any) -> tuple[Any, Mapping[str, Any]]:
    """Its syntax tree, and the names that it sees."""
    if isinstance(function, Snippet):
        return _parse(function.text).body[0], function.names
    return _module_functions(function.__code__.co_filename)[function.__name__], function.__globals__


def symbol(function: Callable[..., Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def _record_types(function: Callable[..., Any]) -> dict[str, Any]:
    """For each parameter its record type, or None for a number."""
    notes = {name: parameter.annotation for name, parameter in inspect.signature(function).parameters.items()}
    return {name: note if issubclass(note, subset.Record) else None for name, note in notes.items()}


def prototype(function: Callable[..., Any]) -> str:
    """Every function returns a number, if only 0."""
    parameters = [f"{'ptr' if kind else 'i64'} %{name}" for name, kind in _record_types(function).items()]
    return f"i64 @{symbol(function)}({', '.join(parameters)})"


def define(function: Callable[..., Any]) -> tuple[str, dict[Callable[..., Any], None]]:
    """The IR of a function whose first parameter is the root record, `s`, and the functions that it calls."""
    lowering = Lowering(Builder())
    kinds = _record_types(function).items()
    result = lowering.expand(function, [Place(f"%{n}", 0, k) if k else Word(f"%{n}") for n, k in kinds])
    lowering.builder.end(f"ret i64 {lowering.builder.word(result)}")
    return lowering.builder.text(prototype(function)), lowering.called


class Lowering:
    """Adds the code of calls to a builder. `replacements` stand in for functions of the subset."""

    def __init__(
        self, builder: Builder, replacements: Mapping[Any, Callable[..., Any]] | None = None
    ) -> None:
        self.builder = b = builder
        self.called: dict[Callable[..., Any], None] = {}
        self._replacements: dict[Any, Callable[..., Any]] = {
            min: lambda x, y: b.select(b.compare("slt", x, y), x, y),
            max: lambda x, y: b.select(b.compare("sgt", x, y), x, y),
            int.bit_length: lambda x: b.arithmetic("sub", 64, b.intrinsic("ctlz", [x], ", i1 false")),
            subset.lowest_bit: lambda x: b.intrinsic("cttz", [x], ", i1 true"),
            subset.rotate_right: lambda x, bits: b.intrinsic("fshr", [x, x, bits]) if bits else x,
            subset.below: lambda x, y: b.compare("ult", x, y),
            int.bit_count: lambda x: b.intrinsic("ctpop", [x]),
            bool: b.flag,
            subset.rarely: lambda x: b.expect(x, False),
            subset.call_block: self._call_block,
            subset.peek: self._peek,
            subset.poke: self._poke,
            subset.copy: self._copy,
            **(replacements or {}),
        }
        self._variables: Variables = {}
        self._names: Mapping[str, Any] = {}
        self._leaving: dict[type, list[_Arrival]] = {}

    def call(self, function: Any, arguments: Sequence[Any]) -> Any:
        if isinstance(function, Choice):
            return self._switch(function, arguments)
        if isinstance(function, Snippet):
            return self.expand(function, arguments)
        if function in self._replacements:
            return self._replacements[function](*arguments)
        if function in subset.INLINED:
            return self.expand(function, arguments)
        self.called[function] = None
        operands = ", ".join([f"ptr {ROOT}", *map(self.builder.operand, arguments[1:])])
        return Word(self.builder.emit(f"call i64 @{symbol(function)}({operands})"))

    def expand(self, function: Any, arguments: Sequence[Any]) -> Any:
        tree, names = _source(function)
        outer = self._variables, self._names, self._leaving
        self._variables = dict(zip((each.arg for each in tree.args.args), arguments, strict=True))
        self._names, self._leaving = names, {ast.Return: []}
        self._block(tree.body)
        self._meet([*self._leaving[ast.Return], *self._pause({_RESULT: 0})])
        result = self._variables[_RESULT]
        self._variables, self._names, self._leaving = outer
        return result

    def _pause(self, variables: Variables) -> list[_Arrival]:
        block = self.builder.block
        self.builder.block = None
        return [] if block is None else [_Arrival(block, self.builder.lines, dict(variables))]

    def _meet(self, arrivals: list[_Arrival]) -> None:
        """Continue where the paths join, with the variables that all of them have."""
        b = self.builder
        if len(arrivals) == 1:
            b.block, b.lines, self._variables = arrivals[0]
        elif arrivals:
            shared = [name for name in arrivals[0].variables if all(name in a.variables for a in arrivals)]
            self._variables = {name: arrivals[0].variables[name] for name in shared}
            differing = [n for n in shared if any(a.variables[n] != self._variables[n] for a in arrivals)]
            self._join(arrivals, b.name(), {name: "%" + b.name() for name in differing})

    def _join(self, arrivals: list[_Arrival], block: str, phis: Mapping[str, str]) -> None:
        b = self.builder
        incoming: dict[str, list[str]] = {name: [] for name in phis}
        for arrival in arrivals:
            b.lines = arrival.lines
            for name in phis:
                value = arrival.variables[name]
                incoming[name].append(f"[{b.operand(value)[4:]}, %{arrival.block}]")
            b.end(f"br label %{block}")
        b.begin(block)
        for name, phi in phis.items():
            value = arrivals[0].variables[name]
            is_place = isinstance(value, Place)
            b.lines.append(f"{phi} = phi {'ptr' if is_place else 'i64'} {', '.join(incoming[name])}")
            self._variables[name] = Place(phi, 0, value.layout) if is_place else Word(phi)

    def _fork(self, condition: Number, taken: Callable[[], Any], other: Callable[[], Any]) -> Any:
        flag = self.builder.flag(condition)
        if isinstance(flag, int):
            return taken() if flag else other()
        return self._paths(dict(zip(self.builder.branch(flag), (taken, other), strict=True)))

    def _paths(self, paths: Mapping[str, Callable[[], Any]]) -> Any:
        before, arrivals = self._variables, []
        for block, path in paths.items():
            self._variables = dict(before)
            self.builder.begin(block)
            result = path() or 0
            arrivals += self._pause(self._variables | {_RESULT: result})
        self._meet(arrivals)
        return self._variables.pop(_RESULT, 0)

    def _switch(self, choice: Choice, arguments: Sequence[Any]) -> Any:
        b = self.builder
        paths = {b.name(): lambda f=f: self.call(f, arguments) for f in choice.functions}
        cases, never = " ".join(f"i64 {n}, label %{block}" for n, block in enumerate(paths)), b.name()
        b.end(f"switch i64 {choice.position.name}, label %{never} [{cases}]")
        b.begin(never)
        b.end("unreachable")
        return self._paths(paths)

    def _loop(self, body: Sequence[ast.stmt], test: Callable[[], Number], counter: str = "") -> None:
        b, outer = self.builder, self._leaving
        nodes = [node for statement in body for node in ast.walk(statement)]
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)} | {counter}
        phis = {name: "%" + b.name() for name in self._variables if name in stored}
        entry, head, first = self._pause(self._variables), b.name(), b.name()
        for name, phi in phis.items():
            value = self._variables[name]
            self._variables[name] = Place(phi, 0, value.layout) if isinstance(value, Place) else Word(phi)
        self._leaving = outer | {ast.Break: [], ast.Continue: []}
        b.begin(first)
        self._fork(test(), lambda: self._block(body), lambda: self._statement(ast.Break()))
        self._meet([*self._leaving[ast.Continue], *self._pause(self._variables)])
        if counter and b.block:
            self._variables[counter] = b.arithmetic("add", self._variables[counter], 1)
        self._join([*entry, *self._pause(self._variables)], head, phis)
        b.end(f"br label %{first}")
        self._meet(self._leaving[ast.Break])
        self._leaving = outer

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.builder.block is not None:
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        getattr(self, _HANDLERS[type(node)])(node)

    def _value(self, node: ast.expr) -> Any:
        return getattr(self, _HANDLERS[type(node)])(node)

    def _assignment(self, node: ast.Assign) -> None:
        result = self._value(node.value)
        for target in node.targets:
            self._assign(target, result)

    def _update(self, node: ast.AugAssign) -> None:
        change, operation = self._value(node.value), _ARITHMETIC[type(node.op)]
        self._assign(node.target, self.builder.arithmetic(operation, self._value(node.target), change))

    def _expression(self, node: ast.Expr) -> None:
        self._value(node.value)

    def _if(self, node: ast.If) -> None:
        self._fork(self._value(node.test), lambda: self._block(node.body), lambda: self._block(node.orelse))

    def _while(self, node: ast.While) -> None:
        self._loop(node.body, lambda: self._value(node.test))

    def _for(self, node: ast.For) -> None:
        """Over a range, in steps of one."""
        assert isinstance(node.target, ast.Name) and isinstance(node.iter, ast.Call)
        name = node.target.id
        self._variables[name], stop = [0, *map(self._value, node.iter.args)][-2:]
        self._loop(node.body, lambda: self.builder.compare("slt", self._variables[name], stop), name)

    def _return(self, node: ast.Return) -> None:
        variables = {_RESULT: 0 if node.value is None else self._value(node.value)}
        self._leaving[ast.Return] += self._pause(variables)

    def _jump(self, node: ast.Break | ast.Continue) -> None:
        self._leaving[type(node)] += self._pause(self._variables)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for each, part in zip(target.elts, value, strict=True):
                self._assign(each, part)
        elif isinstance(target, ast.Name):
            self._variables[target.id] = value
        else:
            self.builder.store(self._part(target), value)

    def _part(self, node: ast.expr) -> Any:
        """An attribute or an element, not yet loaded."""
        assert isinstance(node, ast.Attribute | ast.Subscript)
        whole = self._value(node.value)
        if isinstance(node, ast.Attribute):
            return (
                self.builder.field(whole, node.attr)
                if isinstance(whole, Place)
                else getattr(whole, node.attr)
            )
        index = self._value(node.slice)
        if isinstance(whole, Place):
            return self.builder.element(whole, index)
        return whole[index] if isinstance(index, int) else Choice(whole, index)

    def _name(self, node: ast.Name) -> Any:
        scope = self._variables if node.id in self._variables else self._names
        return scope[node.id] if node.id in scope else getattr(builtins, node.id)

    def _load(self, node: ast.Attribute | ast.Subscript) -> Any:
        part = self._part(node)
        return self.builder.load(part) if type(part) is Place and part.layout is ctypes.c_int64 else part

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _binary(self, node: ast.BinOp) -> Number:
        operation = _ARITHMETIC[type(node.op)]
        return self.builder.arithmetic(operation, self._value(node.left), self._value(node.right))

    def _call(self, node: ast.Call) -> Any:
        return self.call(self._value(node.func), [self._value(each) for each in node.args])

    def _unary(self, node: ast.UnaryOp) -> Number:
        if isinstance(node.op, ast.Not):
            return self.builder.negate(self._value(node.operand))
        return self.builder.arithmetic("sub", -isinstance(node.op, ast.Invert), self._value(node.operand))

    def _comparison(self, node: ast.Compare) -> Number:
        b, values = self.builder, [self._value(each) for each in (node.left, *node.comparators)]
        result: Number = 1
        for position, relation in enumerate(node.ops):
            holds = b.compare(_RELATIONS[type(relation)], values[position], values[position + 1])
            result = b.arithmetic("and", result, holds)
        return result

    def _boolean(self, node: ast.BoolOp) -> Number:
        first = self.builder.flag(self._value(node.values[0]))
        return self._logic(isinstance(node.op, ast.Or), first, _rest(node))

    def _conditional(self, node: ast.IfExp) -> Any:
        condition, taken, other = self._value(node.test), node.body, node.orelse
        if isinstance(condition, int) or _calls(taken) or _calls(other):
            return self._fork(condition, lambda: self._value(taken), lambda: self._value(other))
        return self.builder.select(condition, self._value(taken), self._value(other))

    def _tuple(self, node: ast.Tuple) -> list[Any]:
        return [self._value(part) for part in node.elts]

    def _logic(self, either: bool, first: Flag | int, second: ast.expr) -> Number:
        b = self.builder
        if isinstance(first, Flag) and not _calls(second):
            return b.arithmetic("or" if either else "and", first, b.flag(self._value(second)))
        paths = (lambda: b.flag(self._value(second))), (lambda: int(either))
        return self._fork(first, paths[either], paths[not either])

    def _host_pointer(self, address: Number) -> str:
        return "ptr " + self.builder.emit(f"inttoptr i64 {self.builder.word(address)} to ptr")

    def _call_block(self, code: Number, _: Place) -> Word:
        callee = self._host_pointer(code).removeprefix("ptr ")
        return Word(self.builder.emit(f"call {BLOCK_CONVENTION} i64 {callee}(ptr {ROOT})"))

    def _peek(self, address: Number, size_bytes: int) -> Word:
        value = self.builder.emit(f"load i{8 * size_bytes}, {self._host_pointer(address)}")
        return Word(self.builder.emit(f"zext i{8 * size_bytes} {value} to i64"))

    def _poke(self, address: Number, size_bytes: int, value: Number) -> None:
        cut = self.builder.emit(f"trunc i64 {self.builder.word(value)} to i{8 * size_bytes}")
        self.builder.lines.append(f"store i{8 * size_bytes} {cut}, {self._host_pointer(address)}")

    def _copy(self, target: Number, source: Number, size_bytes: Number) -> None:
        operands = self._host_pointer(target), self._host_pointer(source), self.builder.operand(size_bytes)
        self.builder.lines.append(f"call void @llvm.memcpy.p0.p0.i64({', '.join(operands)}, i1 0)")


@cache
def _calls(node: ast.expr) -> bool:
    return any(isinstance(inner, ast.Call) for inner in ast.walk(node))


@cache
def _rest(node: ast.BoolOp) -> ast.expr:
    """Without its first operand."""
    return ast.BoolOp(node.op, node.values[1:]) if node.values[2:] else node.values[1]
