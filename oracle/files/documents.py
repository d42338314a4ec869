"""Reading and writing the JSON files that users keep. They are data, and nothing in them is run."""

import hashlib
import json
import math
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import UsageError, summary

Schema = TypeVar("Schema")


class OtherDocumentError(UsageError):
    """The file is sound JSON, but of some other kind."""


@contextmanager
def loading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn any flaw in a file into a `UsageError` that names it."""
    try:
        yield
    except UsageError as error:
        raise type(error)(f"cannot load {path}: {str(error)[:600]}") from None
    except OSError as error:
        raise UsageError(f"cannot load {path}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"cannot load {path}: it is damaged ({str(error)[:400]})") from None
    except (ValueError, TypeError, OverflowError, RecursionError, zlib.error) as error:
        raise UsageError(f"cannot load {path}: it is damaged ({summary(error)})") from None


def read(path: Path, schema: type[Schema], kind: str, newest: int, max_bytes: int) -> Schema:
    """A file of the format "reduction-oracle `kind`", in any version up to `newest`."""
    if path.stat().st_size > max_bytes:
        raise UsageError(f"it is larger than the limit of {max_bytes:,} bytes")
    record = json.loads(path.read_bytes())  # which, unlike msgspec, reads what Windows writes
    if not isinstance(record, dict) or record.get("format") != f"reduction-oracle {kind}":
        raise OtherDocumentError(f"it is not a {kind} file of reduction-oracle")
    version = msgspec.convert(record.get("version"), int)
    if not 1 <= version <= newest:
        raise UsageError(
            f"it has format version {version}, and this release reads up to {newest}; "
            "upgrade reduction-oracle"
        )
    return msgspec.convert(record, schema)


def as_json(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value, enc_hook=str))


def param_to_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are written as text."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def param_from_json(value: Any) -> Any:
    return float(value) if value in ("inf", "-inf", "nan") else value


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def store(folder: Path, prefix: str, content: bytes) -> Path:
    """Save under a name made from the content, so that one failure is one file."""
    path = folder / f"{prefix}-{hashlib.sha256(content).hexdigest()[:8]}.json"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    return path


def file_name(text: str) -> str:
    """A user's name for an op, as part of a file's name."""
    return "".join(c if c.isascii() and c.isalnum() else "_" for c in text.lower())[:60]
