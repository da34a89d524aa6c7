"""The result file of an IBM job. Only data is decoded: no class that the file names is built."""

from __future__ import annotations

import base64
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Array
from qverdict.errors import InputError
from qverdict.files import brief
from qverdict.inputs.binary import inflate, parse_array
from qverdict.inputs.outcomes import check_volume

_NO_COUNTS = "an Estimator's result has no counts. Pass the job's files without a circuit"
_FLIPS = "measurement_flips."


class Packed(NamedTuple):
    """A register's shots as a `BitArray` holds them: `(*sweep, shots, bytes)`."""

    array: Array
    num_bits: int


def is_job(source: object) -> bool:
    """Whether a value is a job or task of some SDK."""
    return callable(getattr(source, "result", None))


def result_of(source: Any) -> Any:
    """A job's result, and anything else as it is."""
    if not is_job(source):
        return source
    program = source.inputs if type(source).__name__ == "LocalRuntimeJob" else None
    noted = (getattr(program, "passthrough_data", None) or {}).get("post_processor", {})
    if program is None or not noted.get("twirling") or noted.get("meas_type") != "classified":
        return source.result()
    # In local mode a twirled Sampler's `result()` works only once, so that is left to the user.
    from qiskit.primitives import BitArray, DataBin, PrimitiveJob, PrimitiveResult, PubResult

    pubs = []
    for item, raw in zip(program.items, PrimitiveJob.result(source), strict=True):
        shots = {
            name: BitArray(*each) for name, each in executor_shots(raw, item.shape[1:]).items()
        }
        pubs.append(PubResult(DataBin(**shots, shape=item.shape[1:])))
    return PrimitiveResult(pubs, {"options": noted["options"]})


def content(value: Any) -> Any:
    """What a `{"__type__": ..., "__value__": ...}` entry wraps, with an array decoded."""
    if not isinstance(value, Mapping) or "__type__" not in value:
        return value
    inner = value["__value__"]
    if value["__type__"] == "ndarray" and isinstance(inner, str):
        return parse_array(inflate(inner))
    return inner


def is_ibm_result(document: Mapping[Any, Any]) -> bool:
    """Whether a document is a primitive's result or a backend's `Result.to_dict()`."""
    if document.get("__type__") in ("PrimitiveResult", "Result") or "quasi_dists" in document:
        return True
    if "schema_version" in document and isinstance(document.get("data"), list):
        return True
    results = document.get("results")
    return isinstance(results, list) and any(
        isinstance(r, dict) and "data" in r for r in results[:1]
    )


def pub_results(document: Mapping[str, Any]) -> list[Any]:
    """The result of each pub, still encoded."""
    body = content(document)
    if "schema_version" in body and "data" in body:
        if "qiskit_mitigation" in (noted := body.get("passthrough_data") or {}):
            raise InputError(_NO_COUNTS)
        twirled = bool(noted.get("post_processor", {}).get("twirling"))
        return [{"executor": item["results"], "twirled": twirled} for item in body["data"]]
    if "quasi_dists" in body:
        pairs = zip(body["quasi_dists"], body["metadata"], strict=True)
        return [{"data": {"probabilities": each, "shots": facts["shots"]}} for each, facts in pairs]
    return list(body["pub_results"] if "pub_results" in body else body["results"])


def pub_fields(pub: Any) -> dict[str, Any]:
    """A pub's data by name: `Packed` shots for each register, or plain values."""
    if "executor" in pub:
        arrays = with_tensors(pub["executor"])
        return executor_shots(arrays, next(iter(arrays.values())).shape[pub["twirled"] : -2])
    data = content(content(pub)["data"])
    fields = data["fields"] if "field_names" in data else data
    decoded = {name: _field(content(value)) for name, value in fields.items()}
    if not decoded:
        raise InputError("its result is empty, so the circuit has no measurements or did not run")
    return decoded


def only_outcomes(document: Mapping[str, Any]) -> dict[str, Any]:
    """The data of a result with one pub."""
    if len(pubs := pub_results(document)) != 1:
        raise InputError(
            f"it holds the results of {len(pubs)} circuits. Pass the job's files without a circuit"
        )
    if "evs" in (fields := pub_fields(pubs[0])):
        raise InputError(_NO_COUNTS)
    return fields


def with_tensors(tree: Any) -> Any:
    """An entry of an Executor job, with the tensors in it decoded."""
    if isinstance(tree, list):
        return [with_tensors(each) for each in tree]
    if not isinstance(tree, Mapping):
        return tree
    if tree.keys() != {"data", "shape", "dtype"}:
        return {key: with_tensors(value) for key, value in tree.items()}
    name, shape = tree["dtype"], [int(size) for size in tree["shape"]]
    if name != "bool" and name[:1] not in "fiuc":
        raise InputError(f"an array holds {brief(name)} values, where numbers are needed")
    bits = 1 if name == "bool" else int(name[1:])
    check_volume(math.prod(shape), 1)
    size = (math.prod(shape) * bits + 7) // 8
    # Version 2.0 compresses its tensors, and a tensor does not say which version it is of.
    data = base64.b64decode(tree["data"])
    try:
        data = inflate(tree["data"])
    except InputError:
        if len(data) != size:
            raise
    if len(data) != size:
        raise InputError(f"an array of shape {shape} has {len(data)} bytes, not {size}")
    if name != "bool":
        return np.frombuffer(data, f"<{name[0]}{bits // 8}").reshape(shape)
    flat = np.unpackbits(np.frombuffer(data, np.uint8), count=math.prod(shape), bitorder="little")
    return flat.view(bool).reshape(shape)


def executor_shots(result: Mapping[str, Any], sweep: tuple[int, ...]) -> dict[str, Any]:
    """Each register's shots over a sweep, untwirled, with all the randomizations together."""
    fields = {}
    for name, bits in result.items():
        if name.startswith(_FLIPS):
            continue
        if not isinstance(bits, np.ndarray) or bits.dtype != bool:
            fields[name] = bits
            continue
        if _FLIPS + name in result:
            bits = bits ^ result[_FLIPS + name]
        padded = (1,) * (bits.ndim - 2 - len(sweep)) + sweep
        swept = [axis for axis, size in enumerate(padded) if size != 1]
        if any(bits.shape[axis] != padded[axis] for axis in swept):
            raise InputError(f"its parameters have shape {sweep}, but its shots {bits.shape[:-2]}")
        packed = np.packbits(bits, axis=-1, bitorder="little")[..., ::-1]
        packed = np.moveaxis(packed, swept, range(len(swept)))
        fields[name] = Packed(packed.reshape(*sweep, -1, packed.shape[-1]), bits.shape[-1])
    return fields


def _field(value: Any) -> Any:
    if not isinstance(value, Mapping) or "num_bits" not in value:
        return value
    width = value["num_bits"]
    if type(width) is not int or width < 0:
        raise InputError("a register's num_bits is not a whole number")
    if "array" in value:
        array = content(value["array"])
        if array.dtype != np.uint8 or array.ndim < 2:
            raise InputError("a register's shots are not rows of bytes")
        return Packed(array, width)
    samples = np.array(value["samples"], dtype=object)
    check_volume(samples.size, width)
    size = (width + 7) // 8
    try:
        data = b"".join([int(each, 16).to_bytes(size, "big") for each in samples.ravel()])
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"a sample is not a hexadecimal number of {width} bits") from error
    return Packed(np.frombuffer(data, np.uint8).reshape(*samples.shape, size), width)
