"""The Markdown report. It is written after every step, so a check that is killed leaves one."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from .machine import Machine
from .steps import Result, Step

_TITLES = {"cuda": "detlint on a GPU", "cpu": "The CPU twin of detlint's GPU check"}


class Report:
    def __init__(self, path: Path, device: str) -> None:
        self._path = path
        self._title = f"# {_TITLES[device]}\n\n"
        self._started = time.monotonic()
        self._facts = {"Date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())}
        self._results: dict[str, Result | None] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        self._save("Nothing has been checked yet.\n")

    def refuse(self, reason: str) -> None:
        self._save(f"Nothing was checked: {reason}\n")

    def begin(self, machine: Machine) -> None:
        self._facts |= machine.facts

    def expect(self, steps: Sequence[Step]) -> None:
        self._results = dict.fromkeys(step.name for step in steps)
        self._save("\n".join(self._lines()))

    def add(self, result: Result) -> None:
        self._results[result.name] = result
        self._save("\n".join(self._lines()))

    @property
    def _counts(self) -> Counter[str]:
        return Counter(each.status if each else "unfinished" for each in self._results.values())

    @property
    def passed(self) -> bool:
        return not (self._counts["failed"] or self._counts["unfinished"])

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in sorted(self._counts.items()))
        return f"Steps: {counts}, in {time.monotonic() - self._started:.0f} seconds."

    def _lines(self) -> Iterator[str]:
        yield from (f"- {name}: {value}" for name, value in self._facts.items())
        yield f"\n{self.summary}\n\n| Step | Result | Seconds | Seen |\n|---|---|---|---|"
        for name, result in self._results.items():
            if result is None:
                yield f"| {name} | **unfinished** | | |"
            else:
                status = "**failed**" if result.status == "failed" else result.status
                remark = " ".join(result.remark.split()).replace("|", r"\|")
                yield f"| {name} | {status} | {result.seconds:.0f} | {remark} |"
        finished = [result for result in self._results.values() if result is not None]
        for result in finished:
            if result.status == "failed" and result.log:
                yield f"\n## Failed: {result.name}\n\n````text\n{result.log}\n````"
        yield from (f"\n{result.appendix.rstrip()}" for result in finished if result.appendix)
        yield ""

    def _save(self, text: str) -> None:
        self._path.write_text(self._title + text, "utf-8")
