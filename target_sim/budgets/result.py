"""What a check found, and its reports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from target_sim.budgets.baseline import Entry, save_baseline
from target_sim.budgets.limits import Outcome
from target_sim.diffs import Diff, saved_run
from target_sim.files import PathName
from target_sim.report import views
from target_sim.report.document import Block, Bullets, Document, Lane, Reportable, Section, Strips, Table
from target_sim.report.run import cycles_by_cause, lines_table, memory_table, verdict
from target_sim.report.text import render_text
from target_sim.report.units import format_seconds, format_share
from target_sim.run import Run, plain

SCHEMA = 1

_WORDS = {"pass": "ok", "marginal": "ok, within the model's error", "fail": "BROKEN"}


@dataclass(frozen=True)
class Item:
    """A kernel or a pipeline."""

    name: str
    outcomes: Sequence[Outcome]
    figures: dict[str, float]
    """The worst over the inputs, by the names of the budgets."""
    notes: Sequence[str] = ()
    run: Run | None = None
    """A kernel's slowest."""
    against_baseline: Sequence[Outcome] = ()
    change: Diff | None = None
    stages: Sequence["Item"] = ()

    @property
    def failures(self) -> list[str]:
        broken = [str(outcome) for outcome in self.outcomes if outcome.status == "fail"]
        for outcome in self.regressions:
            measured, allowed, _ = outcome.cells()
            broken.append(f"{outcome.budget} regressed to {measured}; the baseline allows {allowed}")
        return broken

    @property
    def regressions(self) -> list[Outcome]:
        return [outcome for outcome in self.against_baseline if outcome.status == "fail"]

    @property
    def passed(self) -> bool:
        return not self.failures

    def explain(self, full: bool = False) -> list[Block]:
        """Where the time or the memory goes."""
        blocks: list[Block] = [Bullets(self.failures)] if self.failures else []
        if self.stages:
            rows = [
                [
                    s.name,
                    format_seconds(s.figures["time"]),
                    format_share(s.figures["time"], self.figures["time"]),
                ]
                for s in self.stages
            ]
            return [*blocks, self._stage_strip(), Table(["stage", "time", "share"], rows)]
        run = self.run
        if not run or not run.cycles:
            return blocks
        blocks += [Bullets([str(note) for note in run.advice + run.notes])] * bool(run.advice or run.notes)
        blocks.append("; ".join([verdict(run), *self.notes, *run.assumptions[1:]]))
        if self.change and (grown := self.change.lines_table(10, grown_only=True)).rows:
            blocks += ["Lines that grew since the baseline:", grown]
        if any(o.status == "fail" and o.budget.startswith("memory.") for o in self.outcomes):
            blocks.append(memory_table(run, 8))
        if full:
            blocks += [views.cause_strip(cycles_by_cause(run.cycles, run.stalls)), lines_table(run, 8)]
            return blocks + ([] if self.passed else [*views.listings(run), *views.loop_grids(run)[:3]])
        return [*blocks, "Hottest lines:", lines_table(run, 5)]

    def explanation(self) -> str:
        return render_text(Document(self.name, "over budget", (), [Section("", self.explain())]))

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "name": self.name,
            "passed": self.passed,
            "budgets": [outcome.to_dict() for outcome in self.outcomes],
            "figures": self.figures,
            "notes": self.notes,
        }
        if self.change:
            data["regressions"] = [outcome.to_dict() for outcome in self.regressions]
            data["lines_that_grew"] = [line for line in self.change.lines if line.change > 0]
        extra = (
            {"run": self.run.to_dict()} if self.run else {"kernels": [stage.name for stage in self.stages]}
        )
        return plain(data) | extra

    def _stage_strip(self) -> Strips:
        times: dict[str, float] = {}
        for stage in self.stages:
            times[stage.name] = times.get(stage.name, 0) + stage.figures["time"]
        limits = [o.limit for o in self.outcomes if o.budget == "time"]
        limits += [1 / o.limit for o in self.outcomes if o.budget == "frame_rate" and o.limit]
        limit = min(limits, default=None)
        segments = views.stacked(times, {name: format_seconds(time) for name, time in times.items()})
        lane = Lane(self.name, segments, 1.03 * max(self.figures["time"], limit or 0), limit)
        return Strips([lane], f"The line is the budget of {format_seconds(limit)}." if limit else "")


