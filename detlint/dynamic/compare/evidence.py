"""Collects what the streams of a run report, and picks the difference that came first."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from detlint.dynamic.observer.tracing.trace import TraceReader, read_tally
from detlint.dynamic.supervisor import Record


class StreamTotals(NamedTuple):
    role: str
    rank: int | None
    operations: int
    # The same for any order of the same operations.
    checksum: int


class Run:
    """What is known of one run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.differences: list[Record] = []
        self.remarks: list[Record] = []
        self.streams: dict[str, StreamTotals] = {}
        self.complete = False
        self.has_run_backward = False
        self._progress: dict[str, int] = {}
        self._at_limit: set[str] = set()

    def receive(self, record: Record) -> bool:
        """Take a record, and say whether the run has shown all that it can."""
        kind = record["kind"]
        if kind == "progress":
            self._progress[record["stream"]] = record["count"]
        elif kind == "backward":
            self.has_run_backward = True
        elif kind == "difference":
            self.differences.append(record)
        elif kind in ("excused", "compiles"):
            self.remarks.append(record)
        elif kind == "limit" and record["role"] == "main":
            self._at_limit.add(record["stream"])
            return bool(len(self._at_limit) >= record["ranks"])
        return kind in ("halted", "failed")

    def finish(self, *, complete: bool) -> None:
        self.complete = complete
        for path in sorted(self.folder.glob("*.tally")):
            about = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
            totals = read_tally(str(path.with_suffix("")))
            self.streams[path.stem] = StreamTotals(about["role"], about["rank"], *totals)

    @property
    def operations_so_far(self) -> int:
        return sum(self._progress.values())

    @property
    def operations(self) -> int:
        return sum(stream.operations for stream in self.streams.values())

    def count(self, name: str) -> int:
        return self.streams[name].operations if name in self.streams else 0

    def operations_shared_with(self, other: Run) -> int:
        return sum(min(self.count(name), other.count(name)) for name in self.streams)


def first_difference(first: Run, later: Run) -> Record | None:
    """The difference to report, if the runs differ."""
    # A stream halts at its difference, so none of these can be the effect of another.
    certain = [
        difference
        for difference in later.differences
        if difference["role"] in ("main", "replica") or difference["cause"] == "kernel"
    ]
    if certain:
        return _traced_back(_earliest(certain), later)
    helpers = [d for d in later.differences if d["role"] == "helper"]
    if helpers and _helpers_did_other_work(first, later):
        return _earliest(helpers)
    return _early_end(first, later) if later.complete else None


def _earliest(differences: Iterable[Record]) -> Record:
    def order(d: Record) -> tuple[object, ...]:
        received = d.get("source") == "collective"  # the sender knows more
        return d["step"], received, d["rank"] or 0, d["number"], d["stream"]

    return min(differences, key=order)


def _traced_back(difference: Record, later: Run) -> Record:
    """Follow data that another stream made to the line that made it."""
    source = difference.get("source")
    if difference["cause"] != "data" or source not in ("loader", None):
        return difference
    roles = ("loader",) if source == "loader" else ("loader", "helper")
    others = [
        other
        for other in later.differences
        if other["role"] in roles and other["rank"] == difference["rank"]
    ]
    if not others:
        return difference
    other = _earliest(others)
    # With the worker's generators as they were, the data set may have been drawn beforehand.
    drawer = other if other.get("generators") else difference
    draws = [*other["draws"], *(() if drawer is other else difference["draws"])]
    drawn = {"generators": drawer.get("generators", []), "draws": draws}
    if (
        _may_have_other_task(other)
        or not other["in_project"]
        or other["place"] == difference["place"]
    ):
        return {**difference, **drawn}
    used = {"op": difference["op"], "place": difference["place"]}
    inherited = {key: difference.get(key) for key in ("step", "worker_seed")}
    callers = [place for place in other["callers"] if place != difference["place"]]
    return {**other, **inherited, **drawn, "used": used, "callers": callers}


def _may_have_other_task(difference: Record) -> bool:
    """Whether a stream may differ only because a pool shared its tasks out in another way."""
    if difference["role"] != "helper":
        return False
    # Threads share torch's generator, so its state does not belong to any one task.
    draws = difference["cause"] == "seed" and not difference["own_generator"]
    return not (draws and difference["in_thread"])


def _helpers_did_other_work(first: Run, later: Run) -> bool:
    """False where a pool may just have shared the same tasks out differently."""
    before, after = (
        [stream for stream in run.streams.values() if stream.role == "helper"]
        for run in (first, later)
    )
    if len(before) == len(after) == 1:
        return True
    if sum(s.operations for s in before) != sum(s.operations for s in after):
        return False
    return bool((sum(s.checksum for s in before) - sum(s.checksum for s in after)) % (1 << 64))


def _early_end(first: Run, later: Run) -> Record | None:
    """The first operation that the later run never got to."""
    for name, stream in first.streams.items():
        done = later.count(name)
        if stream.role == "main" and done < stream.operations:
            with closing(TraceReader(str(first.folder / name))) as reader:
                for _ in range(done):
                    reader.read()
                entry = reader.read()
                if entry is not None:
                    missing = reader.describe(entry)
                    return {"cause": "ended", "number": done + 1, "rank": stream.rank, **missing}
    return None
