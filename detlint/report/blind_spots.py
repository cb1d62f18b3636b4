"""Blind spots as text."""

from __future__ import annotations

from collections.abc import Sequence

from detlint.base.finding import BlindSpot
from detlint.report.text import Palette, count, printable, where


def listing(spots: Sequence[BlindSpot], output_format: str, palette: Palette) -> str:
    return "".join(
        _line(one) if output_format == "concise" else _block(one, palette) for one in spots
    )


def total(spots: Sequence[BlindSpot], are_listed: bool) -> str:
    """The last line of `full` output."""
    hint = "" if are_listed else "; --show-blind-spots says where"
    if closed := sum(bool(spot.closed) for spot in spots):
        hint = f", of which the run closed {closed}{hint}"
    return f"{count(len(spots), 'blind spot')}{hint}.\n" if spots else ""


def _line(spot: BlindSpot) -> str:
    message = spot.message + (f" (closed: {spot.closed})" if spot.closed else "")
    return printable(f"{where(spot.place)}: blind spot [{spot.kind}] {message}") + "\n"


def _block(spot: BlindSpot, palette: Palette) -> str:
    paint = palette.paint
    heading = paint(f"blind spot[{spot.kind}]", "frame")
    label, note = ("closed:", spot.closed) if spot.closed else ("help:", spot.help)
    return (
        f"{heading}{paint(f': {printable(spot.message)}', 'bold')}\n"
        f" {paint('-->', 'frame')} {printable(where(spot.place))}\n"
        f"  {paint('=', 'frame')} {paint(label, 'bold')} {printable(note)}\n\n"
    )
