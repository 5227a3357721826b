"""Inputs, dense layers, embeddings, masks, and what does nothing at inference."""

from __future__ import annotations

from typing import Any

from tfport.importer.keras.layers.activations import activate
from tfport.importer.keras.model import Layer
from tfport.importer.keras.table import DTYPES, Call, layer
from tfport.importer.refusals import NeedsFrameworkError
from tfport.importer.tensorflow.single_ops import tf_op
from tfport.ir import DType, InvalidModelError, Shape, TensorType, Value, fn

_ADAPTERS = "lora_rank lora_alpha quantization_config"  # a .keras file holds the kernel with LoRA's part added


def input_type(input: Layer) -> TensorType:
    config = input.config
    if config.get("sparse") or config.get("ragged") or config.get("type_spec") or config.get("optional"):
        raise NeedsFrameworkError(f"the input {input.name!r} is sparse, ragged or optional")
    dtype, shape = config.get("dtype") or "float32", config.get("batch_shape", config.get("batch_input_shape"))
    if isinstance(dtype, dict):  # a first layer's policy
        dtype = "float32" if dtype["config"]["name"].startswith("mixed") else dtype["config"]["name"]
    if shape is not None and not all(size is None or (type(size) is int and size >= 0) for size in shape):
        raise InvalidModelError(f"the input {input.name!r} has the shape {shape!r}")
    return TensorType(DTYPES[dtype], Shape(shape))


@layer("InputLayer", "batch_shape sparse ragged optional type_spec")
def unfed_input(call: Call, *nothing: Any) -> Value:
    raise InvalidModelError("nothing feeds this input")


def _check_unquantized(call: Call) -> None:
    if call.config.get("quantization_config"):
        raise NeedsFrameworkError("it is quantized")


def plus_bias(call: Call, x: Value, axis: int = -1) -> Value:
    bias = call.optional_weight("bias", x.dtype)
    return x if bias is None else x + fn.unsqueeze(bias, range(1, x.rank - fn.normal_axis(x, axis)))


@layer("Dense", f"units activation use_bias {_ADAPTERS}", "kernel bias", keeps_mask=True)
def dense(call: Call, x: Value) -> Value:
    _check_unquantized(call)
    call.expect_size("kernel", 1, call.config["units"])
    x = call.floats(x)
    y = fn.matmul(x if x.rank > 1 else fn.unsqueeze(x, 0), call.weight("kernel", x.dtype))
    return activate(call, plus_bias(call, y if x.rank > 1 else fn.squeeze(y, 0)))


@layer(
    "EinsumDense",
    f"equation output_shape activation bias_axes {_ADAPTERS} gptq_unpacked_column_size",
    lambda config: "kernel bias" if config.get("bias_axes") else "kernel",
)
def einsum_dense(call: Call, x: Value) -> Value:
    """The bias is stored in a shape that broadcasts."""
    _check_unquantized(call)
    x = call.floats(x)
    y = tf_op("Einsum", x, call.weight("kernel", x.dtype), equation=call.config["equation"], N=2)
    bias = call.optional_weight("bias", x.dtype)
    return activate(call, y if bias is None else y + bias)


_EMBEDDING = f"input_dim output_dim mask_zero input_length sparse {_ADAPTERS}"


@layer("Embedding", _EMBEDDING, "embeddings")
def embedding(call: Call, ids: Value) -> Value:
    _check_unquantized(call)
    call.choice("sparse", False)
    call.expect_size("embeddings", 1, call.config["output_dim"])
    rows = fn.gather(call.weight("embeddings"), ids if ids.dtype in (DType.I32, DType.I64) else fn.cast(ids, DType.I32))
    if call.config.get("mask_zero"):
        call.masks[rows] = fn.not_equal(ids, 0)
    return rows


@layer(
    "ReversibleEmbedding",
    f"{_EMBEDDING} tie_weights reverse_dtype logit_soft_cap",
    lambda config: "embeddings" if config.get("tie_weights", True) else "embeddings reverse_embeddings",
)
def reversible_embedding(call: Call, x: Value, reverse: bool = False) -> Value:
    if not reverse:
        return embedding(call, x)
    x = fn.cast(x, DTYPES[call.config.get("reverse_dtype") or call.dtype.numpy.name])
    kernel = call.optional_weight("reverse_embeddings", x.dtype)
    logits = fn.matmul(x, fn.transpose(call.weight("embeddings", x.dtype), (1, 0)) if kernel is None else kernel)
    cap = call.config.get("logit_soft_cap")
    return logits if cap is None else fn.tanh(logits / cap) * cap


@layer("Masking", "mask_value")
def masking(call: Call, x: Value) -> Value:
    mask = fn.reduce("max", fn.not_equal(x, call.config.get("mask_value", 0)), -1)
    y = fn.where(fn.unsqueeze(mask, -1), x, 0)
    call.masks[y] = mask
    return y


@layer(
    "ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise SpatialDropout#D", None, keeps_mask=True
)
@layer("Identity", keeps_mask=True)
def identity(call: Call, x: Any) -> Any:
    return x


@layer("SpectralNormalization", "layer power_iterations", "vector_u")
def spectral_normalization(call: Call, x: Value) -> Any:
    """The kernel is stored as training has normalized it."""
    return call.run.apply(call.layer.child("layer"), x)


@layer("Pipeline", "layers")
def pipeline(call: Call, x: Any) -> Any:
    for step in call.layer.sublayers():
        x = call.run.apply(step, x)
    return x


# The layers that keras.applications defines for itself.


@layer("LayerScale", "init_values projection_dim", "gamma")
def layer_scale(call: Call, x: Value) -> Value:
    return x * call.weight("gamma", x.dtype)


@layer("StochasticDepth", "drop_path_rate")
def stochastic_depth(call: Call, x: Value) -> Value:
    return x


@layer("CustomScaleLayer", "scale")
def scaled_residual(call: Call, inputs: list[Value]) -> Value:
    return inputs[0] + inputs[1] * float(call.config["scale"])
