"""The base of everything that users write or store, and how its mistakes are worded."""

import difflib
import json
import math
import re
import tomllib
from pathlib import Path
from typing import Any, Self, dataclass_transform, get_args

import msgspec
from msgspec import Struct, StructMeta, ValidationError, structs

from edge.core.errors import UsageError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


class _ByKeyword(StructMeta):
    """msgspec passes every other option on to subclasses."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return super().__new__(cls, *arguments, kw_only=True, **options)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings(Struct, metaclass=_ByKeyword, frozen=True, forbid_unknown_fields=True):
    """Its constructor trusts the types and limits. Values from outside go through `parse`."""

    def __post_init__(self) -> None:
        for key, value in self.fields().items():
            if not _is_finite(value):
                raise ValueError(f"{key} must be finite")

    def fields(self) -> dict[str, Any]:
        return structs.asdict(self)

    def as_values(self, *keys: str) -> dict[str, Any]:
        """As JSON would hold it: these keys, or else all."""
        values = json.loads(self.as_json())
        return {key: each for key, each in values.items() if not keys or key in keys}

    def as_json(self, *, indent: int = -1, nulls: bool = True) -> str:
        values = self if nulls else _without_nulls(self.as_values())
        encoded = msgspec.json.encode(values, enc_hook=lambda scalar: scalar.item())
        return msgspec.json.format(encoded, indent=indent).decode()

    @classmethod
    def parse(cls, values: object) -> Self:
        return msgspec.convert(values, cls, strict=False)

    @classmethod
    def checked(cls, values: object, source: object) -> Self:
        try:
            return cls.parse(values)
        except ValidationError as error:
            raise UsageError(f"{source}: {_problem(error, cls, values)}") from None

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        return cls.checked(read_toml(path), path)

    @classmethod
    def from_json(cls, path: Path, newest: int, remedy: str) -> Self:
        return cls.from_stored(path.read_bytes(), path, newest, remedy)

    @classmethod
    def from_stored(cls, text: str | bytes, path: Path, newest: int, remedy: str) -> Self:
        """For JSON that this program stored, with its `format`."""
        try:
            values = json.loads(text)
            newer = values["format"] > newest
        except ValueError, KeyError, TypeError:
            raise UsageError(f"{path} is damaged. {remedy}") from None
        if newer:
            raise UsageError(f"{path} is from a newer release. Upgrade to open it.")
        return cls.checked(values, path)


def _is_finite(value: object) -> bool:
    """JSON has no NaN, so one would be stored as a null that cannot be read back."""
    if isinstance(value, dict | tuple | list):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def _without_nulls(values: Any) -> Any:
    if isinstance(values, dict):
        return {key: _without_nulls(each) for key, each in values.items() if each is not None}
    return list(map(_without_nulls, values)) if isinstance(values, list) else values


def _problem(error: ValidationError, kind: type[Settings], value: Any) -> str:
    """In the file's own terms, with what it may hold in that place."""
    message, _, path = str(error).partition(" - at `$")
    place, allowed = re.findall(r"\w+", path), list[Any]([kind])
    for key in place:
        if isinstance(value, dict):
            value = value.get(key, {})
        elif key.isdigit():
            value = value[int(key)]
        if not key.isdigit():
            allowed = [
                leaf for name, each in _keys(allowed) if name == key for leaf in _leaves(each)
            ]
    name, quoted = ".".join(place), message.partition("`")[2].removesuffix("`")
    if message.startswith("Object contains unknown field"):
        known = list(dict(_keys([each for each in allowed if _is_named_by(value, each)])))
        near = difflib.get_close_matches(quoted.lower(), known, 1)
        advice = f"did you mean '{near[0]}'?" if near else f"known: {', '.join(known)}"
        return f"unknown key '{'.'.join([*place, quoted])}' ({advice})"
    if message.startswith("Object missing required field"):
        return f"'{'.'.join([*place, quoted])}' is missing"
    if message.startswith("Invalid enum value"):
        options = dict.fromkeys(each for each in allowed if isinstance(each, str))
        message = f"Expected one of {', '.join(options)}"
    message = message.replace("`", "")
    if isinstance(value, dict):
        return f"{name}: {message}" if name else message
    return f"{name or 'the file'} = {value!r}: {message}"


def _is_named_by(values: dict[str, Any], kind: Any) -> bool:
    """Of the architectures, only one is."""
    config = getattr(kind, "__struct_config__", None)
    return not config or not config.tag or values.get(config.tag_field) == config.tag


def _keys(kinds: list[Any]) -> list[tuple[str, Any]]:
    sections: list[Any] = [each for each in kinds if isinstance(each, _ByKeyword)]
    tags = [(tag, str) for each in sections if (tag := each.__struct_config__.tag_field)]
    return tags + [(field.name, field.type) for each in sections for field in structs.fields(each)]


def _leaves(annotation: Any) -> list[Any]:
    """The classes and the literal values in it."""
    return [leaf for each in get_args(annotation) for leaf in _leaves(each)] or [annotation]
