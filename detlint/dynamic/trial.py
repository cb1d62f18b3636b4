"""The findings under test, and what the runs so far have shown about them."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from detlint.base.finding import Finding, Verdict
from detlint.base.request import Progress
from detlint.dynamic.discovery.merging import with_discoveries
from detlint.dynamic.evidence import Evidence
from detlint.dynamic.plan import NoTestError, Sources, Test, choose_test, observer_plan
from detlint.dynamic.supervisor import Launch, Record, RunResult, supervise

# How long a run that may be stopped goes on after its last news, unless all is confirmed.
LINGER_SECONDS = 5.0


class Trial:
    """A finding's site is its index among the findings."""

    def __init__(self, findings: Sequence[Finding], root: Path, progress: Progress | None) -> None:
        self.findings = list(findings)
        self.sources = Sources(root.absolute())
        self.evidence = Evidence()
        self.tests: dict[int, tuple[Finding, Test]] = {}
        self._progress = progress
        self._torch: str | None = None
        self._last_news = time.monotonic()
        self._tested = -1
        for site, finding in enumerate(findings):
            try:
                self.tests[site] = (finding, choose_test(finding, self.sources))
            except NoTestError as reason:
                self.evidence.give_up(site, str(reason))

    def withdraw(self, site: int, reason: str) -> None:
        """Leave a finding untested."""
        del self.tests[site]
        self.evidence.give_up(site, reason)

    def plan(self, sites: Iterable[int] | None = None) -> dict[str, Any]:
        """The observer's plan for these sites, or for all."""
        chosen = self.tests if sites is None else {site: self.tests[site] for site in sites}
        return observer_plan(chosen, self.sources)

    def observe(self, launch: Launch, stop_after: Sequence[int] = ()) -> RunResult:
        """Make a run, and stop it once the sites in `stop_after` have their verdicts."""
        self._show_progress()

        def should_stop() -> bool:
            is_done = self._have_verdicts(stop_after)
            if is_done and not launch.quiet:
                # Some launchers answer the signal with a traceback.
                print("detlint: the verdicts are in; stopping the command", file=sys.stderr)
            return is_done

        result = supervise(launch, self._on_record, should_stop)
        self._torch = result.torch or self._torch
        return result

    def verdicts(
        self, accepted: Sequence[Finding], *, was_cut_short: bool, was_stopped: bool
    ) -> list[Finding]:
        """Every finding with its verdict, and then those that the runs discovered."""
        judged = [
            replace(finding, verdict=self._verdict(site, was_cut_short))
            for site, finding in enumerate(self.findings)
        ]
        records = self.evidence.discoveries
        return with_discoveries(
            judged, accepted, records, self.sources, was_cut_short=was_cut_short or was_stopped
        )

    def _verdict(self, site: int, was_cut_short: bool) -> Verdict:
        if verdict := self.evidence.verdict(site):
            return verdict
        ending = " before it was cut short" if was_cut_short else ""
        return Verdict("not-reached", self.tests[site][1].unreached + ending, None, self._torch)

    def _on_record(self, record: Record) -> None:
        self.evidence.add(record)
        if "site" in record:
            self._last_news = time.monotonic()
            self._show_progress()

    def _visible(self, sites: Iterable[int]) -> list[int]:
        """Findings of low confidence are many, and mostly in code that never runs on tensors."""
        sites = list(sites)
        return [site for site in sites if self.findings[site].confidence != "low"] or sites

    def _have_verdicts(self, sites: Sequence[int]) -> bool:
        if not sites:
            return False
        if all(map(self.evidence.is_final, sites)):
            return True
        has_lingered = time.monotonic() - self._last_news > LINGER_SECONDS
        return has_lingered and all(map(self.evidence.is_tested, self._visible(sites)))

    def _show_progress(self) -> None:
        sites = self._visible(self.tests)
        tested = sum(map(self.evidence.is_tested, sites))
        if self._progress is not None and sites and tested != self._tested:
            self._tested = tested
            self._progress("confirming", tested, len(sites))
