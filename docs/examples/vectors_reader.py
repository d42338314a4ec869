"""Answers the cases of an exported folder with NumPy. It imports nothing from `oracle`, and reads
and writes safetensors by hand, so it can be ported line by line.

    python -m oracle export vectors --op sum --dtype float32
    python vectors_reader.py vectors
    python -m oracle verify vectors
"""

import json
import struct
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401 (teaches NumPy the name "bfloat16")
import numpy as np

CODES = {"bool": "BOOL", "bfloat16": "BF16"}
CODES |= {f"float{bits}": f"F{bits}" for bits in (16, 32, 64)}
CODES |= {f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)}
CODES |= {f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)}


def read_tensors(folder: Path, case: dict) -> dict[str, np.ndarray]:
    """Each tensor of the input file as flat memory, by name."""
    content = (folder / case["input"]).read_bytes()
    (header_size,) = struct.unpack_from("<Q", content)
    header, data = json.loads(content[8 : 8 + header_size]), content[8 + header_size :]
    views = {"x": case, **case.get("operands", {})}
    return {
        name: np.frombuffer(data[slice(*header[name]["data_offsets"])], view["dtype"]).copy()
        for name, view in views.items()
    }


def array_in(memory: np.ndarray, view: dict) -> np.ndarray:
    # In a contiguous export, this is just memory.reshape(view["shape"]).
    strides = [stride * memory.itemsize for stride in view["strides"]]
    offset = view["offset"] * memory.itemsize
    return np.ndarray(view["shape"], memory.dtype, memory, offset, strides)


def write_output(path: Path, y: np.ndarray) -> None:
    tensor = {"dtype": CODES[y.dtype.name], "shape": y.shape, "data_offsets": [0, y.nbytes]}
    header = json.dumps({"y": tensor}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + y.tobytes())


def reduce(case: dict, x: np.ndarray, **arguments) -> np.ndarray:
    """The kernel under test. Only a version 2 manifest has `arguments`."""
    if case["op"] == "SEGMENT_SUM":
        y = np.zeros(case["output_shape"], "float64" if "float" in case["dtype"] else "int64")
        np.add.at(y, arguments["segment_ids"], x.astype(y.dtype))
        return y.astype(case["output_dtype"])
    functions = {
        "ADD": np.sum,
        "SQUARE_ADD": lambda x, **where: np.sum(x * x, **where),
        "MUL": np.prod,
        "MIN": np.min,
        "MAX": np.max,
        "AND": np.all,
        "OR": np.any,
        "MEAN": lambda x, **where: np.sum(x, **where) / np.sum(np.ones_like(x), **where),
    }
    if case["op"] not in functions:
        raise NotImplementedError("this op is not implemented")
    result = case["output_dtype"]
    if result != "bool":
        x = x.astype("float64" if "float" in result else result)
    y = functions[case["op"]](x, axis=tuple(case["axes"]), keepdims=case["keepdims"], **arguments)
    return np.asarray(y).astype(result)


@np.errstate(all="ignore")
def answer(folder: Path, kernel=reduce) -> None:
    manifest = json.loads((folder / "manifest.json").read_bytes())
    if manifest["format"] != "reduction-oracle vectors" or manifest["version"] > 2:
        raise SystemExit("this program reads versions 1 and 2")
    # First, so that a crash cannot leave an earlier run's answers to be judged.
    (folder / "outputs").mkdir(exist_ok=True)
    for case in manifest["cases"]:
        (folder / case["output"]).unlink(missing_ok=True)
        (folder / case["error"]).unlink(missing_ok=True)
    for case in manifest["cases"]:
        tensors = read_tensors(folder, case)
        operands = {
            name: array_in(tensors[name], view) for name, view in case.get("operands", {}).items()
        }
        try:
            y = kernel(case, array_in(tensors["x"], case), **operands, **case.get("params", {}))
        except NotImplementedError as error:  # this word tells a refusal from an error
            (folder / case["error"]).write_text(f"unsupported: {error}")
        except ValueError as error:
            (folder / case["error"]).write_text(str(error))
        else:
            write_output(folder / case["output"], tensors.get("out", y))  # `out` goes back whole


if __name__ == "__main__":
    answer(Path(sys.argv[1]))
