"""The output of `--explain` and `--list-rules`."""

from __future__ import annotations

import textwrap

from detlint.base.registry import all_rules, check_selector, codes_matching
from detlint.report.json import VERSION
from detlint.report.text import Palette, as_json

_WIDTH = 100


def explain(selector: str, palette: Palette) -> str:
    """The pages of the rules that `selector` names, with their prose wrapped."""
    codes = sorted(codes_matching(check_selector(selector)))
    lines, in_code = [], False
    for line in "\n".join(all_rules()[code].page for code in codes).splitlines():
        in_code ^= line.startswith("```")
        if in_code or line.startswith(("```", "|")):
            lines.append(line)
        elif line.startswith("#"):
            lines.append(palette.paint(line, "bold"))
        else:
            lines.append(_wrap(line, "  " if line.startswith("- ") else ""))
    return "\n".join(lines) + "\n"


def list_rules(palette: Palette) -> str:
    lines = []
    for rule in all_rules().values():
        code = palette.paint(rule.code, rule.severity)
        first_sentence = rule.summary.split(". ")[0].rstrip(".")
        lines.append(f"{code}  {rule.name:<26} {rule.severity:<8} {first_sentence}\n")
    return "".join(lines)


def list_rules_json() -> str:
    keys = ("code", "name", "severity", "summary")
    rules = [{key: getattr(rule, key) for key in keys} for rule in all_rules().values()]
    return as_json({"version": VERSION, "rules": rules})


def _wrap(paragraph: str, hanging: str) -> str:
    return textwrap.fill(
        paragraph, _WIDTH, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )
