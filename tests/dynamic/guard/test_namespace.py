"""The namespace level, on the layouts of containers, clusters and workstations."""

import os
import signal
import socket
import subprocess

import pytest
from guarded_site import (
    GROUP,
    LAB_GROUP,
    USER,
    after_shell,
    needs_namespaces,
    needs_root,
)

pytestmark = needs_namespaces
WRAPPERS = "print(*sorted(m.split('.')[-1] for m in sys.modules if 'observer.guard.' in m))"


@pytest.mark.parametrize("is_ordinary", [False, True], ids=["as we are", "ordinary user"])
def test_every_program_sees_the_same_changes(site, is_ordinary):
    if is_ordinary:
        site.hand_to_ordinary_user()
    site.environment["OUTPUT"] = str(site.data / "not/made/yet")
    source = f"""
        open("first", "w").write("python ")
        subprocess.run('''
            set -e; rm -r out; mkdir out; echo shell >> first; mv first out
            mkdir -p "$OUTPUT" ~/.cache/new; rm "$TMPDIR/old.txt"
            mkdir closed; touch closed/file; chmod 0 closed
        ''', shell=True, check=True)
        print(os.listdir("out"), open("out/first").read().strip())
        print(os.getuid(), os.getgid(), os.stat("out/first").st_uid)
        {WRAPPERS}
    """
    user, group = (USER, GROUP) if site.identity else (os.getuid(), os.getgid())
    assert site.run(source, "namespace") == [
        "['first'] python shell",
        f"{user} {group} {user}",
        "patching renames",
    ]


def test_renames_fail_as_they_would_unguarded(site):
    source = """
        os.makedirs("full/inner")
        for source, target in [("out", "full"), ("out", "log.txt"), ("missing", "/dev/shm/x")]:
            try:
                os.rename(source, target)
            except OSError as error:
                print(os.strerror(error.errno), error.filename, error.filename2)
        print(*sorted(os.listdir()), *os.listdir("out"))
    """
    assert site.run(source, "namespace") == [
        "Directory not empty out full",
        "Not a directory out log.txt",
        "No such file or directory missing /dev/shm/x",
        "full log.txt out old.txt",
    ]


def test_native_writes_to_shared_memory_stay_in_the_run(site, shared_memory_file):
    source = f"os.system('echo new > {shared_memory_file}; cat {shared_memory_file}')"
    assert site.run(source, "namespace") == ["new"]
    assert shared_memory_file.read_text() == "old"


def test_another_mount_gets_an_overlay_and_the_folder_above_it_is_read_only(site):
    disk = site.top / "data/disk"
    disk.mkdir()
    (site.top / "data/beside").write_text("old")
    mount = f'mount -t tmpfs tmpfs {disk}; echo old > {disk}/file; "$@"; set -- cat {disk}/file >&2'
    source = f"""
        os.system("cd {disk}; echo new > file; cat file; echo new 2>&- > ../beside || echo refused")
    """
    lines = site.run(source, "namespace", inside=after_shell(f"exec >&2; {mount}"))
    assert lines == ["new", "refused", "old"]
    assert (site.top / "data/beside").read_text() == "old"


def test_python_can_write_in_a_project_that_has_a_mount_below_it(site):
    source = """
        open("log.txt", "a").write(" new")
        os.system("rm -f log.txt 2>&-")
        print(open("log.txt").read())
    """
    assert site.run(source, "namespace", inside=after_shell("mount -t tmpfs tmpfs out")) == [
        "old new"
    ]
    assert f"{site.project} has another mount below it" in site.notice


@needs_root
def test_python_can_write_to_the_files_of_a_shared_group(site):
    site.hand_to_ordinary_user()
    for path in (site.project / "out", site.project / "out/old.txt"):
        os.chown(path, USER, LAB_GROUP)
    source = "open('out/old.txt', 'a').write(' new'); print(open('out/old.txt').read())"
    assert site.run(source, "namespace") == ["old new"]
    assert "out belongs to another user or group" in site.notice


@needs_root
def test_root_keeps_its_reach_and_can_make_a_top_folder(site):
    site.hand_to_ordinary_user()
    site.identity = {}
    site.project.chmod(0o700)
    top = f"/{site.top.name}"
    source = f"""
        subprocess.run("echo new > out/old.txt && mkdir {top}", shell=True, check=True)
        print(os.stat("out/old.txt").st_uid, os.stat(".").st_uid)
    """
    assert site.run(source, "namespace") == [f"{USER} {USER}"]
    assert not os.path.exists(top)


def test_a_scratch_folder_that_cannot_hold_an_overlay_gives_way_to_limited_memory(site):
    source = """
        subprocess.run("rm -r out; mkdir out; echo new > out/file", shell=True, check=True)
        room = os.statvfs(".")
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        print(os.listdir("out"), room.f_blocks * room.f_frsize < memory / 3)
    """
    # It has no extended attributes, like NFS.
    scratch = site.top / "scratch"
    scratch.mkdir()
    site.environment["TMPDIR"] = str(scratch)
    lines = site.run(source, "namespace", inside=after_shell(f"mount -t ramfs ramfs {scratch}"))
    assert lines == ["['file'] True"]
    assert "kept in memory, up to" in site.notice


def test_a_working_folder_from_before_the_mounts_is_not_used(site):
    source = """
        subprocess.run("rm log.txt; touch ../../home/made", shell=True, check=True)
        print(*map(os.path.exists, [os.getcwd() + "/log.txt", os.path.expanduser("~/made")]))
    """
    assert site.run(source, "namespace") == ["False True"]


@pytest.mark.parametrize("network", ["offline", "online"])
@pytest.mark.parametrize("is_read_only", [False, True], ids=["overlaid", "read-only"])
def test_the_sockets_of_services_go_with_the_network(site, network, is_read_only):
    path = site.top / "service.sock"
    # With a mount below it, the socket's folder has no overlay.
    inside = after_shell(f"mount -t tmpfs tmpfs {site.top}/data") if is_read_only else ()
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(path))
        service.listen()
        source = f"""
            import socket
            error = socket.socket(socket.AF_UNIX).connect_ex({str(path)!r})
            print("offline" if error else "online")
        """
        assert site.run(source, "namespace", network=network, inside=inside) == [network]


def test_offline_code_has_its_own_loopback_and_cannot_signal_other_jobs(site):
    with subprocess.Popen(["sleep", "300"]) as job:
        source = f"""
            import socket
            with socket.create_server(("127.0.0.1", 0)) as server:
                socket.create_connection(server.getsockname())
            try:
                os.kill({job.pid}, 0)
            except ProcessLookupError:
                print("unseen", os.readlink("/proc/self") == str(os.getpid()))
        """
        try:
            assert site.run(source, "namespace") == ["unseen True"]
        finally:
            job.kill()


def test_compared_runs_do_not_share_a_process_id(site):
    """Or a seed that is made from it would look fixed."""
    first, second = (site.run("print(os.getpid())", "namespace", network="online") for _ in "12")
    assert first != second


@pytest.mark.parametrize(
    ("source", "ending"),
    [("sys.exit(3)", "exit status 3"), ("os.kill(os.getpid(), 15)", f"signal {signal.SIGTERM:d}")],
)
def test_the_commands_own_ending_is_reported(site, source, ending):
    assert site.run(source, "namespace", fails=True)[-1].endswith(ending)
