"""What the catalog says of dropout, shown on a CPU: do two calls on one input differ?"""

import numpy as np
import pytest
from real_libraries import CATALOG, jax, keras, resolve, tf

from detlint.catalog.schema import Dropout, DropoutLayer

linen = pytest.importorskip("flax.linen")
nnx = pytest.importorskip("flax.nnx")

X = np.random.default_rng(0).normal(size=(8, 16, 16)).astype("float32")


def varies(call):
    first = np.asarray(call())
    return any(not np.array_equal(first, call()) for _ in range(3))


def layers_of(prefix):
    rows = [(c, e) for e in CATALOG.all(DropoutLayer) for c in e.calls if c.startswith(prefix)]
    return pytest.mark.parametrize(
        ("name", "entry"), rows, ids=[f"{call}-{entry.rate}" for call, entry in rows]
    )


@layers_of("keras.")
def test_keras_layer_drops_only_with_the_flag_and_a_rate(name, entry):
    sizes = (2, 4) if "Attention" in name else (4,) if "dropout" in entry.rate else ()
    x = X.reshape(X.shape + (1,) * {"2D": 1, "3D": 2}.get(name[-2:], 0))
    x = np.repeat(x, 8, axis=-1) if x.ndim > 3 else x
    inputs = (x, x) if "Attention" in name else (x,)
    on, off = (resolve(name)(*sizes, **{entry.rate or "stddev": rate}) for rate in (0.5, 0.0))
    assert varies(lambda: on(*inputs, **{entry.mode: entry.active}))
    assert not varies(lambda: on(*inputs))
    assert not varies(lambda: off(*inputs, **{entry.mode: entry.active}))


def model_that(body, default):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.drop = keras.layers.Dropout(0.5)

        def call(self, x, training=default):
            return body(self.drop, x, training)

    return Net()


@pytest.mark.parametrize(
    ("body", "default", "when_called", "when_predicting"),
    [
        (lambda drop, x, training: drop(x), None, False, False),
        (lambda drop, x, training: drop(x, training=training), None, False, False),
        (lambda drop, x, training: drop(x, training=training), True, True, False),
        (lambda drop, x, training: drop(x, training=True), None, True, True),
        (lambda drop, x, training: tf.nn.dropout(x, 0.5), None, True, True),
    ],
    ids=["left out", "passed on", "true by default", "forced", "function"],
)
def test_what_predict_turns_off(body, default, when_called, when_predicting):
    model = model_that(body, default)
    assert varies(lambda: model(X, training=True))
    assert varies(lambda: model(X)) is when_called
    assert varies(lambda: model.predict(X, verbose=0)) is when_predicting


@pytest.mark.parametrize("options", [{}, {"training": True}], ids=["left out", "forced"])
def test_a_functional_model_keeps_the_flag(options):
    inputs = keras.Input(X.shape[1:])
    model = keras.Model(inputs, keras.layers.Dropout(0.5)(inputs, **options))
    assert varies(lambda: model.predict(X, verbose=0)) is bool(options)
    assert varies(lambda: model(X, training=True))


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        pytest.param(call, entry, id=call)
        for entry in CATALOG.all(Dropout)
        for call in entry.calls
        if call.startswith(("tensorflow.", "keras."))
    ],
)
def test_function_drops_at_its_rate(name, entry):
    function, mode = resolve(name), {entry.mode: entry.active} if entry.mode else {}
    assert varies(lambda: function(tf.constant(X), **{entry.rate: 0.5}, **mode))
    assert not varies(lambda: function(tf.constant(X), **{entry.rate: 0.0}, **mode))
    assert varies(lambda: function(tf.constant(X), **{entry.rate: 0.5})) is not bool(entry.mode)


@layers_of("flax.linen.")
@pytest.mark.parametrize("is_kept", [False, True], ids=["in the call", "in the constructor"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_linen_layer_takes_its_mode_in_either_place(name, entry, is_kept):
    def depends_on_key(mode):
        flag = {entry.mode: mode}
        kept, passed = (flag, {}) if is_kept else ({}, flag)
        layer = resolve(name)(*(2,) * ("Attention" in name), **{entry.rate: 0.5}, **kept)
        keys = ({"params": jax.random.key(0), "dropout": jax.random.key(n)} for n in range(4))
        return varies(lambda: layer.init_with_output(next(keys), X, **passed)[0])

    assert entry.keeps_mode
    assert depends_on_key(entry.active)
    assert not depends_on_key(not entry.active)


@layers_of("flax.nnx.")
def test_nnx_call_overrides_eval(name, entry):
    options = {"num_heads": 2, "in_features": 16, "decode": False} if "Attention" in name else {}
    options |= {entry.rate: 0.5, entry.mode: entry.active}
    layer = resolve(name)(**options, rngs=nnx.Rngs(0))
    assert varies(lambda: layer(X))
    layer.eval()
    assert not varies(lambda: layer(X))
    assert varies(lambda: layer(X, **{entry.mode: entry.active}))


@pytest.mark.parametrize(
    "name", [c for e in CATALOG.all(Dropout) for c in e.calls if c.startswith("flax.")]
)
def test_flax_attention_function_is_on_by_default(name):
    def depends_on_key(**options):
        keys = map(jax.random.key, range(4))
        inputs = (X,) * (2 if name.endswith("weights") else 3)
        return varies(lambda: resolve(name)(*inputs, dropout_rng=next(keys), **options))

    assert depends_on_key(dropout_rate=0.5)
    assert not depends_on_key(dropout_rate=0.5, deterministic=True)
    assert not depends_on_key()
