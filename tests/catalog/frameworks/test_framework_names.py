"""Every TensorFlow, Keras, JAX and Flax name in the catalog, against the real library."""

import inspect

import pytest
from real_libraries import CATALOG, is_theirs, keras, resolve, tf, tf_keras

from detlint.catalog.schema import Dropout, DropoutLayer, Op
from detlint.catalog.schema_switches import Misnomer, Namespace

MISNOMERS = {c: e for e in CATALOG.all(Misnomer) for c in e.calls if is_theirs(c)}
NAMES = {call for entry in CATALOG.entries for call in entry.calls if is_theirs(call)}
NAMES |= {
    f"{call}.{other}"
    for entry in CATALOG.all(Namespace)
    for call in entry.calls
    for other in entry.others
    if is_theirs(call) and len(entry.calls) == 1
}
# The catalog keeps these for code that was written for older releases.
REMOVED = {"jax.lib.xla_bridge.get_backend"}
DESCRIBED = [*CATALOG.all(Op), *CATALOG.all(Dropout), *CATALOG.all(DropoutLayer)]
WITH_SIGNATURES = {call for entry in DESCRIBED for call in entry.calls if is_theirs(call)}


@pytest.mark.parametrize("spelling", sorted(NAMES - MISNOMERS.keys() - REMOVED))
def test_name_exists(spelling):
    fixed = spelling.partition("*")[0].partition("^")[0]
    assert resolve(spelling if fixed == spelling else fixed.rpartition(".")[0]) is not None


@pytest.mark.parametrize("spelling", sorted(MISNOMERS))
def test_misnomer_does_not_exist(spelling):
    assert resolve(spelling) is None


@pytest.mark.parametrize("spelling", sorted(WITH_SIGNATURES))
def test_signature_is_the_librarys(spelling):
    ours, target = CATALOG.signature(spelling), resolve(spelling)
    real = inspect.signature(target.__init__ if inspect.isclass(target) else target).parameters
    real = {name: parameter for name, parameter in real.items() if name != "self"}
    if ".raw_ops." in spelling:
        assert ours.names <= real.keys()
        return
    # The array and its index come before the parameters of `x.at[i].add`.
    positional = ours.positional[2:] if ".at." in spelling else ours.positional
    for name, theirs in zip(positional, real, strict=False):
        assert ours.keywords.get(theirs) == name
    for name, default in ours.defaults.items():
        if name in real and real[name].default is not None and name != "dtype":
            assert real[name].default == default, name
        assert name in real or any(p.kind is p.VAR_KEYWORD for p in real.values()), name


@pytest.mark.parametrize(
    ("spelling", "target"),
    [
        ("tensorflow.keras.layers.Dropout", lambda: tf.keras.layers.Dropout),
        ("tensorflow.compat.v2.nn.dropout", lambda: tf.compat.v2.nn.dropout),
        ("keras.models.Model", lambda: keras.models.Model),
        ("keras.models.Sequential", lambda: keras.models.Sequential),
        ("keras.layers.Layer", lambda: keras.layers.Layer),
        ("keras.layers.Convolution2D", lambda: keras.layers.Convolution2D),
    ],
)
def test_alias_names_the_same_object(spelling, target):
    assert resolve(CATALOG.canonical(spelling)) is target()


def test_keras_2_has_the_dropout_layers():
    names = {call for entry in CATALOG.all(DropoutLayer) for call in entry.calls}
    layers = [name.rpartition(".")[2] for name in names if name.startswith("keras.")]
    assert layers
    assert [name for name in layers if not hasattr(tf_keras.layers, name)] == []