@dataclass(frozen=True)
class Check(Reportable):
    file: str
    kernels: Sequence[Item]
    pipelines: Sequence[Item] = ()

    @property
    def items(self) -> list[Item]:
        return [*self.kernels, *self.pipelines]

    @property
    def passed(self) -> bool:
        return all(item.passed for item in self.items)

    def save_baseline(self, path: PathName) -> None:
        entries = {
            item.name: Entry({k: v for k, v in item.figures.items() if math.isfinite(v)}, saved_run(item.run))
            for item in self.kernels
            if item.run
        }
        save_baseline(path, entries)

    def to_dict(self) -> dict[str, Any]:
        lists = {name: [item.to_dict() for item in getattr(self, name)] for name in ("kernels", "pipelines")}
        return {"schema": SCHEMA, "file": self.file, "passed": self.passed, **lists}

    def document(self, full: bool = False) -> Document:
        rows = [
            [item.name, name, _WORDS[o.status], *o.cells()] for item in self.items for name, o in _shown(item)
        ]
        rows += [
            [item.name, "none", "", format_seconds(item.figures["time"]), "", ""]
            for item in self.kernels
            if not item.outcomes and "time" in item.figures
        ]
        table = Table(["name", "budget", "result", "measured", "limit", "headroom"], rows, left=(0, 1, 2))
        sections = [Section("Budgets", [table])]
        for item in sorted(self.items, key=lambda item: (item.passed, not item.stages)):
            if (full or item.stages or not item.passed) and (blocks := item.explain(full)):
                sections.append(Section(f"{'Pipeline' if item.stages else 'Kernel'} {item.name}", blocks))
        runs = [(item, item.run) for item in self.kernels if item.run]
        assumptions = [f"{run.board.name}: {run.board.accuracy}" for _, run in runs if run.board.accuracy]
        assumptions += [f"{item.name}: {note}" for item, _ in runs for note in item.notes]
        return Document(
            f"Budgets in {self.file}",
            self._verdict(),
            list(dict.fromkeys(assumptions)),
            sections,
            self.passed,
        )

    def to_junit(self) -> str:
        """A test case for each budget, and one for each kernel that is held to a baseline."""
        suite = ElementTree.Element("testsuite", name=_xml(self.file), errors="0")
        for item in self.items:
            cases = [(o.budget, o.status == "fail", f"{o}: {_WORDS[o.status]}") for o in item.outcomes]
            if item.change:
                cases.append(
                    ("baseline", bool(item.regressions), "; ".join(item.failures) or "no regression")
                )
            for name, failed, message in cases:
                case = ElementTree.SubElement(suite, "testcase", classname=_xml(item.name), name=_xml(name))
                if failed:
                    ElementTree.SubElement(case, "failure", message=_xml(message)).text = _xml(
                        item.explanation()
                    )
                else:
                    ElementTree.SubElement(case, "system-out").text = _xml(message)
        suite.set("tests", str(len(suite)))
        suite.set("failures", str(len(suite.findall("*/failure"))))
        suites = ElementTree.Element("testsuites")
        suites.append(suite)
        ElementTree.indent(suites)
        return ElementTree.tostring(suites, "utf-8", xml_declaration=True).decode() + "\n"

    def _verdict(self) -> str:
        statuses = [outcome.status for item in self.items for _, outcome in _shown(item)]
        if not self.passed:
            names = ", ".join(item.name for item in self.items if not item.passed)
            return f"FAILED: {statuses.count('fail')} of {len(statuses)} budgets broken, in {names}"
        marginal = statuses.count("marginal")
        doubt = f", {marginal} of them by less than the model's error" if marginal else ""
        return f"passed: {len(statuses)} of {len(statuses)} budgets met{doubt}"


def _shown(item: Item) -> list[tuple[str, Outcome]]:
    """Every budget; of the baseline, the cycles and whatever regressed."""
    baseline = [o for o in item.against_baseline if o.budget == "cycles" or o.status == "fail"]
    return [(o.budget, o) for o in item.outcomes] + [(f"baseline {o.budget}", o) for o in baseline]


def _xml(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(character for character in text if character.isprintable() or character == "\n")
