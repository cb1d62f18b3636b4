"""`--summary`: a short table for each program, and the same as JSON."""

from __future__ import annotations

from collections.abc import Sequence

from detlint.driver.results import SwitchState
from detlint.pipeline.summary import ProgramSummary
from detlint.report.json import VERSION, blind_spot_fields, finding_fields, start_fields
from detlint.report.text import Palette, as_json, count, printable, where

_NO_PROGRAM = "Found no script or notebook that uses a known framework.\n"


def render_text(programs: Sequence[ProgramSummary], palette: Palette) -> str:
    return "\n".join(_table(program, palette) for program in programs) or _NO_PROGRAM


def _table(program: ProgramSummary, palette: Palette) -> str:
    rows = [("seed", where(seed.place), ", ".join(seed.generators)) for seed in program.seeds]
    rows += [("switch", where(switch.place), _describe(switch)) for switch in program.switches]
    if not program.switches:
        rows.append(("switch", "-", "none set"))
    rows += [(found.code, where(found.place), found.message) for found in program.findings]
    rows += [("blind", where(s.place), f"{s.message}; {s.help}") for s in program.blind_spots]
    width = max(len(place) for _, place, _ in rows)
    style = "good" if program.outlook == "clear" else "warning"
    answer = palette.paint(_answer(program), style)
    heading = f"{palette.paint(printable(program.path), 'bold')} - {answer}"
    lines = [printable(f"  {kind:<6}  {place:<{width}}  {text}") for kind, place, text in rows]
    return "\n".join([heading, *lines]) + "\n"


def _answer(program: ProgramSummary) -> str:
    if program.outlook == "unseeded":
        return "sets no seed, so whatever it draws at random will differ"
    if program.findings:
        return f"may not repeat: {count(len(program.findings), 'finding')} in its way"
    tuned = "may not repeat on a GPU: autotuning is on"
    if program.blind_spots:
        blind = f"cannot tell: {count(len(program.blind_spots), 'blind spot')} in its way"
        return f"{blind}; {tuned}" if program.is_tuned else blind
    if program.is_tuned:
        return tuned
    return "seeded, and nothing was found in its way"


def _describe(switch: SwitchState) -> str:
    return f"{switch.title}: {switch.state}{'' if switch.always else ', on some paths'}"


def render_json(programs: Sequence[ProgramSummary]) -> str:
    documents = [
        {
            "path": program.path,
            "outlook": program.outlook,
            "seeds": [
                {"generators": list(seed.generators), **start_fields(seed.place)}
                for seed in program.seeds
            ],
            "switches": [
                {"name": s.name, "state": s.state, "always": s.always, **start_fields(s.place)}
                for s in program.switches
            ],
            "findings": list(map(finding_fields, program.findings)),
            "blind_spots": list(map(blind_spot_fields, program.blind_spots)),
        }
        for program in programs
    ]
    return as_json({"version": VERSION, "programs": documents})
