"""Lists a program's seeds for `--summary`."""

from __future__ import annotations

from typing import Any

from detlint.base.finding import Place
from detlint.domains.generators.seeding import seedings_of
from detlint.interp.events import Listener


class SeedSummary(Listener):
    def summary(self) -> dict[str, Any]:
        generators: dict[Place, list[str]] = {}
        for generator, site in seedings_of(self.run):
            generators.setdefault(site.place, []).append(generator)
        return {
            "seeds": [
                {"generators": names, "place": list(place)} for place, names in generators.items()
            ]
        }


LISTENER = SeedSummary
