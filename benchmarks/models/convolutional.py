"""Convolutional networks for images, video and sound."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.random import Generator

from models.recipe import Recipe, as_if_trained, image_recipe, keras_file, normal


def application(network: Callable[..., Any], size: int, rng: Generator, library: Any = keras, **options: Any) -> Recipe:
    """A keras.applications classifier. Those that rescale pixels themselves need a `gain` of 255."""
    model = network(
        weights=None,
        input_tensor=library.Input((size, size, 3), name="image"),
        input_shape=(size, size, 3),
        classifier_activation=None,
    )
    return image_recipe(model, rng, **options)


def conv_bn(x: Any, filters: int, kernel: int = 3, activation: str | None = "relu", **options: Any) -> Any:
    x = layers.BatchNormalization()(layers.Conv2D(filters, kernel, padding="same", use_bias=False, **options)(x))
    return layers.Activation(activation)(x)


def small_convnet(library: Any, rng: Generator) -> Recipe:
    nn, image = library.layers, library.Input((32, 32, 3), name="image")
    x = nn.MaxPooling2D()(nn.ReLU()(nn.BatchNormalization()(nn.Conv2D(16, 3)(image))))
    x = nn.Add()([x, nn.Conv2D(16, 1)(nn.DepthwiseConv2D(3, padding="same", activation="relu")(x))])
    x = nn.Dropout(0.2)(nn.Dense(32, "relu")(nn.Flatten()(nn.AveragePooling2D(3)(x))))
    return image_recipe(library.Model(image, nn.Dense(10, name="logits")(x)), rng, save=keras_file)


def unet(rng: Generator) -> Recipe:
    image = keras.Input((None, None, 3), name="image")
    x, skips = image, []
    for filters in (16, 32, 64):
        skips.append(conv_bn(conv_bn(x, filters), filters))
        x = layers.MaxPooling2D()(skips[-1])
    x = conv_bn(x, 128)
    for up in (layers.Conv2DTranspose(64, 3, 2, "same"), layers.UpSampling2D(), layers.Conv2DTranspose(16, 2, 2)):
        skip = skips.pop()
        x = conv_bn(layers.Concatenate()([up(x), skip]), skip.shape[-1])
    return image_recipe(keras.Model(image, layers.Conv2D(3, 1)(x)), rng, (48, 64), (40, 24))


def deeplab(rng: Generator) -> Recipe:
    image = keras.Input((None, None, 3), name="image")
    resize_like = layers.Lambda(
        lambda pair: tf.image.resize(pair[0], tf.shape(pair[1])[1:3]),
        output_shape=lambda shapes: (None, None, None, shapes[0][-1]),
    )
    low = conv_bn(image, 24, strides=2)
    x = conv_bn(conv_bn(low, 48, strides=2), 48, dilation_rate=2)
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same", dilation_rate=4)(x)))
    pooled = resize_like([conv_bn(layers.GlobalAveragePooling2D(keepdims=True)(x), 32, 1), x])
    x = conv_bn(layers.Concatenate()([pooled, *(conv_bn(x, 32, dilation_rate=rate) for rate in (1, 3, 6))]), 48, 1)
    x = layers.Conv2D(5, 1)(conv_bn(layers.Concatenate()([resize_like([x, low]), low]), 32))
    return image_recipe(keras.Model(image, layers.UpSampling2D(interpolation="bilinear")(x)), rng, (65, 65), (48, 70))


class Detections(layers.Layer):
    """Decodes (dy, dx, log h, log w, class logits...) against anchors and suppresses overlaps."""

    def call(self, raw: tf.Tensor) -> dict[str, tf.Tensor]:
        anchors = np.float32(
            [
                ((y + 0.5) / n, (x + 0.5) / n, 2 * r / n, 2 / r / n)
                for n in (12, 6)
                for y in range(n)
                for x in range(n)
                for r in (0.7, 1, 1.4)
            ]
        )
        centre = raw[..., :2] * 0.1 * anchors[:, 2:] + anchors[:, :2]
        half = tf.exp(raw[..., 2:4] * 0.2) * anchors[:, 2:] / 2
        boxes = tf.concat([centre - half, centre + half], -1)[:, :, None]
        found = tf.image.combined_non_max_suppression(boxes, tf.sigmoid(raw[..., 4:] - 2), 8, 25, 0.45, 0.5)
        return dict(zip(("boxes", "scores", "classes", "count"), found, strict=True))


def ssd(rng: Generator) -> Recipe:
    x = image = keras.Input((96, 96, 3), name="image")
    maps = [x := conv_bn(x, filters, strides=2) for filters in (16, 32, 64, 96)]
    raw = layers.Concatenate(1)([layers.Reshape((-1, 8))(layers.Conv2D(24, 3, padding="same")(m)) for m in maps[2:]])
    return image_recipe(keras.Model(image, Detections()(raw)), rng)


def conv3d(rng: Generator) -> Recipe:
    x = video = keras.Input((None, 24, 24, 3), name="video")
    for filters, pool in ((8, layers.MaxPooling3D((1, 2, 2))), (16, layers.AveragePooling3D(2, padding="same"))):
        x = pool(layers.ReLU()(layers.BatchNormalization()(layers.Conv3D(filters, 3, padding="same")(x))))
    x = layers.GlobalAveragePooling3D()(layers.Conv3D(32, 3, 2, "same", activation="relu")(x))
    model = as_if_trained(keras.Model(video, layers.Dense(10)(x)), rng, normal(rng, 4, 8, 24, 24, 3))
    return Recipe(model, [{"video": normal(rng, batch, frames, 24, 24, 3)} for batch, frames in ((1, 8), (2, 5))])


def audio_mel(rng: Generator) -> Recipe:
    def log_mel(wave: tf.Tensor) -> tf.Tensor:
        spectrum = tf.abs(tf.signal.stft(wave, frame_length=400, frame_step=160, fft_length=512))
        return tf.math.log(spectrum @ tf.signal.linear_to_mel_weight_matrix(40, 257, 16000, 80, 7600) + 1e-3)[..., None]

    wave = keras.Input((None,), name="wave")
    mel = layers.Lambda(log_mel, output_shape=(None, 40, 1))(wave)
    x = layers.GlobalAveragePooling2D()(conv_bn(conv_bn(mel, 16, strides=2), 32, strides=2))
    model = as_if_trained(keras.Model(wave, {"mel": mel, "logits": layers.Dense(12)(x)}), rng, normal(rng, 4, 4000))
    return Recipe(model, [{"wave": normal(rng, *size)} for size in ((1, 8000), (2, 4321))])
