"""What the watchers of one process share, and the base class of a watcher."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import torch

from ..records import Recorder
from ..strength import HARMLESS, STRENGTH
from .calls import After, Call, Calls
from .layers import Layers
from .replay import is_out_of_memory
from .sites import Locator, Site
from .turn import UntestableError, unobserved


class Session:
    def __init__(self, plan: dict[str, Any], recorder: Recorder) -> None:
        self.recorder = recorder
        self.sites = [Site(**site) for site in plan["sites"]]
        self.locator = Locator(plan["root"], self.sites)
        self.calls = Calls()
        self.layers = Layers(self.locator)
        # The strongest evidence so far, by site.
        self.strength: dict[int, int] = {}
        # How detlint made up the current call. None in a run of the user's own code.
        self.synthesis: str | None = None

    def send(self, kind: str, **fields: Any) -> None:
        self.recorder.write(
            kind,
            torch=str(torch.__version__),
            rank=os.environ.get("RANK"),
            synthesis=self.synthesis,
            **fields,
        )


class Watcher:
    """Tests one site. No error of a test ever reaches the program."""

    def __init__(self, session: Session, site: Site) -> None:
        self.session = session
        self.site = site

    def install(self) -> None:
        """Ask to be shown what the test needs: by default, calls of the site's functions."""
        self.session.calls.watch(self.on_call, self.site.names)
        for dotted_name in self.site.wrap:
            self.session.calls.wrap(dotted_name)

    def finish(self) -> None:
        """Stop watching, so that the site costs nothing more."""
        self.session.calls.unwatch(self.on_call)
        self.session.layers.unwatch(self.site)

    def is_mine(self, call: Call) -> bool:
        """Whether the site makes this call."""
        locator = self.session.locator
        return self.site in locator.sites_at(locator.caller(call.frame))

    def test(self, call: Call) -> After | None:
        """Look at one of the site's calls, and report."""
        raise NotImplementedError

    def on_call(self, call: Call) -> After | None:
        if self.is_mine(call):
            with self.testing():
                return self.test(call)
        return None

    @contextlib.contextmanager
    def testing(self) -> Iterator[None]:
        try:
            with unobserved():
                yield
        except Exception as error:
            self.report_untested(explain(error))

    def report_untested(self, reason: str) -> None:
        self.report("inconclusive", f"reached, but could not be tested: {reason}")

    def report(
        self, status: str, evidence: str, device: str | None = None, *, harmless: bool = False
    ) -> None:
        """Send evidence, if it says more than that sent before.

        A call is `harmless` when the fault could not show in it, such as dropout in train mode.
        """
        self.send(status, evidence, device, HARMLESS if harmless else STRENGTH[status])

    def send(self, status: str, evidence: str, device: str | None, strength: int) -> None:
        if strength > self.session.strength.get(self.site.id, 0):
            self.session.strength[self.site.id] = strength
            self.session.send(
                "evidence",
                site=self.site.id,
                status=status,
                strength=strength,
                evidence=evidence,
                device=device,
            )
        if status == "confirmed":
            self.finish()


def explain(error: BaseException) -> str:
    if isinstance(error, UntestableError):
        return str(error)
    if is_out_of_memory(error):
        return "there was not enough memory for a copy"
    first_line = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return f"{type(error).__name__}: {first_line}".rstrip(": ")
