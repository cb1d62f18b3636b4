"""DET501: a program parses a seed option and never reads it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.story import finding_at
from detlint.checks.unported import Observation
from detlint.domains.common.surroundings import target_text, walk
from detlint.domains.generators.options import Declared, Options
from detlint.index.project import SourceFile
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.syntax import ir
from detlint.syntax.masking import mask

_SEED = re.compile(r"(?<!no_)(?<!num_)seed$", re.IGNORECASE)
_SPREAD = re.compile(r"\*\*\s*(?:vars\(|\w+\.__dict__)")
_AS_A_DICT = re.compile(r"\bvars\(|\.__dict__|\bgetattr\(")
_LOADED_BY_NAME = re.compile(r"\b(?:import_module|__import__|run_path|exec)\(")
# In a larger project, an option that several programs share is not looked for everywhere.
_MOST_FILES = 300


def check(run: Run) -> Iterator[Observation]:
    options = run.domain(Options)
    for attribute, option in options.declared.items():
        if (
            not _SEED.search(attribute)
            or (confidence := _how_unused(run, attribute, option)) is None
        ):
            continue
        confidence = "low" if options.are_handed_over else confidence
        yield _observe(option.call.site, option.flag, confidence)
    if run.entry.is_program:
        yield from _unused_parameters(run.project.file(run.entry.path))


def _observe(site: Site, flag: str, confidence: Confidence) -> Observation:
    finding = finding_at(
        site,
        "DET501",
        confidence,
        message=f"the option `{flag}` is parsed and never used, so it seeds nothing",
        help="seed every generator that the program draws from with it, or remove the option",
    )
    return Observation(finding, is_final=True)


def _unused_parameters(file: SourceFile) -> Iterator[Observation]:
    """Options that a decorator declares, as Click's do, and hands to its function as parameters."""
    for chunk in file.chunks:
        if not chunk.decorated or "option(" not in chunk.words or "locals(" in chunk.words:
            continue
        for function in file.summary(chunk):
            if not isinstance(function, ir.FunctionDef) or "params" in chunk.words:
                continue
            used = {node.id for node in walk(function.body) if isinstance(node, ir.Name)}
            idle = {p.name for p in function.parameters if _SEED.search(p.name)} - used
            for decorator in function.decorators:
                texts = (node.value for node in walk([decorator]) if isinstance(node, ir.Constant))
                for flag in (text for text in texts if str(text).startswith("--")):
                    if str(flag)[2:].replace("-", "_") in idle:
                        yield _observe(
                            Site(file, decorator.start, decorator.end), str(flag), "high"
                        )


def _how_unused(run: Run, attribute: str, option: Declared) -> Confidence | None:
    """Options travel under many names, so any code that the program imports may be their reader."""
    site = option.call.site
    read = rf"\.{re.escape(attribute)}\b(?!\s*\()"
    if holder := target_text(option.frame, site):
        read += rf"|\b{re.escape(holder)}\.value\b"
    quoted = re.compile(rf"""["']{re.escape(attribute)}["']|[{{.]{re.escape(attribute)}[}}:]""")
    codes = []
    for path in _possible_readers(run, site.file.path):
        text = run.project.file(path).text.code
        if path == site.file.path:
            text = text[: site.start] + "None" + text[site.end :]
        code = mask(text)[0]
        if re.search(read, code) or quoted.search(text):
            return None
        codes.append(code)
    everything = "\n".join(codes)
    is_a_parameter = re.search(rf"(?<![\w.]){re.escape(attribute)}\b(?!\s*\()", everything)
    if _SPREAD.search(everything) or (is_a_parameter and _AS_A_DICT.search(everything)):
        return None
    return "low" if _LOADED_BY_NAME.search(everything) else "high"


def _possible_readers(run: Run, declared_in: str) -> Iterator[str]:
    project = run.project
    found, pending = {run.entry.path}, [run.entry.path]
    if declared_in != run.entry.path and len(project.layout.files) <= _MOST_FILES:
        # Other programs may share the parser, and then the option is there for them.
        pending += sorted(set(project.layout.files.values()) - found)
        found.update(pending)
    for path in pending:
        if project.file(path).index.error is None:
            yield path
            imported = project.layout.imported_by(path, project.file(path).index.imports)
            new = [other for other in imported if other not in found]
            found.update(new)
            pending += new
