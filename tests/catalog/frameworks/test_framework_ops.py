"""What a CPU can show of the op rows: that a call reaches the kernel that its row is about.

Whether that kernel varies or raises on a GPU is beyond these tests.
"""

import pytest
from real_libraries import CATALOG, jax, keras, tf, tf_keras
from tensorflow.python.framework import config

jnp = jax.numpy
IDS, INDICES = [0, 0], [[0], [0]]
ROWS = [row for row in CATALOG.ops if row.switch in ("tf.mode", "xla.mode")]


def flat(x):
    return tf.reshape(x, [-1])[:2]


def built(layer):
    layer.build((1, 2, 2, 1))
    return layer


def ctc_loss(x):
    labels = tf.sparse.from_dense([[1]])
    return tf.nn.ctc_loss(labels, tf.reshape(x, [2, 1, 2]), None, [2], blank_index=0)


# For each row: its kernel, and a function of a 1x2x2x1 image that reaches it.
TENSORFLOW = {
    "tf.conv.backward": ("Conv2DBackpropInput", built(keras.layers.Conv2D(1, 1))),
    "tf.segment": ("UnsortedSegmentSum", lambda x: tf.math.unsorted_segment_mean(flat(x), IDS, 1)),
    "tf.scatter_nd": ("ScatterNd", lambda x: tf.scatter_nd(INDICES, flat(x), [2])),
    "tf.scatter_nd.add": (
        "TensorScatterAdd",
        lambda x: tf.tensor_scatter_nd_add(flat(x), INDICES, flat(x)),
    ),
    "tf.scatter_nd.update": (
        "TensorScatterUpdate",
        lambda x: tf.tensor_scatter_nd_update(flat(x), INDICES, flat(x)),
    ),
    "tf.gather.backward": ("UnsortedSegmentSum", lambda x: tf.gather(x, IDS)),
    "tf.resize.bilinear": ("ResizeBilinearGrad", lambda x: tf.image.resize(x, (4, 4))),
    "tf.resize_bilinear": (
        "ResizeBilinearGrad",
        lambda x: tf.compat.v1.image.resize_bilinear(x, (4, 4)),
    ),
    "tf.upsampling.bilinear": (
        "ResizeBilinearGrad",
        keras.layers.UpSampling2D(interpolation="bilinear"),
    ),
    "tf.ctc_loss": ("CTCLoss", ctc_loss),
    "tf.sparse_dense_matmul": (
        "SparseTensorDenseMatMul",
        lambda x: tf.sparse.sparse_dense_matmul(tf.sparse.eye(2), x[0, :, :, 0]),
    ),
    "tf.bincount.weighted": (
        "Bincount",
        lambda x: tf.math.bincount(IDS, tf.stop_gradient(flat(x))),
    ),
    "tf.bincount": ("Bincount", lambda x: tf.math.bincount(IDS)),
    "tf.resize.nearest": (
        "ResizeNearestNeighborGrad",
        lambda x: tf.image.resize(x, (4, 4), "nearest"),
    ),
    "tf.resize_nearest_neighbor": (
        "ResizeNearestNeighborGrad",
        lambda x: tf.compat.v1.image.resize_nearest_neighbor(x, (4, 4)),
    ),
    "tf.upsampling.nearest": ("ResizeNearestNeighborGrad", tf_keras.layers.UpSampling2D()),
    "tf.crop_and_resize": (
        "CropAndResizeGradImage",
        lambda x: tf.image.crop_and_resize(x, [[0.0, 0.0, 1.0, 1.0]], [0], (4, 4)),
    ),
    "tf.adjust_contrast": (
        "AdjustContrast",
        lambda x: tf.image.adjust_contrast(tf.stop_gradient(x), 2.0),
    ),
    "tf.fused_batch_norm.frozen": (
        "FusedBatchNormGrad",
        lambda x: tf.compat.v1.nn.fused_batch_norm(x, *[[1.0]] * 4, is_training=False)[0],
    ),
    "tf.svd.one_column": ("Svd", lambda x: tf.linalg.svd(x, compute_uv=False)),
    "tf.dilation2d": (
        "Dilation2DBackpropInput",
        lambda x: tf.nn.dilation2d(x, tf.ones([1, 1, 1]), [1] * 4, "SAME", "NHWC", [1] * 4),
    ),
    "tf.max_pool_with_argmax": (
        "MaxPoolGradWithArgmax",
        lambda x: tf.nn.max_pool_with_argmax(x, 2, 1, "SAME")[0],
    ),
    "tf.raw_cross_entropy": (
        "SoftmaxCrossEntropyWithLogits",
        lambda x: tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=x[0, 0], labels=x[0, 0])[0],
    ),
}
SCATTER = jax.lax.ScatterDimensionNumbers((), (0,), (0,))
JAX = {
    "xla.conv.backward": (
        "conv_general_dilated",
        jax.grad(lambda x, ids: jax.lax.conv(x[None, None], x[None, None], (1,), "SAME").sum()),
    ),
    "xla.segment": ("scatter-add", lambda x, ids: jax.ops.segment_sum(x, ids, 2)),
    "xla.at.add": ("scatter-add", lambda x, ids: x.at[ids].add(x)),
    "xla.at.set": ("scatter", lambda x, ids: x.at[ids].set(x)),
    "xla.scatter.add": (
        "scatter-add",
        lambda x, ids: jax.lax.scatter_add(x, ids[:, None], x, SCATTER),
    ),
    "xla.scatter": ("scatter", lambda x, ids: jax.lax.scatter(x, ids[:, None], x, SCATTER)),
    "xla.bincount.weighted": ("scatter-add", lambda x, ids: jnp.bincount(ids, x, length=2)),
}


