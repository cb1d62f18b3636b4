"""The wrappers that redirect Python's writes below the namespace level, in real processes."""

import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import detlint
from detlint.dynamic.scratch import place_for_sockets, temporary_folder

CHECKOUT = str(Path(detlint.__file__).parent.parent)
DIVERT = """
import sys
from detlint.dynamic.observer.guard.files import divert_writes
divert_writes({scratch!r}, [{kept!r}, {sockets!r}], {sockets!r})
"""
BLOCK = "from detlint.dynamic.observer.guard.outside import block_outside\nblock_outside()\n"


def run_python(source, folder):
    path = os.pathsep.join([CHECKOUT, os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    result = subprocess.run(
        [sys.executable, "-c", source],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def snapshot(folder):
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }


@pytest.fixture
def guarded(tmp_path):
    """Runs code under the guard, and checks that the project is as it was."""
    project = tmp_path / "project"
    (project / "out/old").mkdir(parents=True)
    (project / "out/old/model.pt").write_text("precious")
    (project / "log.txt").write_text("one\n")
    (tmp_path / "kept").mkdir()
    before = snapshot(project)

    def run(source, first=""):
        with temporary_folder(place_for_sockets()) as sockets:
            folders = {
                "scratch": tmp_path / "scratch",
                "kept": tmp_path / "kept",
                "sockets": sockets,
            }
            start = DIVERT.format_map({name: str(path) for name, path in folders.items()})
            output = run_python(first + start + textwrap.dedent(source), project)
        assert snapshot(project) == before
        return output

    return run


@pytest.mark.parametrize("first", ["", "import glob, pathlib, shutil, tarfile, tempfile"])
def test_the_standard_library_sees_its_own_changes(guarded, first):
    output = guarded(
        """
        import glob, io, os, pickle, shutil, sqlite3, subprocess, tarfile, tempfile
        from pathlib import Path

        with open("log.txt", "a") as log:
            log.write("two\\n")
        assert log.name == "log.txt" and Path("log.txt").read_text() == "one\\ntwo\\n"
        os.chmod("log.txt", 0o600)
        shutil.copytree("out", "backup")
        shutil.rmtree("out")
        assert not Path("out/old/model.pt").exists()
        Path("out/new").mkdir(parents=True)
        with tempfile.NamedTemporaryFile("w", delete=False) as draft:
            draft.write("fresh")
        shutil.move(draft.name, "out/new/model.pt")
        Path("out/latest").symlink_to("new")
        assert Path("out/latest/model.pt").read_text() == "fresh"
        with tarfile.open("all.tar", "w") as archive:
            archive.add("backup")
        with io.FileIO("raw", "w") as raw:
            raw.write(b"x")
        assert isinstance(sys.stdout.buffer, (io.FileIO, io.BufferedWriter))
        sqlite3.connect("out/runs.db").execute("create table runs (loss)")
        assert pickle.loads(pickle.dumps(os.listdir)) is os.listdir
        assert sorted(map(str, Path().rglob("*.pt"))) == ["backup/old/model.pt", "out/new/model.pt"]
        print(*sorted(glob.glob("*")), *sorted(os.listdir("out")))

        home = os.getcwd()
        subprocess.run([sys.executable, "-c", ""], cwd="out/new", check=True)
        os.chdir("out/new")
        assert os.getcwd() == home + "/out/new" and os.path.getsize("../../log.txt") == 8
        Path("made_here.py").write_text("VALUE = 3")
        import made_here
        assert made_here.VALUE == 3
        """,
        first,
    )
    assert output == "all.tar backup log.txt out raw latest new runs.db\n"


def test_errors_name_the_path_that_the_program_gave(guarded):
    output = guarded("""
        import os
        os.remove("log.txt")
        for attempt in (lambda: open("log.txt"), lambda: open("a/b", "w"), lambda: os.mkdir("out")):
            try:
                attempt()
            except OSError as error:
                print(type(error).__name__, error.filename)
        """)
    assert output == "FileNotFoundError log.txt\nFileNotFoundError a/b\nFileExistsError out\n"


def test_processes_share_changes_and_kept_paths_are_real(guarded, tmp_path):
    guarded("import os; os.rename('log.txt', 'moved'); open('../kept/note', 'w').write('real')")
    assert guarded("import os; print(sorted(os.listdir()))") == "['moved', 'out']\n"
    assert (tmp_path / "kept/note").read_text() == "real"


def test_torch_numpy_and_loader_workers(guarded):
    output = guarded("""
        import os, numpy, torch

        os.mkdir("new")
        torch.save(torch.ones(2), "out/old/model.pt")
        torch.save(obj=torch.ones(3), f="new/model.pt")
        torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save("new/traced.pt")
        numpy.save("new/array", numpy.ones(4))
        numpy.ones(5).tofile("new/flat")

        def sizes(batch):
            return torch.tensor([
                len(torch.load("out/old/model.pt")),
                len(torch.jit.load("new/traced.pt")(torch.load("new/model.pt"))),
                len(numpy.load("new/array.npy", mmap_mode="r")),
                len(numpy.fromfile("new/flat")),
            ])

        options = dict(num_workers=1, collate_fn=sizes, multiprocessing_context="fork", timeout=200)
        print(next(iter(torch.utils.data.DataLoader([0], **options))).tolist())
        """)
    assert output == "[2, 3, 4, 5]\n"


@pytest.mark.parametrize(
    ("library", "source"),
    [
        (
            "safetensors",
            "from safetensors.numpy import load_file, save_file\n"
            "save_file({'x': ones}, 'new/x'); back = load_file('new/x')['x']",
        ),
        (
            "h5py",
            "with h5py.File('new/x', 'w') as file: file['x'] = ones\n"
            "back = h5py.File('new/x')['x'][:]",
        ),
        (
            "pyarrow",
            "ones.tofile('new/x')\n"
            "back = numpy.frombuffer(pyarrow.memory_map('new/x').read(), 'uint8')",
        ),
        ("cv2", "cv2.imwrite('new/x.png', ones); back = cv2.imread('new/x.png', 0)"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_native_libraries(guarded, library, source):
    pytest.importorskip(library)
    start = f"import os, numpy, {library}; os.mkdir('new'); ones = numpy.ones((2, 3), 'uint8')"
    assert guarded(f"{start}\n{source}\nprint(back.sum())") == "6\n"


def test_the_network_and_commands_are_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        source = f"""
        import multiprocessing, os, socket, subprocess, urllib.request
        address = {server.getsockname()!r}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
        for attempt in (
            lambda: socket.socket().connect(address),
            lambda: socket.socket().connect_ex(address),
            lambda: opener.open("http://%s:%d/" % address, timeout=5),
            lambda: os.system("touch made"),
            lambda: subprocess.run(["touch", "made"]),
        ):
            try:
                attempt()
            except OSError as error:
                print("detlint does not let" in str(error))
        with multiprocessing.get_context("fork").Manager() as manager:
            print(len(manager.list([1, 2])))
        """
        assert run_python(BLOCK + textwrap.dedent(source), tmp_path) == "True\n" * 5 + "2\n"
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "made").exists()
