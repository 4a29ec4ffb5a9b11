"""Video files, through PyAV. This module does not import it, so that photos start without it."""

import re
from pathlib import Path

from edge.media.formats import format_of

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm"})
UNREAD_SUFFIXES = frozenset({".avi", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".mxf", ".wmv"})
# By FFmpeg's name for its demuxer. Naming one keeps a playlist from being followed.
_SIGNATURES = {"mov": rb"....(ftyp|moov|mdat|wide|free)", "matroska": rb"\x1a\x45\xdf\xa3"}


def is_clip(path: Path) -> bool:
    """By its name, whether or not it can be read, unless it holds a photo."""
    try:
        return path.suffix.lower() in SUFFIXES | UNREAD_SUFFIXES and not format_of(path)
    except OSError:
        return True


def demuxer_for(start: bytes) -> str | None:
    return next((name for name, each in _SIGNATURES.items() if re.match(each, start, re.S)), None)
