"""The cache, the workers and the hash seed change how soon findings come, never what they are."""

import json
import multiprocessing
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from projects import (
    EVALUATE,
    FILES,
    FORCED_DROPOUT,
    MODEL,
    PLANTED,
    TRAIN,
    lint,
    sites,
    with_many_files,
    write,
)

from detlint.base.request import Request
from detlint.driver import pool, worker
from detlint.driver.engine import find_faults

FIXED_EVALUATE = EVALUATE.replace("    with", "    model.eval()\n    with")
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only forked workers see a patch")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def store_in(cache):
    (store,) = cache.glob("*.sqlite")
    return store


def start_command(root, *options, **environment):
    command = [sys.executable, "-m", "detlint", "--output-format", "json", *options]
    environment = {**os.environ, "DETLINT_CACHE_DIR": str(root / ".cache"), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=root, env=environment, text=True, **pipes)


def report_of(process):
    output, errors = process.communicate()
    assert process.returncode == 1, errors
    assert "Traceback" not in errors
    return json.loads(output)["findings"]


def test_a_warm_run_starts_no_worker(tmp_path, cache, monkeypatch):
    cold = lint(tmp_path, FILES, cache_dir=cache)
    assert sites(cold) == PLANTED
    assert lint(tmp_path) == cold
    monkeypatch.delattr(pool, "_Worker")
    assert lint(tmp_path, cache_dir=cache) == cold


def test_one_job_and_two(tmp_path):
    alone = lint(tmp_path, with_many_files(20), jobs=1)
    assert len(alone) == 22
    assert lint(tmp_path, jobs=2) == alone


def test_hash_seeds(tmp_path):
    write(tmp_path, with_many_files(3) | {"detlint.toml": "", "again.py": TRAIN})
    options = "--no-cache", "--min-confidence", "low"
    runs = [start_command(tmp_path, *options, PYTHONHASHSEED=seed) for seed in ("1", "2")]
    first, second = map(report_of, runs)
    assert first == second


def test_runs_that_share_a_cache_at_once(tmp_path):
    write(tmp_path, FILES | {"detlint.toml": ""})
    reports = [report_of(run) for run in [start_command(tmp_path) for _ in range(3)]]
    assert reports == [report_of(start_command(tmp_path))] * 3
    assert {(f["path"], f["line"], f["code"]) for f in reports[0]} >= set(PLANTED)


def test_cached_findings_follow_an_edited_callee(tmp_path, cache):
    caller = TRAIN.replace("evaluate import evaluate", "prepare import prepare").replace(
        "print(evaluate(net, torch.ones(2)))",
        "prepare(net)\n    with torch.no_grad():\n        print(net(torch.ones(2)))",
    )
    files = {"model.py": MODEL, "train.py": caller, "prepare.py": "def prepare(m):\n    m.eval()\n"}
    assert sites(lint(tmp_path, files, cache_dir=cache)) == [FORCED_DROPOUT]
    edited = {"prepare.py": "def prepare(m):\n    m.cuda()\n"}
    expected = [FORCED_DROPOUT, ("train.py", 10, "DET201")]
    assert sites(lint(tmp_path, edited, cache_dir=cache)) == expected
    assert sites(lint(tmp_path, files, cache_dir=cache)) == [FORCED_DROPOUT]


