"""What the catalog says of the generators that Keras and TensorFlow draw from."""

import random

import numpy as np
import pytest
from real_libraries import keras, tf, tf_keras

both_versions = pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])


def first_weight(library):
    layer = library.layers.Dense(1)
    layer.build((None, 1))
    return float(layer.get_weights()[0][0, 0])


def repeats(seed, draw):
    """Whether `seed` decides the draw, whatever the other generators hold."""
    results = []
    for other in (1, 2):
        keras.utils.set_random_seed(other)
        seed(7)
        results.append(draw())
    return results[0] == results[1]


@both_versions
def test_initial_weights_follow_pythons_generator(library):
    assert repeats(random.seed, lambda: first_weight(library))


@both_versions
def test_initial_weights_do_not_follow_tensorflows_seed(library):
    assert not repeats(tf.random.set_seed, lambda: first_weight(library))


def test_an_image_generator_augments_its_validation_subset_from_numpy():
    generator = tf_keras.preprocessing.image.ImageDataGenerator(
        horizontal_flip=True, validation_split=0.5
    )
    images = np.arange(128 * 4, dtype="float32").reshape(128, 2, 2, 1)

    def batch():
        return next(generator.flow(images, subset="validation", shuffle=False)).tobytes()

    assert repeats(np.random.seed, batch)
    assert not repeats(random.seed, batch)
