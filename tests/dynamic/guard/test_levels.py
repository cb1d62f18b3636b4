"""What each level of the guard promises, and how one gives way to the next."""

import os
import socket
import sqlite3
import sys
import sysconfig
from contextlib import closing

import pytest
from guarded_site import (
    KERNEL_LEVELS,
    LEVELS,
    after_shell,
    landlock_version,
    needs_compiler,
    needs_landlock,
    needs_namespaces,
)

from detlint.dynamic.observer.guard.build_tools import is_build_tool

ORDINARY_WRITES = """
    import multiprocessing, shutil, tempfile
    from pathlib import Path

    with open("log.txt", "a") as log:
        log.write(" new")
    os.rename("out", "backup")
    os.mkdir("out")
    with tempfile.NamedTemporaryFile("w", delete=False) as draft:
        draft.write("draft")
    os.replace(draft.name, "out/model")
    Path.home().joinpath(".cache/old.txt").unlink()
    with multiprocessing.get_context("fork").Manager() as manager, multiprocessing.Lock():
        assert len(manager.list([1])) == 1
    with open("/dev/null", "w") as device, open("/proc/self/comm", "w") as name:
        device.write("x"), name.write("renamed")
    print(Path("log.txt").read_text(), os.listdir("backup"), Path("out/model").read_text())
"""
LIBRARY = """
#include <Python.h>
int answer(void) { return 42; }
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "built"};
PyMODINIT_FUNC PyInit_built(void) { return PyModule_Create(&module); }
"""


def make_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table runs as select 1 as score")


@pytest.mark.parametrize("is_ordinary", [False, True], ids=["as we are", "ordinary user"])
@pytest.mark.parametrize("level", LEVELS)
def test_ordinary_writes_succeed_and_are_thrown_away(site, level, is_ordinary):
    if is_ordinary:
        site.hand_to_ordinary_user()
    assert site.run(ORDINARY_WRITES, level) == ["old new ['old.txt'] draft"]
    assert ("warning" in site.notice) == (level == "python")


@pytest.mark.parametrize("level", KERNEL_LEVELS)
def test_native_code_and_other_programs_change_nothing(site, level):
    make_database(site.project / "runs.db")
    source = f"""
        import contextlib, ctypes, sqlite3
        with contextlib.suppress(sqlite3.Error):
            database = sqlite3.connect("file:runs.db?mode=rw", uri=True)
            database.execute("delete from runs")
            database.commit()
        ctypes.CDLL(None).unlink(b"log.txt")
        os.system('rm -r out ~/.cache {site.tmp}/old.txt; echo new > {site.data}/old.txt')
        subprocess.run([sys.executable, "-I", "-c", "open('made', 'w')"])
        print("the end")
    """
    assert site.run(source, level, network="online")[-1] == "the end"


@pytest.mark.parametrize("level", LEVELS)
def test_data_in_shared_memory_is_kept(site, level, shared_memory_file):
    source = f"""
        with open({str(shared_memory_file)!r}, "a+") as file:
            file.write(" new"), file.seek(0), print(file.read())
    """
    assert site.run(source, level) == ["old new"]
    assert shared_memory_file.read_text() == "old"


@pytest.mark.parametrize("level", LEVELS)
def test_rows_in_a_write_ahead_log_are_seen(site, level):
    with closing(sqlite3.connect(site.project / "runs.db")) as database:
        database.execute("pragma journal_mode=wal")
        database.execute("create table runs as select 7 as score")
        source = """
            import sqlite3
            print(*sqlite3.connect("runs.db").execute("select score from runs").fetchone())
        """
        assert site.run(source, level) == ["7"]


@needs_compiler
@pytest.mark.parametrize("level", LEVELS)
def test_a_library_is_built_and_loaded(site, level):
    headers = sysconfig.get_path("include")
    if not os.path.exists(f"{headers}/Python.h"):
        pytest.skip("needs Python's headers")
    source = f"""
        import ctypes, importlib.util, shutil
        open("built.c", "w").write({LIBRARY!r})
        options = ["-shared", "-fPIC", "-I{headers}"]
        subprocess.check_call(["gcc", *options, "built.c", "-o", "out/a.so"])
        cached = shutil.copy("out/a.so", os.path.expanduser("~/.cache/built.so"))
        spec = importlib.util.spec_from_file_location("built", cached)
        print(ctypes.CDLL("out/a.so").answer(), importlib.util.module_from_spec(spec).__name__)
    """
    assert site.run(source, level) == ["42 built"]


