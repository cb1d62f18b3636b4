"""Words the faults of mode and dropout that a run saw, and that no later event excused."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.base.finding import Finding, Related, Verdict
from detlint.catalog import load_catalog
from detlint.dynamic.discovery.places import Discovered, place_of, scope_of
from detlint.dynamic.evidence import with_rank
from detlint.dynamic.plan import Sources
from detlint.dynamic.supervisor import Record


def model_faults(
    records: Sequence[Record], sources: Sources, *, was_cut_short: bool
) -> Iterator[Discovered]:
    def uses(kind: str, reason: str | None = None) -> set[tuple[int, int]]:
        found = (r for r in records if r["kind"] == kind and r.get("reason") == reason)
        return {(record["pid"], record["use"]) for record in found}

    trained, sampled = uses("excused", "training"), uses("excused", "sampling")
    settled = uses("settled")
    trainers = {record["pid"] for record in records if record["kind"] == "optimizer"}
    for record in (record for record in records if record["kind"] == "suspect"):
        use = (record["pid"], record["use"])
        is_open = was_cut_short and record["pid"] in trainers and use not in settled
        if record["code"] == "DET201" and (use in trained or is_open):
            continue
        if use not in sampled and not _is_named_deliberate(record):
            trail = [place_of(spot, sources) for spot in record["trail"]]
            yield Discovered(_finding(record, sources), trail)


def _is_named_deliberate(record: Record) -> bool:
    """Such as a Tacotron's prenet, which no signal tells from a mistake."""
    names = [record["model"], record["part"] or "", *record.get("holders", ())]
    names += map(scope_of, record["trail"])
    is_named = any(load_catalog().suggests("deliberate", name) for name in names)
    return is_named and record["code"] != "DET202"


def _finding(record: Record, sources: Sources) -> Finding:
    place = place_of(record["trail"][0], sources)
    related = {place_of(spot, sources): message for spot, message in reversed(record["related"])}
    message, advice = _wording(record)
    return Finding(
        code=record["code"],
        confidence="high",
        place=place,
        message=message,
        help=advice,
        related=tuple(Related(*step) for step in reversed(related.items()) if step[0] != place),
        scope=scope_of(record["trail"][0]),
        verdict=Verdict("confirmed", with_rank(record), record["device"], record["torch"]),
    )


def _wording(record: Record) -> tuple[str, str]:
    code, model, part = record["code"], record["model"], record["part"]
    if code == "DET201" and part:
        return (
            f"this {model} predicts while its {part} is in train mode",
            "call `eval()` on the model after its last part is added or switched",
        )
    if code == "DET201":
        return f"this {model} predicts in train mode", "call `eval()` on the model first"
    if code == "DET202":
        subject = f"the {part} in this {model}" if part else f"this {model}"
        return (
            f"{subject} is trained in eval mode",
            "call `train()` on the model before training, and again after each validation pass",
        )
    if code == "DET303" and record["is_new"]:
        return (
            f"this {part} is built on every call, so it is always in train mode",
            "build it in `__init__`",
        )
    if code == "DET303":
        return (
            f"`eval()` cannot reach the {part} that this {model} holds in a plain container",
            "hold the layers in an `nn.ModuleList` or an `nn.ModuleDict`",
        )
    message = f"`{record['function']}` stays random while its {model} is in eval mode"
    if code == "DET301":
        return message, "pass it the module's mode, as in `training=self.training`"
    return message, "pass it a rate of 0 unless `self.training` is true"
