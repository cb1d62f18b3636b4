import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.configs.launchers import launches_in

NAMES = st.sampled_from(["FIRST", "SECOND"])
VALUES = st.sampled_from(["0", ":4096:8", '"a b"', "'c'", "${UNSET:-7}"])
ASSIGNMENTS = st.builds("{}={}".format, NAMES, VALUES)
COMMANDS = st.one_of(
    ASSIGNMENTS,
    ASSIGNMENTS.map("export {}".format),
    ASSIGNMENTS.map("{} python main.py --seed 1".format),
    ASSIGNMENTS.map("# export {}".format),
    NAMES.map("export {}".format),
    NAMES.map("unset {}".format),
    st.sampled_from(["set -a", "set +a", "python \\\n  main.py"]),
)


def launches(text, path="run.sh", others=None):
    def find(launcher, written):
        return (written, others[written]) if written in (others or {}) else None

    return [
        (script, {name: one.text for name, one in variables.items()})
        for script, variables in launches_in(path, text, find)
    ]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.lists(COMMANDS, max_size=7))
def test_programs_get_what_bash_gives_them(commands):
    script = "\n".join([*commands, "python main.py"])
    stand_in = "python() { env | grep -E '^(FIRST|SECOND)='; echo ---; }\n"
    printed = subprocess.check_output(["bash", "-c", stand_in + script], text=True)
    blocks = (block.splitlines() for block in printed.split("---\n")[:-1])
    expected = [("main.py", dict(line.split("=") for line in block)) for block in blocks]
    assert launches(script) == expected


@pytest.mark.parametrize(
    "text",
    [
        "#SBATCH --export=ALL,FIRST=1\nsrun python main.py",
        "env FIRST=1 torchrun --nproc-per-node 2 main.py",
        "FIRST=1 python -m torch.distributed.run main.py",
        "FIRST=1 python -m main",
        "docker run -e FIRST=1 image python main.py",
        "export FIRST=1 && sbatch --wrap='python main.py'",
        "for seed in 1 2; do FIRST=1 python main.py; done",
        "source settings.sh\npython main.py",
    ],
)
def test_ways_to_launch(text):
    assert launches(text, others={"settings.sh": "export FIRST=1"}) == [("main.py", {"FIRST": "1"})]


def test_an_image_serves_every_program():
    text = "FROM python\nENV FIRST=1 \\\n    SECOND=2\nENV THIRD 3\nARG FOURTH=4\n"
    assert launches(text, "Dockerfile") == [("", {"FIRST": "1", "SECOND": "2", "THIRD": "3"})]


def test_files_that_include_each_other_end():
    text = "export FIRST=$FIRST$FIRST.\nsource run.sh\n"
    ((script, variables),) = launches(text, others={"run.sh": text})
    assert (script, len(variables["FIRST"])) == ("", 1_000)
