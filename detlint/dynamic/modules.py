"""Runs the flagged modules when no command is given, each guarded and in a process of its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from detlint.dynamic.interpreter import find_python
from detlint.dynamic.options import RunOptions
from detlint.dynamic.plan import functions_that_assert
from detlint.dynamic.scratch import temporary_folder
from detlint.dynamic.supervisor import Guard, Launch, RunResult
from detlint.dynamic.targets import Target, examine
from detlint.dynamic.trial import Trial
from detlint.source.clean import is_notebook

SECONDS_PER_MODULE = 120.0
_SYNTHESISE = "import torch, _detlint_observer.synthesis as synthesis; synthesis.main()"
_SHOWN_LINES = 12


def run_modules(trial: Trial, options: RunOptions) -> bool:
    """Gather evidence on the trial's findings. Returns False if the user interrupted."""
    if not trial.tests:
        return True
    timeout = options.timeout or SECONDS_PER_MODULE
    options = replace(options, python=find_python(options.python), timeout=timeout)
    with temporary_folder() as notebooks:
        try:
            _Modules(trial, options, notebooks).run()
        except KeyboardInterrupt:
            return False
    return True


class _Modules:
    def __init__(self, trial: Trial, options: RunOptions, notebooks: Path) -> None:
        self.trial = trial
        self.options = options
        self.notebooks = notebooks
        self.guard = Guard(trial.sources.root, is_offline=True)
        self.sources = trial.sources
        self.targets: dict[str, Target] = {}
        self.scripts: dict[str, list[int]] = {}
        self.libraries: dict[str, list[int]] = {}
        # Sites whose synthesised calls have failed on the GPU, and get another try without it.
        self.cpu_only: set[int] = set()
        self._assign_sites()

    def _assign_sites(self) -> None:
        findings = {site: finding for site, (finding, _) in self.trial.tests.items()}
        at_top = {finding.place.path for finding in findings.values() if not finding.scope}
        # Those that matter most go first, in case the user does not wait for the rest.
        for site in sorted(findings, key=lambda site: findings[site].confidence == "low"):
            finding = findings[site]
            places = [finding.place, *(related.place for related in finding.related)]
            for path in dict.fromkeys(place.path for place in places):
                if path not in self.targets:
                    has_finding = path in at_top
                    self.targets[path] = examine(
                        path, self.sources, has_top_level_finding=has_finding
                    )
                if self.targets[path].is_script:
                    self.scripts.setdefault(path, []).append(site)
            if finding.scope and self.trial.tests[site][1].modes:
                self.libraries.setdefault(finding.place.path, []).append(site)

    def run(self) -> None:
        self._announce()
        for path in filter(is_notebook, self.targets):
            stand_in = self.notebooks / f"notebook{len(self.sources.stand_ins)}.py"
            stand_in.write_text("\n".join(self.sources.lines(path)), encoding="utf-8")
            self.sources.stand_ins[path] = stand_in
        for path, sites in self.scripts.items():
            if waiting := [site for site in sites if not self.trial.evidence.is_final(site)]:
                self._run_script(self.targets[path], waiting)
        for path, sites in self.libraries.items():
            if waiting := [site for site in sites if self._is_worth_synthesis(site)]:
                self._run_library(self.targets[path], waiting)

    def _announce(self) -> None:
        lines = [f"detlint will run, with {self.options.python}:"]
        lines += [f"  {path} as a script" for path in self.scripts]
        for path, sites in self.libraries.items():
            names = ", ".join(dict.fromkeys(self.trial.tests[site][0].scope for site in sites))
            condition = ", if the script leaves it open" if path in self.scripts else ""
            lines.append(f"  {path}: {names} on synthesised inputs{condition}")
        print("\n".join(lines), file=sys.stderr, flush=True)

    def _is_worth_synthesis(self, site: int) -> bool:
        evidence = self.trial.evidence
        if evidence.is_final(site) or evidence.is_settled_by_users_code(site):
            return False
        finding, test = self.trial.tests[site]
        is_hopeless = evidence.device == "cpu" or self.options.device == "cpu"
        is_hopeless &= test.watcher == "op" and not test.raises_on_cpu
        if finding.confidence == "low" and is_hopeless:
            evidence.give_up(site, "only real data could confirm this. Give a command to run")
            return False
        return True

    def _run_script(self, target: Target, sites: list[int]) -> None:
        file = self.sources.real_path(target.path)
        arguments = ("-m", target.module) if target.has_relative_imports else (file,)
        launch = self._launch(target, "confirming", arguments, self.trial.plan())
        result = self.trial.observe(launch, stop_after=sites)
        self._conclude(target, result, sites)

    def _run_library(self, target: Target, sites: list[int]) -> None:
        """A call that ends its process, or its use of the GPU, costs the other sites nothing."""
        evidence = self.trial.evidence
        while sites:
            evidence.attempted.clear()
            result = self._synthesise(target, sites)
            begun = [site for site in sites if site in evidence.attempted]
            if result.failure is None or result.ending == "timed-out" or not begun:
                self._conclude(target, result, sites)
                return
            fatal, sites = begun[-1], sites[len(begun) :]
            self._conclude(target, result, [fatal])
            if evidence.device == "cuda" and fatal not in self.cpu_only:
                self.cpu_only.add(fatal)
                sites = [*sites, fatal]

    def _synthesise(self, target: Target, sites: list[int]) -> RunResult:
        module = {
            "path": self.sources.real_path(target.path),
            "name": target.module,
            "definitions_only": target.works_on_import,
            "goals": [self._goal(site) for site in sites],
            "assert_on_cuda": functions_that_assert(),
        }
        plan = {**self.trial.plan(sites), "module": module}
        return self.trial.observe(self._launch(target, "synthesis", ("-c", _SYNTHESISE), plan))

    def _goal(self, site: int) -> dict[str, Any]:
        finding, test = self.trial.tests[site]
        return {
            "site": site,
            "scope": finding.scope,
            "modes": test.modes,
            "raises_rates": test.needs_rate,
            # Where the source leaves the data open, data chosen to race would be a false alarm.
            "provokes": test.watcher == "op" and finding.confidence != "low",
            "may_use_cuda": test.device != "cpu" and site not in self.cpu_only,
        }

    def _launch(
        self, target: Target, observer: str, arguments: Sequence[str], plan: dict[str, Any]
    ) -> Launch:
        root = self.sources.root.resolve()
        folder = Path.cwd() if Path.cwd().is_relative_to(root) else root
        if is_notebook(target.path):
            folder = (root / target.path).parent
        import_path = [*map(str, target.import_roots), os.environ.get("PYTHONPATH")]
        return Launch(
            replace(self.options, command=("python", *arguments)),
            observer,
            plan,
            guard=self.guard,
            quiet=True,
            cwd=folder,
            # A plot's window would hold the script up until its time-out.
            environment={
                "PYTHONPATH": os.pathsep.join(filter(None, import_path)),
                "MPLBACKEND": "agg",
            },
        )

    def _conclude(self, target: Target, result: RunResult, sites: list[int]) -> None:
        if result.was_interrupted:
            # Ctrl-C ends all the runs, not only the present one.
            raise KeyboardInterrupt
        if "started" not in result.first or result.first.keys() & {"broken", "no-torch"}:
            result.require_observer()
        if result.failure is None:
            return
        last_lines = result.output.strip().splitlines()[-_SHOWN_LINES:]
        if result.ending == "timed-out":
            reason = f"{target.path} timed out after {self.options.timeout:g} seconds"
        else:
            error = last_lines[-1].strip() if last_lines else f"exit status {result.status}"
            reason = f"{target.path} failed: {error}"
        print("\n    ".join([f"detlint: {reason}", *last_lines]), file=sys.stderr, flush=True)
        for site in sites:
            self.trial.evidence.give_up(site, reason)
