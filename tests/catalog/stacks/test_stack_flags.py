"""Flax NNX, whose modules keep a mode, and Keras, whose models hand one on."""

from stack_programs import needs, table

NNX = """
    import jax.numpy as jnp
    from flax import nnx

    class Net(nnx.Module):
        def __init__(self, rngs):
            self.linear = nnx.Linear(4, 32, rngs=rngs)
            self.layer = {}

        def __call__(self, x):
            return self.layer(self.linear(x))

    def predict(model, x):
        return model(x)

    model = Net(nnx.Rngs(0))
    x = jnp.arange(8.0).reshape(2, 4)
    {}
    result = predict(model, x)
    print(result)
"""
DROPOUT = "nnx.Dropout(0.5, rngs=rngs)"
NORM = "nnx.BatchNorm(32, rngs=rngs)"


@needs("flax")
@table(
    {
        "dropout": ((DROPOUT, ""), True),
        "dropout, switched": ((DROPOUT, "model.eval()"), False),
        "dropout, switched back": ((DROPOUT, "model.eval(); model.train()"), True),
        "dropout, by attribute": ((DROPOUT, "model.set_attributes(deterministic=True)"), False),
        "built off": (("nnx.Dropout(0.5, deterministic=True)", ""), False),
        "statistics": ((NORM, ""), True),
        "statistics, switched": ((NORM, "model.eval()"), False),
    }
)
def test_mode_of_an_nnx_module(code, expected, program):
    text = program(NNX.format(*code))
    made = text.run()
    made["model"].eval()
    assert bool((made["result"] != made["model"](made["x"])).any()) is expected
    assert text.codes("DET2") == ({"DET201"} if expected else set())


STACK = "model = keras.Sequential([layers.Dense(32), layers.Dropout({})])"
ADDED = "model = keras.Sequential()\nmodel.add(keras.Sequential([layers.Dropout(0.5)]))"
GRAPH = "inputs = keras.Input((32,))\nmodel = keras.Model(inputs, layers.Dropout(0.5)(inputs, {}))"
SUBCLASS = """
class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.drop = layers.Dropout(0.5)

    def call(self, x):
        return self.drop(x)

model = Net()
"""


@needs("keras", "jax")
@table(
    {
        "stack": ((STACK.format(0.5), "training=True"), True),
        "stack, flag off": ((STACK.format(0.5), "training=False"), False),
        "stack, no flag": ((STACK.format(0.5), ""), False),
        "stack, no rate": ((STACK.format(0.0), "training=True"), False),
        "added to": ((ADDED, "training=True"), True),
        "graph": ((GRAPH.format(""), "training=True"), True),
        "graph, layer told off": ((GRAPH.format("training=False"), "training=True"), False),
        "subclass": ((SUBCLASS, "training=True"), True),
        "subclass, no flag": ((SUBCLASS, ""), False),
    }
)
def test_a_keras_model_hands_its_flag_on(code, expected, program):
    use = f"""
        def evaluate(x):
            return model(x, {code[1]})

        first = evaluate(keras.ops.ones((2, 32)))
        second = evaluate(keras.ops.ones((2, 32)))
    """
    text = program("import keras\nfrom keras import layers", code[0], use)
    made = text.run()
    assert bool((made["first"] != made["second"]).any()) is expected
    assert text.codes("DET3") == ({"DET301"} if expected else set())
