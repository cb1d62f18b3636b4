"""Findings in the protocol's terms: diagnostics, hovers and code actions."""

from __future__ import annotations

from collections.abc import Sequence

from lsprotocol import types

from detlint.base.registry import all_rules
from detlint.server.messages import Change, Item, Location

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def diagnostic(item: Item) -> types.Diagnostic:
    rule = all_rules()[item.code]
    related = [
        types.DiagnosticRelatedInformation(types.Location(location.uri, _range(location)), note)
        for location, note in item.related
    ]
    return types.Diagnostic(
        range=_range(item.location),
        message=f"{item.message}\nhelp: {item.help}" if item.help else item.message,
        severity=_SEVERITIES[rule.severity],
        code=item.code,
        code_description=types.CodeDescription(rule.path.absolute().as_uri()),
        source="detlint",
        related_information=related,
    )


def hover(items: Sequence[Item], is_markdown: bool) -> types.Hover:
    """Only the rules' pages: the user's own text could be taken for markup."""
    pages = (all_rules()[code].page for code in dict.fromkeys(item.code for item in items))
    kind = types.MarkupKind.Markdown if is_markdown else types.MarkupKind.PlainText
    return types.Hover(types.MarkupContent(kind, "\n".join(pages)), _range(items[0].location))


def action(title: str, item: Item, changes: Sequence[Change], is_cure: bool) -> types.CodeAction:
    edits: dict[str, list[types.TextEdit]] = {}
    for location, text in changes:
        edits.setdefault(location.uri, []).append(types.TextEdit(_range(location), text))
    return types.CodeAction(
        title=title,
        kind=types.CodeActionKind.QuickFix,
        diagnostics=[diagnostic(item)],
        is_preferred=is_cure,
        edit=types.WorkspaceEdit(changes=edits),
    )


def _range(location: Location) -> types.Range:
    return types.Range(types.Position(*location.start), types.Position(*location.end))
