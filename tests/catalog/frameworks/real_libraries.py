"""The real TensorFlow, Keras, JAX and Flax. Importing this skips a test module without them."""

import functools
import importlib
import os
import subprocess
import sys
import types

import pytest

from detlint.catalog import load_catalog

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
tf_keras = pytest.importorskip("tf_keras")
jax = pytest.importorskip("jax")
flax = pytest.importorskip("flax")

CATALOG = load_catalog()
LIBRARIES = ("tensorflow", "keras", "jax", "flax")
# `tf.compat.v1.layers` forwards to Keras 2, and only where that is the default.
_OLD_LAYERS = importlib.import_module("tf_keras.src.legacy_tf_layers.core")
# Where a name may live that the catalog's aliases give a shorter spelling.
HOMES = {
    "tensorflow": [tf, tf.compat.v1, types.SimpleNamespace(layers=_OLD_LAYERS)],
    "keras": [keras, tf.keras, tf_keras],
    "jax": [jax],
    "flax": [flax],
}


def is_theirs(spelling):
    return spelling.partition(".")[0] in LIBRARIES


def _member(owner, name):
    if owner is jax.Array and name == "at":
        return jax.numpy.zeros(1).at[0]
    # These stand for the data set that they return.
    if owner in (tf.data.Dataset.range, tf.data.Dataset.from_tensor_slices):
        owner = tf.data.Dataset
    try:
        return getattr(owner, name)
    except AttributeError:
        if not isinstance(owner, types.ModuleType):
            raise
        return importlib.import_module(f"{owner.__name__}.{name}")


def resolve(spelling):
    """What a catalog name stands for, or None."""
    library, *names = spelling.split(".")
    if spelling.startswith("tensorflow.python."):
        module, _, name = spelling.rpartition(".")
        return getattr(importlib.import_module(module), name, None)
    for home in HOMES[library]:
        try:
            return functools.reduce(_member, names, home)
        except (AttributeError, ImportError):
            continue
    return None


def run_fresh(code, **variables):
    """Runs code in a new interpreter, for state that a process reads only once."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "XLA_"))}
    return subprocess.run(
        [sys.executable, "-c", code],
        env=inherited | variables,
        capture_output=True,
        text=True,
        check=False,
    )
