"""Turns Python values into the JSON text that travels."""

import json
import os
from collections.abc import Mapping
from errno import ELOOP
from pathlib import Path
from typing import Any

from admitd.client.errors import InvalidArguments

Arguments = Mapping[str, Any] | str | bytes | None
"""A JSON object, or its text as the model wrote it. None is `{}`."""


def object_text(value: Arguments, what: str = "arguments") -> str:
    """Return text as it is, for the sidecar to judge, and write a mapping as JSON."""
    if value is None:
        return "{}"
    if isinstance(value, Mapping):
        return json_text(value, what)
    if not isinstance(value, str | bytes):
        raise InvalidArguments(f"the {what} must be a mapping or JSON text")
    try:
        return (value if isinstance(value, bytes) else value.encode()).decode()
    except UnicodeError:
        raise InvalidArguments(f"the text of the {what} is not well-formed Unicode") from None


def json_text(value: Any, what: str) -> str:
    """Write plain JSON and nothing else. Integers keep all their digits."""
    try:
        text = json.dumps(_plain(value), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        text.encode()
    except UnicodeError:
        cause = "a string holds a lone surrogate"
    except RecursionError:
        cause = "the value is circular or too deep"
    except (TypeError, ValueError) as error:
        cause = str(error)
    else:
        return text
    raise InvalidArguments(f"cannot write the {what} as JSON: {cause}")


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not isinstance(value, Mapping):
        raise TypeError(f"JSON has no {type(value).__name__}")
    if not all(isinstance(key, str) for key in value):
        raise TypeError("a key is not a string")
    return {key: _plain(item) for key, item in value.items()}


def real_path(path: str | os.PathLike[str], cwd: str | os.PathLike[str] = "") -> str:
    """Make a path absolute and resolve its symlinks, even if its tail does not exist yet.

    The sidecar cannot see symlinks, so apply this in a before-hook. Raises OSError for a loop.
    """
    joined = Path(cwd, path)
    resolved = os.path.realpath(joined)
    # At a loop, realpath gives up and leaves the rest of the path unresolved.
    if any(part.is_symlink() for part in (Path(resolved), *Path(resolved).parents)):
        raise OSError(ELOOP, os.strerror(ELOOP), str(joined))
    return resolved
