"""Compared runs read the same standard input, whatever it is."""

import os
import subprocess
import sys
import zlib

import pytest
from guarded_site import CHECKOUT

RUNS = """
import subprocess, sys
from detlint.dynamic.standard_input import SharedInput

shared = SharedInput()
for source in sys.argv[1:]:
    with shared.for_run() as stdin:
        program = [sys.executable, "-c", "import sys, zlib; " + source]
        subprocess.run(program, stdin=stdin, check=True)
"""
CHECKSUM = "print(zlib.crc32(sys.stdin.buffer.read()))"


def outputs(*sources, **options):
    command = [sys.executable, "-c", RUNS, *sources]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, timeout=120, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode().splitlines()


@pytest.fixture
def channel(request):
    ends = request.param()
    yield ends
    for end in ends:
        os.close(end)


def test_a_pipe_is_replayed_and_then_read_on():
    data = os.urandom(1_000_000)
    some = "print(len(sys.stdin.buffer.read(100_000)))"
    whole = str(zlib.crc32(data))
    assert outputs(some, CHECKSUM, CHECKSUM, input=data) == ["100000", whole, whole]


def test_a_file_is_read_from_where_it_stood(tmp_path):
    (tmp_path / "input").write_text("header rest")
    source = "print(sys.stdin.seekable(), sys.stdin.read())"
    with (tmp_path / "input").open("rb", buffering=0) as file:
        file.seek(7)
        assert outputs(source, source, stdin=file) == ["True rest"] * 2


@pytest.mark.parametrize("channel", [os.pipe], indirect=True)
def test_a_pipe_that_never_closes_holds_nothing_up(channel):
    os.write(channel[1], b"yes\n")
    sources = ("print('unread')", "print(input())", "print(input())")
    assert outputs(*sources, stdin=channel[0]) == ["unread", "yes", "yes"]


def test_a_pipe_that_never_ends_holds_nothing_up():
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert outputs("print(input())", "print(input())", stdin=endless.stdout) == ["y", "y"]
        endless.kill()


@pytest.mark.parametrize("channel", [os.openpty], indirect=True)
def test_what_is_typed_is_typed_again(channel):
    os.write(channel[0], b"yes\n1 2\n\x04")
    source = "print(sys.stdin.isatty(), input(), sys.stdin.read().split())"
    assert outputs(source, source, stdin=channel[1]) == ["True yes ['1', '2']"] * 2


def test_piped_data_is_no_difference_between_runs(tmp_path):
    (tmp_path / "detlint.toml").touch()
    source = "import sys, torch; print('sum', torch.tensor(eval(sys.stdin.read())).sum().item())"
    result = subprocess.run(
        [sys.executable, "-m", "detlint", "--compare-runs", "--", sys.executable, "-c", source],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(CHECKOUT)},
        input="[3, 4]",
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert (result.stderr.count("sum 7"), result.stderr.count("guard: ")) == (2, 1)