@needs_compiler
@pytest.mark.parametrize("level", KERNEL_LEVELS)
def test_torch_builds_and_loads_an_extension(site, level):
    pytest.importorskip("ninja")
    site.environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.defpath])
    # Without torch's headers, which take a minute to compile.
    (site.data / "answer.cpp").write_text('extern "C" int answer() { return 42; }')
    source = f"""
        import ctypes
        from torch.utils.cpp_extension import load
        library = load("answer", ["{site.data}/answer.cpp"], is_python_module=False)
        print(ctypes.CDLL(library).answer())
    """
    assert site.run(source, level)[-1] == "42"


@pytest.mark.parametrize("network", ["offline", "online"])
@pytest.mark.parametrize("level", LEVELS)
def test_the_network_is_off_or_open(site, level, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
            import socket
            try:
                socket.socket().connect({server.getsockname()!r})
                print("online")
            except OSError:
                print("offline")
        """
        assert site.run(source, level, network=network) == [network]
    assert ("network is open" in site.notice) == (network == "online")


@needs_landlock
def test_landlock_stops_connections_that_python_does_not_see(site):
    if landlock_version() < 4:
        pytest.skip("needs Landlock's rules for TCP")
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
            import ctypes, errno, socket, struct
            address = struct.pack("H", socket.AF_INET)
            address += struct.pack("!H4s8x", {server.getsockname()[1]}, bytes([127, 0, 0, 1]))
            client = socket.socket()
            ctypes.CDLL(None, use_errno=True).connect(client.fileno(), address, len(address))
            print(errno.errorcode[ctypes.get_errno()])
        """
        assert site.run(source, "landlock") == ["EACCES"]


@needs_landlock
def test_the_first_version_of_landlock_lets_ordinary_writes_succeed(site):
    """A second layer with only its rights forbids what it forbids: moves between folders."""
    first = """
    from detlint.dynamic.guard import landlock
    landlock.enter(["/"], is_offline=False, abi=1)
    """
    assert site.run(first + ORDINARY_WRITES, "landlock") == ["old new ['old.txt'] draft"]


@pytest.mark.parametrize("level", LEVELS[1:])
def test_without_a_namespace_only_build_tools_start(site, level):
    source = """
        try:
            subprocess.run(["touch", "made"])
        except PermissionError as error:
            print(error.strerror)
    """
    assert site.run(source, level) == [
        "detlint does not let code that it starts run other programs"
    ]


@needs_namespaces
@needs_landlock
def test_forbidden_namespaces_give_way_to_landlock(site):
    forbid = after_shell("echo 0 > /proc/sys/user/max_user_namespaces")
    site.run("os.system('rm -f log.txt')", network="online", inside=forbid)
    assert "guard: landlock (cannot make a user namespace: " in site.notice


@needs_landlock
def test_with_no_help_from_the_kernel_there_is_a_warning_first(site):
    """Under Landlock nothing can be mounted, and it has room for only 16 layers."""
    exhaust = """if True:
        import os, sys
        from detlint.dynamic.guard import landlock
        try:
            while True:
                landlock.enter(["/"], is_offline=False, abi=landlock.version())
        except OSError:
            os.execv(sys.argv[1], sys.argv[1:])
    """
    lines = site.run("os.remove('log.txt'); print('ran')", inside=(sys.executable, "-c", exhaust))
    assert site.notice.startswith("detlint: warning: guard: python (cannot ")
    assert "cannot use Landlock" in site.notice and "native code" in site.notice
    assert lines == ["ran"]


@needs_namespaces
@needs_landlock
def test_landlock_is_not_claimed_for_a_project_that_it_cannot_guard(site):
    moved = "mount -t tmpfs tmpfs /dev/shm; cd /dev/shm; export DETLINT_GUARD=landlock"
    site.run("pass", inside=after_shell(moved))
    assert "warning: guard: python" in site.notice and "a project in /dev/shm" in site.notice


def test_build_tools_are_known_by_their_whole_name():
    tools = ["/usr/bin/cc", "g++-13", "x86_64-conda-linux-gnu-c++", "/sbin/ldconfig", "ptxas"]
    assert all(map(is_build_tool, tools))
    assert not any(map(is_build_tool, ["sh", "run-as-root", "cc-upload", "docker", "/gcc/rm"]))


def test_an_unknown_level_is_refused(site):
    lines = site.run("print('ran')", "none", fails=True)
    assert "DETLINT_GUARD must be one of namespace, landlock, python" in lines[-1]
    assert "ran" not in lines
