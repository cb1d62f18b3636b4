"""Which versions a project's packaging files give."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.catalog import load_catalog
from detlint.project.pins import VERSIONED, versions_of
from detlint.project.versions import known_releases

NEWEST = load_catalog().newest_torch
WHEEL = "torch-2.5.1%2Bcu124-cp311-cp311-linux_x86_64.whl"
LOCK = '[[package]]\nname = "{}"\nversion = "{}"\n\n'


@pytest.mark.parametrize(
    ("name", "text", "version"),
    [
        ("uv.lock", LOCK.format("torch", "2.2.2") + LOCK.format("torch", "2.10.0+cpu"), (2, 10)),
        ("poetry.lock", LOCK.format("torch-geometric", "2.8.1"), None),
        ("Pipfile.lock", '{"torch": {"hashes": ["a"], "version": "==2.3.1"}}', (2, 3)),
        ("pixi.lock", "- conda: channel/linux-64/pytorch-2.5.1-cpu.conda", (2, 5)),
        ("requirements.txt", "numpy\r\ntorch==2.1.0+cu118\r\n".encode("utf-16"), (2, 1)),
        (
            "requirements.txt",
            "# torch==1.0\ntorch>=2.1\npytorch-lightning==2.2\nk-torch==1.1",
            NEWEST,
        ),
        ("requirements.txt", "# Pins\rtorch==2.1.0\r", (2, 1)),
        ("requirements-gpu.txt", "torch ~= 2.4.0", (2, 4)),
        ("requirements/base.txt", "torch~=2.4", NEWEST),
        ("pyproject.toml", 'dependencies = ["numpy", "torch[opt]==2.6.*"]', (2, 6)),
        ("pyproject.toml", 'torch = {version = "2.0.1", source = "cpu"}', (2, 0)),
        ("pyproject.toml", 'torch = "^2.0.1"', NEWEST),
        ("environment.yml", "dependencies:\n  - pytorch::pytorch=1.13.1\n", (1, 13)),
        ("environment.yaml", "dependencies:\n  - pip:\n    - torch==2.2.0\n", (2, 2)),
        ("environment.yml", "dependencies:\n  - pip: [torch==2.2.0, numpy]\n", (2, 2)),
        ("pylock.toml", '[[packages]]\nname = "torch"\nversion = "2.7.1"\n', (2, 7)),
        ("Pipfile", '[packages]\ntorch = {version = "==2.1.0", index = "cpu"}', (2, 1)),
        ("Pipfile", '[packages]\ntorch = "*"', None),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "~2.3"', (2, 3)),
        ("pyproject.toml", '[dependency-groups]\ntorch = ["torch (== 2.3.1)"]', (2, 3)),
        ("pyproject.toml", '[tool.poe.tasks]\ngpu = "pip install torch==2.4.0 -f x"', (2, 4)),
        ("setup.cfg", "[options]\ninstall_requires =\n  numpy\n  torch==1.9.0 # 50%", (1, 9)),
        ("setup.py", 'setup(install_requires=["torch==1.9.0"], name="\\d")', (1, 9)),
        ("setup.py", 'needs = [f"torch==1.9.0+{cuda}"]', (1, 9)),
        ("requirements.txt", "torch==1.7.1+cu110 torchvision==0.8.2 -f x", (1, 7)),
        ("requirements.txt", "numpy, torch==1.8.x (optional)", (1, 8)),
        ("requirements.txt", "torch==2\ntorch===new", (2, 0)),
        ("requirements.txt", "torch>=2.5,<2.6", (2, 5)),
        ("requirements.txt", "torch<=2.5.1", (2, 5)),
        ("requirements.txt", "torch>=2.0,<2.10", (2, 9)),
        ("requirements.txt", "torch>2.5.0,<2.5.2", (2, 5)),
        ("requirements.txt", "torch<2", (1, 13)),
        ("requirements.txt", "torch<3", NEWEST),
        ("requirements.txt", "torch<2.7,!=2.6.*", (2, 5)),
        ("requirements.txt", "torch>=2\ntorch<2.4", (2, 3)),
        ("requirements.txt", "torch>=99", None),
        ("requirements.txt", "torch<2.3; os_name == 'nt'\ntorch<2.8; os_name != 'nt'", (2, 7)),
        ("requirements.txt", "torch<2.3; os_name == 'nt'\ntorch; os_name != 'nt'", None),
        ("requirements.txt", f"torch @ https://example.invalid/{WHEEL}#sha256=0", (2, 5)),
        ("requirements.txt", f"https://example.invalid/{WHEEL}", (2, 5)),
        ("requirements.txt", f"./wheels/intel_extension_for_{WHEEL}", None),
        ("requirements.txt", "git+https://example.invalid/pytorch.git@v2.1.2", (2, 1)),
        ("requirements.txt", "pytorch=2.5.1=py3.11_cuda12.4_0\npytorch-cuda=12.4=h1", (2, 5)),
        ("requirements.txt", "torchvision==0.20.1", (2, 5)),
        ("requirements.txt", "torch>=1.7\ntorchvision<0.15", (1, 13)),
        ("requirements.txt", "torchaudio==2.2.2", (2, 2)),
        ("requirements.txt", "torchaudio>=2.2", None),
        ("requirements.in", "torch==2.5.1", (2, 5)),
        ("dev-requirements.txt", "torch==2.5.1", (2, 5)),
        ("env.yml", "dependencies:\n  - pytorch 2.5.1\n  - pytorch-cuda 12.4", (2, 5)),
        ("conda.yaml", "dependencies:\n- 'pytorch >=2.1,<2.4'  # 2.4 fails", (2, 3)),
        ("envs/gpu.yml", "dependencies:\n  - conda-forge::pytorch-gpu=2.4.*=cuda*", (2, 4)),
        ("env.yaml", "notes:\n  - pytorch=1.4", None),
        ("pixi.toml", '[dependencies]\npytorch = "2.5.*"', (2, 5)),
        ("pixi.toml", '[dependencies]\npytorch-gpu = {version = ">=2.1,<2.6"}', (2, 5)),
        ("pyproject.toml", 'torch = [{version = "2.2.2"}, {version = "2.5.1+cpu"}]', (2, 5)),
        ("pyproject.toml", 'torch = "^1.9"', (1, 13)),
        ("pyproject.toml", 'torch = ">=2.0 <2.3 || >=2.4,<2.6"', (2, 5)),
        ("pyproject.toml", f'[tool.uv.sources]\ntorch = {{path = "a/{WHEEL}"}}', (2, 5)),
        ("train.py", '# /// script\n# dependencies = [\n#  "torch==2.5.1",\n# ]\n# ///\n', (2, 5)),
        ("Dockerfile", "FROM pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime", (2, 5)),
        ("docker/Dockerfile.gpu", 'ARG V="1.9.0"\nFROM pytorch/pytorch:${V}-devel', (1, 9)),
        ("Dockerfile", "FROM pytorch/pytorch:1.9.0\nRUN pip install \\\n torch==2.5.1", (2, 5)),
        ("Dockerfile", "FROM nvcr.io/nvidia/pytorch:24.01-py3", None),
    ],
)
def test_torch_version(folder, name, text, version):
    folder.write({name: text})
    assert versions_of(folder.root).torch == version


def test_a_lock_file_wins_over_a_pin_and_serves_a_whole_workspace(folder):
    folder.write({"uv.lock": LOCK.format("torch", "2.7.0"), "requirements.txt": "torch==2.1.0"})
    folder.write({".git/HEAD": "", "member/pyproject.toml": ""})
    assert versions_of(folder.root / "member").torch == (2, 7)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[project]\ndescription = "Ported from torch==1.4"'),
        ("pyproject.toml", '[project]\nreadme = {text = "pip install torch==1.4"}'),
        ("pyproject.toml", '[tool.poe.tasks.a]\nhelp = "Only tested with torch==1.4"'),
        ("setup.py", 'raise SystemExit("pip install torch==1.4")'),
        ("Dockerfile", 'LABEL about="for torch==1.4"\n# RUN pip install torch==1.4'),
        ("setup.cfg", "[metadata]\nlong_description = Try\n  torch==1.4"),
        ("setup.py", '"""Needs torch==1.4"""\nsetup(description="For torch==1.4")'),
        ("setup.py", 'LONG_DESCRIPTION = "pip install torch==1.4"'),
    ],
)
def test_a_description_pins_nothing(folder, name, text):
    folder.write({name: text})
    assert versions_of(folder.root).torch is None


@pytest.mark.parametrize("name", ["uv.lock", "Pipfile.lock", "pyproject.toml"])
@pytest.mark.parametrize("text", ['<<<<<<< "torch"\n', 'package = 1\na = "torch"\n', "[" * 9999])
def test_a_damaged_file_is_passed_over(folder, name, text):
    folder.write({name: f"{text}# torch", "requirements.txt": "torch==2.1.0"})
    assert versions_of(folder.root).torch == (2, 1)


def test_any_spelling_of_a_pin(folder):
    space = st.sampled_from(["", " ", "  ", "\t"])
    parts = st.tuples(
        st.sampled_from(["", "numpy\n", "torchaudio==9.9\n", "pip install ", "# torch==9.9\n"]),
        st.sampled_from(["torch", "Torch", "torch[a, b]"]),
        space,
        st.sampled_from(["==", "===", "~=", ">=1.0, =="]),
        space,
        st.just("2.10.1"),
        st.sampled_from(["", "+cu126", "rc1", ".dev20250101"]),
        st.sampled_from(["", "#why", " ; os_name == 'nt'", " \\\n  --hash=sha256:0", " -f x"]),
    )

    @settings(derandomize=True, max_examples=80, deadline=None, database=None)
    @given(parts.map("".join))
    def check(text):
        folder.write({"requirements.txt": text})
        assert versions_of(folder.root).torch == (2, 10)

    check()


def test_a_remembered_pin_follows_its_file(folder):
    for text, version in [("torch==2.1.0", (2, 1)), ("torch==2.2.0", (2, 2)), ("torch", None)]:
        folder.write({"requirements.txt": text})
        for _ in range(2):
            assert versions_of(folder.root, folder.root / "cache").torch == version


@pytest.mark.parametrize(
    ("name", "text", "is_old"),
    [
        ("requirements.txt", "albumentations==1.4.20", True),
        ("requirements.txt", "albumentations==1.4.21", False),
        ("requirements.txt", "albumentations>=1.0,<1.4.21", True),
        ("requirements.txt", "albumentations<1.4.0", True),
        ("requirements.txt", "albumentations<2", False),
        ("requirements.txt", "albumentations~=1.3.0", True),
        ("requirements.txt", "albumentations~=1.3", False),
        ("requirements.txt", "albumentations==1.4.*", False),
        ("requirements.txt", "albumentations>=0.4", None),
        ("requirements.txt", "albumentationsx==1.0\nalbumentations!=1.*", None),
        ("uv.lock", LOCK.format("albumentations", "1.3.1"), True),
        ("environment.yml", "dependencies:\n  - albumentations=1.4.3\n", True),
        ("pyproject.toml", '[tool.poetry.dependencies]\nalbumentations = "0.5.2"', True),
    ],
)
def test_the_newest_version_that_is_allowed(folder, name, text, is_old):
    folder.write({name: text})
    for _ in range(2):
        limit = versions_of(folder.root, folder.root / "cache").limits.get("albumentations")
        assert (limit and limit < (1, 4, 21)) is is_old


def test_every_version_that_the_catalog_asks_for_is_read():
    asked = re.findall(r"\bversion\('(\w+)'\)", repr(load_catalog().entries))
    assert set(asked) <= set(VERSIONED)


def test_the_known_releases_end_where_the_catalog_does():
    assert known_releases()[-1] == NEWEST


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"requirements.txt": "-r a/b.txt", "a/b.txt": "-c ../c\n-r b.txt", "c": "torch<2.4"}, 3),
        ({"environment.yml": "dependencies:\n- pip:\n  - -r a.txt", "a.txt": "torch==2.2.0"}, 2),
        ({"setup.py": "open('deps/base.txt')", "deps/base.txt": "torch==2.2.0"}, 2),
        ({"pyproject.toml": 'a = ["torch>=2.1"]', "constraints.txt": "torch<2.5"}, 4),
        ({"pyproject.toml": 'a = ["torch>=2.1"]', "Dockerfile": "FROM pytorch/pytorch:2.3.0"}, 3),
        ({"pyproject.toml": 'a = ["torch>2,<2.7"]', "Dockerfile": "FROM a/pytorch:1.9.0"}, 6),
        ({"requirements.txt": "torch<2.7\ntorchvision==0.8.2\ntorch>=2"}, 6),
    ],
)
def test_files_add_up(folder, files, version):
    folder.write(files)
    assert versions_of(folder.root).torch == (2, version)


def test_the_report_says_which_version_was_used_and_why(project):
    project.write({"a.py": "", "requirements.txt": "-r b.txt", "b.txt": "torch<2.6,>=2.1"})
    reason = "the newest known that `torch>=2.1,<2.6` in b.txt allows"
    assert f"Assumed torch 2.5: {reason}." in project.run().stdout
    assert json.loads(project.run("--output-format=json").stdout)["torch_versions"] == [
        {"project": ".", "version": "2.5", "reason": reason}
    ]
    assert "Assumed" not in project.run("--torch-version=2.9").stdout
