"""What the catalog says of switches and seeds, shown on a CPU."""

import random
import re

import numpy as np
import pytest
from real_libraries import CATALOG, keras, resolve, run_fresh, tf

from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Variable

VARIABLES = {entry.name: entry for entry in CATALOG.all(Variable)}
IMPORT = "import os, tensorflow as tf\nfrom tensorflow.python.framework import config\n"
REPORT = "print(config.is_op_determinism_enabled())\n"
DRAWS = {
    "python": random.random,
    "numpy": np.random.rand,
    "tensorflow": lambda: float(tf.random.normal([])),
    "keras": lambda: float(keras.initializers.GlorotUniform()((1, 1))[0, 0]),
}


@pytest.mark.parametrize("value", ["TRUE", "0", "yes"])
def test_values_of_the_tensorflow_variable(value):
    entry = VARIABLES["TF_DETERMINISTIC_OPS"]
    result = run_fresh(IMPORT + REPORT, TF_DETERMINISTIC_OPS=value)
    assert (result.returncode == 0) is bool(re.fullmatch(entry.accepts, value))
    assert ("True" in result.stdout) is bool(re.fullmatch(entry.on, value))


@pytest.mark.parametrize(
    ("work", "is_in_time"), [("tf.Variable(1.0) + 1", True), ("tf.random.normal([1])", False)]
)
def test_the_tensorflow_variable_is_read_at_the_first_query(work, is_in_time):
    code = f"{IMPORT}{work}\nos.environ['TF_DETERMINISTIC_OPS'] = '1'\n{REPORT}"
    code += f"tf.config.experimental.enable_op_determinism()\n{REPORT}"
    assert run_fresh(code).stdout.split() == [str(is_in_time), "True"]


def test_the_cudnn_variable_does_not_turn_op_determinism_on():
    assert run_fresh(IMPORT + REPORT, TF_CUDNN_DETERMINISTIC="1").stdout.split() == ["False"]


@pytest.mark.parametrize("value", ["1", "yes"])
@pytest.mark.parametrize("flag", VARIABLES["XLA_FLAGS"].flags, ids=lambda flag: flag.name)
def test_values_of_an_xla_flag(flag, value):
    result = run_fresh("import jax; jax.devices()", XLA_FLAGS=f"--{flag.name}={value}")
    assert (result.returncode == 0) is bool(re.fullmatch(flag.accepts, value))


@pytest.mark.parametrize("name", VARIABLES["XLA_FLAGS"].removed)
def test_a_removed_xla_flag_stops_the_program(name):
    result = run_fresh("import jax; jax.devices()", XLA_FLAGS=f"--{name}")
    assert result.returncode != 0
    assert name in result.stderr


@pytest.mark.parametrize(("work", "devices"), [("", "2"), ("jax.random.key(0)", "1")])
def test_xla_flags_are_read_when_the_backend_starts(work, devices):
    late = "os.environ['XLA_FLAGS'] = '--xla_force_host_platform_device_count=2'"
    result = run_fresh(f"import os, jax\n{work}\n{late}\nprint(len(jax.devices('cpu')))")
    assert result.stdout.split() == [devices]


@pytest.mark.parametrize("generator", DRAWS)
@pytest.mark.parametrize("name", ["tensorflow.random.set_seed", "keras.utils.set_random_seed"])
def test_seeder_covers_what_the_catalog_says(name, generator):
    def draw_after(earlier_seed):
        keras.utils.set_random_seed(earlier_seed)
        resolve(name)(7)
        return DRAWS[generator]()

    covered = {one for entry in CATALOG.find(Seeder, name) for one in entry.generators}
    assert (draw_after(1) == draw_after(2)) is (generator in covered)
