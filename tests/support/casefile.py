"""Reads the Markdown case files in tests/cases, and runs the analysis on their projects.

Each `##` section is a project, and each code block names one of its files. Blocks above the first
section belong to every project in the file, and the `Rules:` line there says what is selected.
A marker at the end of a line says what must start on that line:

    # expect: DET201         a finding that is shown by default
    # expect: DET201 high    the same, at exactly this confidence (`high` or `medium`)
    # fix: DET201            a finding that is shown by default, and has a fix
    # no-fix: DET201         a finding that is shown by default, and has only help
    # low: DET201            a finding at low confidence, and none above it
    # allow: DET201          a finding or none: the rules leave it open

Any other finding above low confidence fails the case. Markers are removed before linting.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from detlint.base.finding import Finding
from detlint.base.request import Request
from detlint.project.pins import is_installable, versions_of
from detlint.source.context import is_configuration, is_launcher

CASES = Path(__file__).parents[1] / "cases"
RULE_PAGES = Path(__file__).parents[2] / "rules"
CODES = sorted(page.name[:6] for page in RULE_PAGES.glob("DET*.md"))

FILE_BLOCK = re.compile(r"^```\w+ (\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MARKER = re.compile(r"  # (expect|fix|no-fix|allow|low): (DET\d{3})(?: (high|medium))?$")
MARKER_LOOKALIKE = re.compile(r"#\s*(expect|fix|no-fix|allow|low)\s*:")
TORCH_VERSION = re.compile(r'^torch-version = "(\d+)\.(\d+)"$', re.MULTILINE)


class Site(NamedTuple):
    path: str
    line: int
    code: str

    @classmethod
    def of(cls, finding: Finding) -> "Site":
        return cls(finding.place.path, finding.place.line, finding.code)


@dataclass
class Case:
    title: str
    codes: frozenset[str]
    # The prose of the preamble and of the section, such as "Static only."
    notes: str = ""
    files: dict[str, str] = field(default_factory=dict)
    # The value is the confidence wanted, if the marker names one.
    expected: dict[Site, str | None] = field(default_factory=dict)
    fixable: dict[Site, bool] = field(default_factory=dict)
    low: set[Site] = field(default_factory=set)
    allowed: set[Site] = field(default_factory=set)

    def add_file(self, path: str, marked_text: str) -> None:
        lines = []
        for number, line in enumerate(marked_text.splitlines(), 1):
            if marker := MARKER.search(line):
                self._mark(marker[1], Site(path, number, marker[2]), marker[3])
                line = line[: marker.start()]
            if MARKER_LOOKALIKE.search(line):
                raise ValueError(f"{self.title}: malformed marker in {path}, line {number}")
            lines.append(line + "\n")
        self.files[path] = "".join(lines)

    def _mark(self, kind: str, site: Site, confidence: str | None) -> None:
        if site.code not in self.codes:
            raise ValueError(f"{self.title}: {site.code} is marked but not selected")
        if kind.endswith("fix"):
            self.fixable[site] = kind == "fix"
        if kind in ("expect", "fix", "no-fix"):
            self.expected[site] = confidence
        else:
            (self.low if kind == "low" else self.allowed).add(site)

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(sorted(path for path in self.files if path.endswith((".py", ".ipynb"))))

    def write(self, root: Path) -> None:
        for path, text in {"pyproject.toml": "", **self.files}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, encoding="utf-8")

    def lint(
        self,
        root: Path,
        named: Iterable[str] | None = None,
        include_low: bool = False,
        every_function: bool = False,
    ) -> list[Finding]:
        """Analyse the project that `write` put in `root`."""
        from detlint.driver.engine import find_faults

        version = TORCH_VERSION.search(self.files.get("pyproject.toml", ""))
        request = Request(
            root=root,
            files=self.sources,
            context=tuple(sorted(p for p in self.files if is_configuration(p) or is_launcher(p))),
            named=frozenset(self.sources if named is None else named),
            # A file that does not parse would otherwise pass for a clean one.
            codes=self.codes | {"DET001"},
            include_low=include_low,
            every_function=every_function,
            jobs=0,
            is_installable=is_installable(root),
            versions=versions_of(root).limits,
            torch_version=(int(version[1]), int(version[2])) if version else None,
        )
        return [found for found in find_faults(request) if include_low or found.confidence != "low"]

    def problems(self, findings: list[Finding]) -> list[str]:
        """How the findings of a default run differ from the markers."""
        found = {Site.of(finding): finding for finding in findings}
        problems = [f"missed {self.show(site)}" for site in self.expected if site not in found]
        for site, finding in found.items():
            if site not in self.expected and site not in self.allowed:
                problems.append(f"surplus {self.show(site)}: {finding.message}")
            elif self.expected.get(site) not in (None, finding.confidence):
                problems.append(f"wrongly {finding.confidence}: {self.show(site)}")
            elif self.fixable.get(site) is (finding.fix is None):
                problems.append(f"{'a' if finding.fix else 'no'} fix for {self.show(site)}")
        if len({(finding.place, finding.code) for finding in findings}) < len(findings):
            problems.append("a finding is reported twice")
        return problems

    def show(self, site: Site) -> str:
        source = "".join(self.files[site.path].splitlines()[site.line - 1 : site.line]).strip()
        return f"{site.code} at {site.path}:{site.line} `{source}`"


def read_cases(path: Path) -> list[Case]:
    preamble, *sections = re.split(r"^## ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    (rules,) = re.findall(r"^Rules: (.+)$", preamble, re.MULTILINE)
    prefixes = tuple(prefix.strip() for prefix in rules.split(","))
    codes = frozenset(code for code in CODES if code.startswith(prefixes))
    cases = []
    for section in sections:
        text = preamble + section
        case = Case(f"{path.stem}: {section.splitlines()[0]}", codes, FILE_BLOCK.sub("", text))
        for name, marked_text in dict(FILE_BLOCK.findall(text)).items():
            case.add_file(name, marked_text)
        cases.append(case)
    return cases


def all_cases() -> list[Case]:
    return [case for path in sorted(CASES.glob("*.md")) for case in read_cases(path)]
