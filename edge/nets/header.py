"""What a checkpoint says of itself. Free of torch, so that a command can ask at once."""

import json
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

KEY = "edge"


def stored_header(path: Path) -> str | None:
    """As JSON. None unless the file is whole safetensors from this project."""
    with suppress(SafetensorError), safe_open(path, "numpy") as file:
        return (file.metadata() or {}).get(KEY)
    return None


def stated_task(path: Path) -> str:
    """Empty if the file names none. Loading it is what names a fault."""
    with suppress(OSError, LookupError, TypeError, ValueError):
        return str(json.loads(stored_header(path) or "")["task"] or "")
    return ""
