"""Words the first draw that matters from each generator that had no seed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.base.finding import Finding, Related, Verdict
from detlint.catalog import load_catalog
from detlint.catalog.schema_randomness import Draw, Generator, Loader, Transform
from detlint.dynamic.consequence import is_incidental
from detlint.dynamic.discovery.places import Discovered, place_of, scope_of
from detlint.dynamic.evidence import with_rank
from detlint.dynamic.plan import Sources
from detlint.dynamic.supervisor import Record


def unseeded_draws(
    records: Sequence[Record], known: Sequence[Finding], sources: Sources
) -> Iterator[Discovered]:
    """Only for programs that seed something: the others never asked to be repeatable."""
    seeds = {tuple(r["program"]): r for r in reversed(records) if r["kind"] == "seeded"}
    flagged = {generator for finding in known for generator in _generators_of(finding)}
    reported = set()
    for record in (record for record in records if record["kind"] == "unseeded"):
        seed = seeds.get(tuple(record["program"]))
        once = (*record["program"], record["generator"])
        if seed is None or record["generator"] in flagged or once in reported:
            continue
        trail = [place_of(spot, sources) for spot in record["trail"]]
        if not is_incidental(sources.lines(trail[0].path), trail[0].line, record["function"]):
            reported.add(once)
            yield Discovered(_finding(record, seed, sources), trail)


def _generators_of(finding: Finding) -> list[str]:
    """The generator for which a static finding has been confirmed."""
    if finding.code != "DET501" or not finding.verdict or finding.verdict.status != "confirmed":
        return []
    entries = load_catalog().about(finding.subject)
    return [entry.generator for entry in entries if isinstance(entry, Draw | Loader | Transform)]


def _finding(record: Record, seed: Record, sources: Sources) -> Finding:
    (generator,) = load_catalog().find(Generator, f"<generator>.{record['generator']}")
    title, function = generator.title, record["function"]
    what = "initial weights are drawn" if record["gives_weights"] else f"`{function}` draws"
    evidence = with_rank(
        record | {"evidence": f"`{function}` drew from {title}, which nothing had seeded"}
    )
    step = "this seed comes too late, or reaches another generator or process"
    return Finding(
        code="DET501",
        confidence="high",
        place=place_of(record["trail"][0], sources),
        message=f"{what} from {title}, which has no seed at this point",
        help=f"call `{generator.remedy}` before this line runs, in every process",
        related=tuple(Related(place_of(spot, sources), step) for spot in seed["trail"][:1]),
        scope=scope_of(record["trail"][0]),
        subject=function,
        verdict=Verdict("confirmed", evidence, record["device"], record["torch"]),
    )
