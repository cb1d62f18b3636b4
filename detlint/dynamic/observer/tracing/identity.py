"""Names streams, so that each finds its counterpart in the first run."""

from __future__ import annotations

import itertools
import json
import multiprocessing
import os
import sys
import threading
from typing import Any, NamedTuple

import torch


class Identity(NamedTuple):
    name: str
    # "main" streams do their work in a fixed order. A "loader" worker runs ahead of its consumer,
    # and a "helper" (a thread, or a process of a pool) may get other tasks in another run.
    # A "replica" does a fixed part of each of a main stream's steps, in one thread after another.
    role: str
    # What the first run said of the stream; None in the first run, or if it had no such stream.
    first: dict[str, Any] | None


def claim(folder: str, first_folder: str | None, role: str, number: int) -> Identity:
    """Take a name in `folder`. `number` counts the process's threads, or its replicas, in order."""
    lineage = getattr(multiprocessing.current_process(), "_identity", ())
    member = f"r{number:03}" if role == "replica" else f"t{number}"
    family = "-".join(map(str, (f"{_environment_rank() or 0:05}", *lineage, member)))
    about = {"role": role, "rank": rank(), "arguments": sys.argv, "string_hash": hash("detlint")}
    earlier = _streams_of(first_folder, family) if first_folder else {}
    # Programs that a shell starts side by side can only be told apart by their arguments.
    preferred = sorted(earlier, key=lambda name: earlier[name]["arguments"] != sys.argv)
    for name in itertools.chain(preferred, (f"{family}.{n}" for n in itertools.count())):
        try:
            with open(os.path.join(folder, name + ".json"), "x", encoding="utf-8") as file:
                json.dump(about, file, default=str)
        except FileExistsError:
            continue
        return Identity(name, role, earlier.get(name))
    raise AssertionError("names never run out")


def _streams_of(folder: str, family: str) -> dict[str, dict[str, Any]]:
    streams = {}
    for number in itertools.count():
        stem = os.path.join(folder, f"{family}.{number}")
        if not os.path.exists(stem + ".trace"):
            break
        with open(stem + ".json", encoding="utf-8") as file:
            streams[f"{family}.{number}"] = json.load(file)
    return streams


def role_of_thread(forked: bool) -> str:
    if threading.current_thread() is not threading.main_thread():
        return "helper"
    if torch.utils.data.get_worker_info() is not None:
        return "loader"
    if multiprocessing.parent_process() is not None:
        target = getattr(multiprocessing.current_process(), "_target", None)
        is_rank = getattr(target, "__module__", None) == "torch.multiprocessing.spawn"
        return "main" if is_rank else "helper"
    return "helper" if forked or "PYTEST_XDIST_WORKER" in os.environ else "main"


def _environment_rank() -> int | None:
    text = os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or ""
    return int(text) if text.isdecimal() else None


def rank() -> int | None:
    if _is_distributed():
        return torch.distributed.get_rank()
    return _environment_rank()


def local_ranks() -> int:
    """How many ranks the launcher starts on this machine."""
    text = os.environ.get("LOCAL_WORLD_SIZE", "")
    if text.isdecimal():
        return int(text)
    return torch.distributed.get_world_size() if _is_distributed() else 1


def _is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()
