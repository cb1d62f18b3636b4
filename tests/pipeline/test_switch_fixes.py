import json

import pytest

HEAD = "import os\nimport tensorflow as tf\nimport torch\nfrom torch.backends import cudnn\n"
FLAGS = 'os.environ["XLA_FLAGS"] = "--xla_dump_to=x --xla_gpu_{}_ops"'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("cudnn.determinstic = True  # why", "cudnn.deterministic = True  # why"),
        ("torch.backends.cudnn.benchmarks = False", "torch.backends.cudnn.benchmark = False"),
        ("torch.use_deterministic_algorithm(True)", "torch.use_deterministic_algorithms(True)"),
        ("tf.config.enable_op_determinism()", "tf.config.experimental.enable_op_determinism()"),
        ("os.environ['TF_CUDNN_DETERMINISM'] = '1'", "os.environ['TF_CUDNN_DETERMINISTIC'] = '1'"),
        (FLAGS.format("determinstic"), FLAGS.format("deterministic")),
    ],
)
def test_a_switch_is_corrected(project, before, after):
    project.write({"main.py": f"{HEAD}{before}\nprint()\n"})
    assert project.run("--fix", "--select", "DET402").exit_code == 0
    assert project.read("main.py").decode() == f"{HEAD}{after}\nprint()\n"


@pytest.mark.parametrize(
    "line",
    [
        "torch.manual_seed",
        "tf.config.experimental.enable_op_determinism",
        "torch.set_deterministic = True",
        "torch.backends.mps.deterministic = True",
        "os.environ['PYTHON_HASH_SEED'] = '0'",
    ],
)
def test_no_fix_is_offered_where_a_new_name_would_not_cure_it_or_could_raise(project, line):
    project.write({"main.py": f"{HEAD}{line}\nprint()\n"})
    assert [found["fixable"] for found in project.findings("--select", "DET402")] == [False]


def test_a_notebooks_env_line_is_reported_and_left_alone(project):
    sources = ["import tensorflow as tf", "%env TF_CUDNN_DETERMINISM=1"]
    cells = [{"cell_type": "code", "source": source, "metadata": {}} for source in sources]
    project.write({"run.ipynb": json.dumps({"cells": cells, "nbformat": 4, "metadata": {}})})
    (found,) = project.findings()
    assert (found["code"], found["cell"], found["fixable"]) == ("DET402", 2, False)
