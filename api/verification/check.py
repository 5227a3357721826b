"""Runs both models and compares their outputs."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import onnx

from tfport.importer import OracleError
from tfport.ir import Array, InvalidModelError, UsageError
from tfport.job import Job
from tfport.options import Options
from tfport.record import read_record
from tfport.verification.diagnosis import diagnose
from tfport.verification.feeds import Feed, FeedSource, Inputs, feed_sources, size_pairs
from tfport.verification.int8_record import read_int8_record
from tfport.verification.layers import MAX_STEPS, compare_in_steps, first_wrong_operator, run_anew
from tfport.verification.reference import Reference
from tfport.verification.report import Comparison, Diagnosis, Verification, compare, compare_by_norm
from tfport.verification.runtime import OnnxRuntimeError, OnnxSource, Runtime, all_nodes, read_onnx, uses_contrib

TOLERANCE, HALF_TOLERANCE = 1e-4, 2e-2
_HALF_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)
_RANDOM_OPERATORS = ("RandomUniform", "RandomNormal", "Multinomial")


def verify(
    source: Any,
    onnx_model: str | os.PathLike[str] | bytes | onnx.ModelProto,
    *,
    feeds: FeedSource | Sequence[FeedSource] | None = None,
    tolerance: float | None = None,
    **options: Unpack[Options],
) -> Verification:
    """Compare a model in its own framework with its ONNX form in ONNX Runtime.

    `feeds` are arrays by ONNX input name, or .npz files of them; by default, seeded inputs at two sizes are used.
    A file that tfport wrote remembers its options. For any other, inputs and outputs are matched by name.
    """
    if isinstance(onnx_model, onnx.ModelProto):
        onnx_model = onnx_model.SerializeToString()
    model = onnx_model if isinstance(onnx_model, bytes) else Path(onnx_model)
    proto = read_onnx(model)
    given: Any = {name: value for name, value in options.items() if value}
    job = Job(source, (read_record(proto) or {}) | given | {"safe_mode": options.get("safe_mode", True)})
    if read_record(proto) is None and job.source.signature.outputs is None:
        job.options.setdefault("inputs", list(Inputs(proto).types))
        job.options.setdefault("outputs", [value.name for value in proto.graph.output])
    return verify_job(job, model, proto, feeds, tolerance)


def verify_job(
    job: Job,
    model: OnnxSource,
    proto: onnx.ModelProto | None = None,
    feeds: FeedSource | Sequence[FeedSource] | None = None,
    tolerance: float | None = None,
) -> Verification:
    proto = proto or read_onnx(model)
    if tolerance is not None and not tolerance >= 0:
        raise UsageError(f"the tolerance is {tolerance}; expected a number from 0 up")
    int8, allows_roundings = read_int8_record(proto), tolerance is None
    float_tolerance = _float_tolerance(job, proto) if tolerance is None or int8 else tolerance
    if tolerance is None:
        tolerance = int8.max_error if int8 else float_tolerance
    job.report("verifying")
    if job.options.get("expose_state") and not job.state:
        with warnings.catch_warnings(action="ignore"):
            job.graph("imported")
    state = {variable.input: variable.output for variable in job.state}
    inputs = Inputs(proto, list(state))
    given = [feed for source in feed_sources(feeds) for feed in inputs.given(source)]
    outputs = [value.name for value in proto.graph.output if value.name not in state.values()]
    reference = Reference(job, list(inputs.types), outputs, float_tolerance)
    contrib = uses_contrib(proto)
    runtime = Runtime(model, contrib=contrib)
    runs = [(feed, reference.expected(feed)) for feed in given] or _seeded_runs(reference, inputs)
    measure = partial(compare_by_norm if int8 else compare, tolerance=tolerance)
    if rounding := job.source.rounding():
        steps = {x: rounding.get(y) for x, y in reference.outputs.items()}
        measure = partial(_compare_rounded, steps, tolerance, not allows_roundings)
    comparisons = _compare_runs(reference, runtime, runs, state, measure)
    notes = _warnings(reference, inputs, runs)
    wrong = next((comparison for comparison in comparisons if not comparison.ok), None)
    diagnosis = None
    if wrong is not None and any(node.op_type.startswith(_RANDOM_OPERATORS) for node in all_nodes(proto.graph)):
        notes.append(f"the model draws random numbers, which differ between {reference.oracle.name} and ONNX Runtime")
    if wrong is not None and rounding and wrong.error < math.inf:
        job.report("comparing operator by operator")
        with warnings.catch_warnings(action="ignore"):
            doubtful = [runs[number][0] for number in dict.fromkeys(x.run for x in comparisons if not x.ok)]
            diagnosis, note = _judge_by_operators(reference, runtime, doubtful)
        notes += [note] if note else []
        if diagnosis is None and allows_roundings:
            comparisons = [x._replace(ok=x.error < math.inf) for x in comparisons]
    elif wrong is not None and read_record(proto) is not None and not state:
        job.report("looking for the cause")
        with warnings.catch_warnings(action="ignore"):  # the conversions repeat what the first one said
            diagnosis = diagnose(reference, model, runs[wrong.run][0], wrong.name, contrib)
    verification = Verification(tolerance, comparisons, notes, diagnosis)
    verification.oracle = reference.oracle.name
    if int8:
        verification.measure = "each output's L2 norm"
    return verification


def _compare_rounded(
    steps: Mapping[str, float | None], tolerance: float, is_strict: bool, name: str, run: int, got: Array, want: Array
) -> Comparison:
    found = compare_in_steps(name, run, got, want, steps[name], tolerance)
    return found._replace(ok=found.error <= tolerance) if is_strict and steps[name] is not None else found


def _judge_by_operators(reference: Reference, runtime: Runtime, feeds: Sequence[Feed]) -> tuple[Diagnosis | None, str]:
    """Why the file is wrong, or else a note on why it differs."""
    names, first = list(reference.outputs), {x.input: x.initial.array for x in reference.job.state}
    for feed in feeds:
        pairs = zip(runtime.run(names, feed | first), run_anew(reference.job, names, feed), strict=True)
        if not all(compare("", 0, got, fresh, reference.tolerance).ok for got, fresh in pairs):
            note = "converting again gives other results: the file is stale or damaged, or was made from another model"
            return Diagnosis("", "", [], [], False, False, note), ""
        diagnosis, unchecked = first_wrong_operator(reference, feed)
        if diagnosis is not None:
            return diagnosis, ""
    note = f"the outputs differ by roundings that add up; alone, each operator is within {MAX_STEPS} steps"
    return None, note + (f", apart from {unchecked} that cannot be run alone" if unchecked else "")


def _float_tolerance(job: Job, proto: onnx.ModelProto) -> float:
    types = [tensor.data_type for tensor in proto.graph.initializer]
    types += [value.type.tensor_type.elem_type for value in proto.graph.output]
    return HALF_TOLERANCE if job.options.get("fp16") or any(type in _HALF_TYPES for type in types) else TOLERANCE


def _seeded(reference: Reference, inputs: Inputs, shapes: Mapping[str, Sequence[int]], seed: int) -> Feed:
    return reference.job.plausible(inputs.seeded(shapes, seed))


def _seeded_runs(reference: Reference, inputs: Inputs) -> list[tuple[Feed, list[Array]]]:
    """Two runs at the first sizes that the oracle accepts."""
    tried, failure, seeded = [], None, partial(_seeded, reference, inputs)
    for sizes in size_pairs():
        shapes = [shape for shape in map(inputs.shapes, sizes) if shape is not None]
        if len(shapes) == 2 and shapes not in tried:
            tried.append(shapes)
            feeds = [seeded(shape, seed) for seed, shape in enumerate(shapes)]
            try:
                runs = [(feed, reference.expected(feed)) for feed in feeds]
            except OracleError as error:
                failure = failure or error
                reference.restart()
            else:
                if all(x.size for _, expected in runs for x in expected) or len(tried) > 12:
                    return runs
                reference.restart()
    if failure is None:
        return [(feed, reference.expected(feed)) for feed in (seeded(x, seed) for seed, x in enumerate(tried[0]))]
    raise InvalidModelError(f"no generated inputs suit the model, so pass real ones with --feed x.npz. {failure}")


def _compare_runs(
    reference: Reference,
    runtime: Runtime,
    runs: Sequence[tuple[Feed, list[Array]]],
    state: Mapping[str, str],
    measure: Callable[[str, int, Array, Array], Comparison],
) -> list[Comparison]:
    """State is carried from run to run, as it is in the oracle."""
    carried = {variable.input: variable.initial.array for variable in reference.job.state}
    comparisons = []
    for number, (feed, expected) in enumerate(runs):
        try:
            results = runtime.run([*reference.outputs, *state.values()], feed | carried)
        except OnnxRuntimeError as error:
            named = zip(reference.outputs, expected, strict=True)
            comparisons += [Comparison(name, number, want.shape, math.inf, False, str(error)) for name, want in named]
            continue
        carried = dict(zip(state, results[len(expected) :], strict=True))
        for name, got, want in zip(reference.outputs, results, expected, strict=False):
            comparisons.append(measure(name, number, got, want))
    return comparisons


def _warnings(reference: Reference, inputs: Inputs, runs: Sequence[tuple[Feed, list[Array]]]) -> list[str]:
    """Other inputs of the same sizes should move the outputs by far more than the tolerance."""
    feed, expected = runs[-1]
    notes = [
        f"{reference.oracle.name}'s {name!r} holds NaN, so the check proves little; pass real inputs with --feed"
        for name, want in zip(reference.outputs, expected, strict=True)
        if want.dtype.kind == "f" and np.isnan(want).any()
    ]
    try:
        others = reference.expected(_seeded(reference, inputs, {name: x.shape for name, x in feed.items()}, seed=99))
    except OracleError:  # the model takes only real inputs, so it does depend on them
        return notes
    for name, other, want in zip(reference.outputs, others, expected, strict=True):
        if feed and compare(name, 0, other, want, min(10 * reference.tolerance, 0.05)).ok:
            notes.append(
                f"{name!r} hardly depends on the inputs, so the check proves little; try real ones with --feed"
            )
    return notes
