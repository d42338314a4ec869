"""Failing graphs on disk: each as a case that later runs try first, and as a script."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import UsageError, summary
from ..files import documents
from .graph import Graph, Step
from .model import GraphCase, build


def save(case: GraphCase, script: str, store: Path) -> Path:
    """Returns the script's path."""
    graph = case.graph._asdict() | {"steps": [step._asdict() for step in case.graph.steps]}
    content = json.dumps({"graph": graph, "shape": case.x.shape, "x": case.x.ravel().tolist()})
    case_file = documents.store(store / "rewrites", case.graph.dtype, content.encode())
    path = case_file.with_suffix(".py")
    # A script sees its own folder, but `pkg.mod` was found from the current one.
    documents.write_atomically(path, f"import sys\nsys.path.insert(0, '')\n{script}\n".encode())
    return path


def saved(store: Path) -> Iterator[GraphCase]:
    for path in sorted(store.glob("rewrites/*.json")):
        try:
            yield _parsed(path.read_bytes())
        except Exception as error:
            raise UsageError(f"cannot read {path} ({summary(error)}); delete it") from None


def _parsed(text: bytes) -> GraphCase:
    def frozen(fields: dict[str, object]) -> dict[str, object]:
        return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}

    content = json.loads(text, object_hook=frozen)
    steps = tuple(Step(**step) for step in content["graph"]["steps"])
    graph = Graph(**content["graph"] | {"steps": steps})
    build(graph)  # raises if the steps do not fit together
    x = np.array(content["x"], graph.dtype).reshape(content["shape"])
    if any(dim != n for dim, n in zip(graph.dims, x.shape, strict=True) if isinstance(dim, int)):
        raise ValueError("the input does not fit the graph")
    return GraphCase(graph, x)
