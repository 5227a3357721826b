"""Build the cases that are missing: `python -m models FOLDER WORDS GROUP...`, as run.py does."""

import shutil
import sys
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from harness import cases
from keras import applications

from models.attention import bert, vit
from models.convolutional import application, audio_mel, conv3d, deeplab, small_convnet, ssd, unet
from models.preprocessing import tabular, text_vectorization
from models.recipe import Recipe, as_keras_file, as_tflite, graphdef
from models.scale import (
    causal_masks,
    chain,
    nested_loops,
    shift_register,
    tensor_arrays,
    three_gigabytes,
    unrolled_lstm,
)
from models.sequences import bilstm_masked, causal_conv1d, greedy_decoder, recurrent

Maker = Callable[[np.random.Generator], Recipe]

RECIPES: dict[str, Maker] = {
    "mobilenet_v2": partial(application, applications.MobileNetV2, 224),
    "mobilenet_v2_frozen": partial(application, applications.MobileNetV2, 224, save=graphdef),
    "mobilenet_v2_keras2": partial(application, tf_keras.applications.MobileNetV2, 96, library=tf_keras),
    "resnet50": partial(application, applications.ResNet50, 224),
    "resnet50_frozen": partial(application, applications.ResNet50, 224, save=graphdef),
    "efficientnet_v2_b0": partial(application, applications.EfficientNetV2B0, 96, gain=255),
    "mobilenet_v3_small": partial(application, applications.MobileNetV3Small, 96, gain=255),
    "densenet121": partial(application, applications.DenseNet121, 64),
    "inception_v3": partial(application, applications.InceptionV3, 139),
    "convnext_tiny": partial(application, applications.ConvNeXtTiny, 64, gain=255),
    "keras_file": partial(small_convnet, keras),
    "h5_file": partial(small_convnet, tf_keras),
    "unet": unet,
    "deeplab": deeplab,
    "ssd": ssd,
    "conv3d": conv3d,
    "audio_mel": audio_mel,
    "causal_conv1d": causal_conv1d,
    "lstm": partial(recurrent, keras, "LSTM"),
    "gru": partial(recurrent, keras, "GRU"),
    "lstm_keras2": partial(recurrent, tf_keras, "LSTM"),
    "bilstm_masked": bilstm_masked,
    "greedy_decoder": greedy_decoder,
    "bert": bert,
    "vit": vit,
    "tabular": tabular,
    "text_vectorization": text_vectorization,
}
_APPLICATIONS = ("mobilenet_v2", "resnet50", "efficientnet_v2_b0", "densenet121", "inception_v3")
KERAS_FILES = {f"{name}_file": partial(as_keras_file, RECIPES[name]) for name in _APPLICATIONS}
TFLITE_FILES = {f"{name}_lite": partial(as_tflite, RECIPES[name]) for name in (*_APPLICATIONS, "mobilenet_v3_small")}
TFLITE_FILES["mobilenet_v2_int8"] = partial(as_tflite, RECIPES["mobilenet_v2"], int8=True)


def follow_recipe(make: Maker, folder: Path) -> None:
    """The case's name seeds everything. Expected values come from the saved artifact."""
    seed = zlib.crc32(folder.name.encode()) % 2**31
    for library in (keras, tf_keras):
        library.backend.clear_session()
        library.utils.set_random_seed(seed)
    recipe = make(np.random.default_rng(seed))
    args, run = recipe.save(recipe.model, folder)
    runs = [(feed, run(**{name: tf.constant(value) for name, value in feed.items()})) for feed in recipe.feeds]
    cases.write(folder, args, runs, recipe.tolerance)


GROUPS: dict[str, dict[str, Callable[[Path], None]]] = {
    "zoo": {name: partial(follow_recipe, make) for name, make in RECIPES.items()},
    "keras": {name: partial(follow_recipe, make) for name, make in KERAS_FILES.items()},
    "tflite": {name: partial(follow_recipe, make) for name, make in TFLITE_FILES.items()},
    "scale": {
        "chain_10k": partial(chain, nodes=10_000),
        "chain_100k": partial(chain, nodes=100_000),
        **{f"causal_masks_{n}": partial(causal_masks, layers=n) for n in (2, 20)},
        **{f"nested_loops_{n}": partial(nested_loops, depth=n) for n in (2, 20)},
        **{f"tensor_arrays_{n}": partial(tensor_arrays, count=n) for n in (200, 2000)},
        **{f"shift_register_{n}": partial(shift_register, length=n) for n in (200, 2000)},
        **{f"unrolled_lstm_{n}": partial(unrolled_lstm, steps=n) for n in (100, 1000)},
        "three_gigabytes": three_gigabytes,
    },
}


def main(root: str, words: str, *groups: str) -> None:
    warnings.filterwarnings("ignore", "The structure of `inputs`")  # one tensor for a list of one input
    for group in groups:
        for name, build in GROUPS[group].items():
            folder = Path(root, group, name)
            if cases.is_selected(name, words) and not (folder / "case.json").exists():
                print(f"building {name}", flush=True)
                if folder.exists():
                    shutil.rmtree(folder)  # what an interrupted build left
                folder.mkdir(parents=True)
                build(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
