"""Merges the evidence of all processes and runs into one verdict for each finding."""

from __future__ import annotations

from collections import defaultdict

from detlint.base.finding import Verdict
from detlint.dynamic.observer.strength import HARMLESS
from detlint.dynamic.supervisor import Record

_OF_DISCOVERY = (
    "discovery", "suspect", "excused", "settled", "optimizer", "seeded", "unseeded", "watched",
    "examined",
)  # fmt: skip


class Evidence:
    """Takes the observer's records. Sites are numbered as in the plan."""

    def __init__(self) -> None:
        self.discoveries: list[Record] = []
        # What synthesised calls run on. Unknown until one has been made.
        self.device: str | None = None
        # The sites that a process has begun to synthesise calls for.
        self.attempted: set[int] = set()
        self._records: dict[int, list[Record]] = defaultdict(list)
        # Why detlint's own attempts did not reach a site.
        self._reasons: dict[int, list[str]] = defaultdict(list)

    def add(self, record: Record) -> None:
        kind = record["kind"]
        if kind in ("evidence", "provisional"):
            self._records[record["site"]].append(record)
        elif kind == "withdrawn":
            self._records[record["site"]] = [
                kept
                for kept in self._records[record["site"]]
                if (kept["kind"], kept["pid"]) != ("provisional", record["pid"])
            ]
        elif kind == "gave-up":
            self.give_up(record["site"], record["reason"])
        elif kind in _OF_DISCOVERY:
            self.discoveries.append(record)
        elif kind == "attempt":
            self.attempted.add(record["goal"])
        elif kind == "device":
            self.device = record["device"]

    def give_up(self, site: int, reason: str) -> None:
        self._reasons[site].append(reason)

    def is_final(self, site: int) -> bool:
        """Whether no later call can change the verdict."""
        return any(
            record["status"] == "confirmed" and record["kind"] != "provisional"
            for record in self._records[site]
        )

    def is_tested(self, site: int) -> bool:
        """Whether the site has had a call in which its fault could have shown."""
        return any(record["strength"] > HARMLESS for record in self._records[site])

    def is_settled_by_users_code(self, site: int) -> bool:
        """Whether made-up inputs could only contradict what real ones have shown."""
        return any(
            record["status"] != "inconclusive" and record["synthesis"] is None
            for record in self._records[site]
        )

    def verdict(self, site: int) -> Verdict | None:
        """None if nothing is known of the site."""
        reasons = "; ".join(dict.fromkeys(self._reasons[site]))
        if not self._records[site]:
            return Verdict("inconclusive", reasons) if reasons else None
        record = min(self._records[site], key=_order)
        status, evidence = record["status"], with_rank(record)
        if record["synthesis"] is not None:
            evidence += f". {record['synthesis']}"
            if status == "not-reproduced":
                status = "inconclusive"
                evidence += ", and such a call clears nothing"
        return Verdict(status, evidence, record["device"], record["torch"])


def with_rank(record: Record) -> str:
    """A record's evidence, and the rank that it comes from."""
    rank = f" (rank {record['rank']})" if record["rank"] is not None else ""
    return f"{record['evidence']}{rank}"


def _order(record: Record) -> tuple[int, bool, int, str]:
    """Strongest first. The rest makes the choice the same whichever process wrote first."""
    rank = record["rank"] or ""
    return -record["strength"], record["synthesis"] is not None, len(rank), rank