def with_gradient(function):
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.cast(function(x), tf.float32)
        return y, tf.convert_to_tensor(tape.gradient(y, x, unconnected_gradients="zero"))

    return step


def kernels(function):
    traced = tf.function(function, autograph=False).get_concrete_function(tf.ones([1, 2, 2, 1]))
    graph = traced.graph.as_graph_def()
    inner = [node for called in graph.library.function for node in called.node_def]
    return " ".join(node.op for node in (*graph.node, *inner))


def test_every_row_has_a_probe():
    assert {row.id.removesuffix(".alert") for row in ROWS} == {*TENSORFLOW, *JAX}


@pytest.mark.parametrize("row", [row for row in ROWS if row.id in TENSORFLOW], ids=lambda r: r.id)
def test_tensorflow_row_reaches_its_kernel_and_passes_on_a_cpu(row):
    kernel, function = TENSORFLOW[row.id]
    assert kernel in kernels(with_gradient(function))
    if row.phase == "forward":
        assert kernel in kernels(function)
    assert row.device == "cuda"
    config.enable_op_determinism()
    try:
        with tf.device("/CPU:0"):
            with_gradient(function)(tf.ones([1, 2, 2, 1]))
    finally:
        config.disable_op_determinism()


def test_keras_3_upsamples_without_the_kernel_that_raises():
    assert "Resize" not in kernels(with_gradient(keras.layers.UpSampling2D()))


@pytest.mark.parametrize("row", JAX)
def test_jax_row_reaches_its_primitive(row):
    primitive, function = JAX[row]
    program = str(jax.make_jaxpr(function)(jnp.ones(2), jnp.array(IDS)))
    assert f" {primitive}[" in program
    assert "unique_indices=True" not in program


@pytest.mark.parametrize("index", [0, slice(0, 1)], ids=["position", "slice"])
def test_jax_knows_that_a_position_or_slice_cannot_repeat(index):
    program = str(jax.make_jaxpr(lambda x: x.at[index].add(2.0))(jnp.ones(2)))
    assert "unique_indices=False" not in program