def test_an_edit_that_keeps_size_and_modification_time_is_seen(tmp_path, cache):
    assert sites(lint(tmp_path, FILES, cache_dir=cache)) == PLANTED
    before = (tmp_path / "train.py").stat()
    write(tmp_path, {"train.py": TRAIN.replace("net.train()", "net.eval() ")})
    os.utime(tmp_path / "train.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sites(lint(tmp_path, cache_dir=cache)) == [FORCED_DROPOUT]


VERSIONS = {
    "model.py": [MODEL, f"\n{MODEL}", MODEL.replace("Dropout(0.5)", "ReLU()"), "class (", None],
    "evaluate.py": [EVALUATE, FIXED_EVALUATE, f"\n\n{EVALUATE}", None],
    "train.py": [TRAIN, TRAIN.replace("net.train()", "net.eval()"), None],
    "other.py": [TRAIN, "import train\n", "", None],
}


@pytest.mark.parametrize("seed", range(3))
def test_a_cached_run_equals_a_fresh_one_after_any_edit_or_deletion(tmp_path, cache, seed):
    choose = random.Random(seed).choice
    lint(tmp_path, FILES, cache_dir=cache)
    for _ in range(12):
        name = choose(sorted(VERSIONS))
        if (text := choose(VERSIONS[name])) is None:
            (tmp_path / name).unlink(missing_ok=True)
        else:
            write(tmp_path, {name: text})
        assert lint(tmp_path, cache_dir=cache) == lint(tmp_path)


def test_a_deleted_file_takes_its_part_of_a_finding_along(tmp_path, cache):
    before = lint(tmp_path, FILES, cache_dir=cache)
    assert "train.py" in {related.place.path for related in before[0].related}
    (tmp_path / "train.py").unlink()
    after = lint(tmp_path, cache_dir=cache)
    assert after == lint(tmp_path)
    assert "train.py" not in {related.place.path for found in after for related in found.related}


def run_sql(store, statement):
    with closing(sqlite3.connect(store)) as database, database:
        database.execute(statement)


def scramble(store):
    data, noise = bytearray(store.read_bytes()), random.Random(0)
    for _ in range(200):
        data[noise.randrange(100, len(data))] = noise.randrange(256)
    store.write_bytes(data)


DAMAGE = {
    "emptied": lambda store: store.write_bytes(b""),
    "overwritten": lambda store: store.write_bytes(b"not a database" * 500),
    "cut short": lambda store: store.write_bytes(store.read_bytes()[:5000]),
    "scrambled": scramble,
    "values changed": lambda store: run_sql(store, "UPDATE rows SET value = '[]'"),
    "values not text": lambda store: run_sql(store, "UPDATE rows SET value = CAST(x'ff' AS TEXT)"),
    "another schema": lambda store: run_sql(store, "ALTER TABLE rows RENAME value TO other"),
    "a folder": lambda store: (store.unlink(), store.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_cache(tmp_path, cache, damage):
    cold = lint(tmp_path, FILES, cache_dir=cache)
    DAMAGE[damage](store_in(cache))
    assert lint(tmp_path, cache_dir=cache) == cold
    assert sites(lint(tmp_path, {"evaluate.py": FIXED_EVALUATE}, cache_dir=cache)) == [
        FORCED_DROPOUT
    ]


def test_a_cache_that_cannot_be_made(tmp_path, cache):
    cache.write_text("a file")
    assert sites(lint(tmp_path, FILES, cache_dir=cache / "inside")) == PLANTED


def test_a_read_only_cache(tmp_path, cache):
    lint(tmp_path, FILES, cache_dir=cache)
    store = store_in(cache)
    # Permissions do not bind the superuser. SQLite will not write a format newer than its own.
    data = bytearray(store.read_bytes())
    data[18] = 3
    store.write_bytes(data)
    store.chmod(0o444)
    cache.chmod(0o555)
    try:
        findings = lint(tmp_path, {"evaluate.py": FIXED_EVALUATE}, cache_dir=cache)
    finally:
        cache.chmod(0o755)
    assert sites(findings) == [FORCED_DROPOUT]
    assert store.read_bytes() == data


def test_a_locked_cache(tmp_path, cache):
    lint(tmp_path, FILES, cache_dir=cache)
    with closing(sqlite3.connect(store_in(cache))) as database:
        database.execute("BEGIN EXCLUSIVE")
        findings = lint(tmp_path, {"evaluate.py": FIXED_EVALUATE}, cache_dir=cache)
    assert sites(findings) == [FORCED_DROPOUT]
    assert lint(tmp_path, cache_dir=cache) == findings


def kill_workers(monkeypatch, stage, path, mark=None):
    """Makes a worker kill itself when it gets to a file: every time, or until `mark` exists."""
    original = getattr(worker, stage)

    def die_or_go_on(context, item, *rest):
        if getattr(item, "path", item) == path and not (mark and mark.exists()):
            if mark:
                mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return original(context, item, *rest)

    monkeypatch.setattr(worker, stage, die_or_go_on)


@needs_fork
@pytest.mark.parametrize("stage", ["_index", "_analyse"])
def test_a_worker_killed_once_costs_nothing(tmp_path, monkeypatch, stage):
    kill_workers(monkeypatch, stage, "train.py", tmp_path / "killed")
    assert sites(lint(tmp_path, FILES)) == PLANTED
    assert (tmp_path / "killed").exists()


@needs_fork
@pytest.mark.parametrize("stage", ["_index", "_analyse"])
def test_a_file_that_kills_workers_costs_only_itself(tmp_path, cache, monkeypatch, stage):
    others = set(multiprocessing.active_children())
    healthy = sites(lint(tmp_path, with_many_files(10)))
    with monkeypatch.context() as patch:
        kill_workers(patch, stage, "net_3.py")
        findings = sites(lint(tmp_path, cache_dir=cache, jobs=2))
    lost = ("net_3.py", 1, "DET001")
    assert findings == [lost if site[0] == "net_3.py" else site for site in healthy]
    assert set(multiprocessing.active_children()) <= others
    assert sites(lint(tmp_path, cache_dir=cache)) == healthy


@needs_fork
def test_progress_is_reported_while_one_task_runs(tmp_path, monkeypatch):
    release, analyse = tmp_path / "release", worker._analyse

    def held(project, entry):
        while not release.exists():
            time.sleep(0.01)
        return analyse(project, entry)

    def progress(label, done, total):
        if label == "Analysing":
            release.touch()

    monkeypatch.setattr(worker, "_analyse", held)
    write(tmp_path, FILES)
    request = Request(tmp_path, tuple(FILES), frozenset(FILES), frozenset({"DET201", "DET301"}))
    assert sites(find_faults(request, progress)) == PLANTED
