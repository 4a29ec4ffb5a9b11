"""`my_net.py:Class`, with its weights. Only the file that the user named is run."""

import ast
import importlib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from edge.core.errors import UsageError
from edge.nets.foreign.state_dicts import find_weights

EXAMPLE = "my_net.py:Net, or with arguments 'my_net.py:Net(width=48)'"


class Maker(NamedTuple):
    file: Path
    name: str  # of a class, or of a function that returns a module
    args: list[Any]
    options: dict[str, Any]


def maker_in(text: str) -> Maker | None:
    """None where the text names no Python file."""
    if not (found := re.fullmatch(r"(.*?\.py)(?::(.*))?", text, re.DOTALL)):
        return None
    try:
        call: Any = ast.parse((found[2] or "").strip(), mode="eval").body
        call = call if isinstance(call, ast.Call) else ast.Call(call, [], [])
        options = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
        return Maker(Path(found[1]), call.func.id, list(map(ast.literal_eval, call.args)), options)
    except SyntaxError, ValueError, AttributeError:
        raise UsageError(f"'{text}' does not name a network. Write {EXAMPLE}.") from None


def build_module(maker: Maker, weights: Path | None) -> nn.Module:
    if not maker.file.is_file():
        raise UsageError(f"{maker.file} is not a file. Write {EXAMPLE}.")
    with _as_users_fault(f"{maker.file} cannot be imported"), _importing(maker.file) as code:
        make = getattr(code, maker.name, None)
        if make is None:
            known = (name for name, each in vars(code).items() if _is_network(each, code.__name__))
            raise UsageError(f"{maker.file} has no {maker.name}. It has: {', '.join(known)}.")
        if isinstance(make, type) and not weights:
            raise UsageError(f"{maker.name} would have random weights. Give them with --weights.")
        with _as_users_fault(f"{maker.name} cannot be built", f"Write {EXAMPLE}."):
            module = make(*maker.args, **maker.options)
    if not isinstance(module, nn.Module):
        raise UsageError(f"{maker.name} gives a {type(module).__name__}, not a torch.nn.Module.")
    if weights:
        load_weights(module, weights, maker.name)
    return module


def load_weights(module: nn.Module, path: Path, name: str) -> None:
    own = module.state_dict()
    needed = {key for key in own if not key.endswith("num_batches_tracked")}
    advice = f"It needs tensors such as {', '.join(list(own)[:3])}."
    found = find_weights(path, lambda each: each.keys() >= needed, f"for {name}", advice)
    # Left out, a deeper checkpoint would load into a shallower network without a word.
    extra = [key for key in found if key not in own and key.endswith("weight")]
    odd = [key for key in own if key in found and found[key].shape != own[key].shape]
    if odd or extra:
        problem = f"{name} has no {extra[0]}" if extra else f"{odd[0]} has another size in {name}"
        raise UsageError(
            f"{path} does not fit: {problem}. Give the arguments that it was trained with, "
            f"as in 'my_net.py:{name}(width=48)'."
        )
    module.load_state_dict(own | {key: found[key] for key in own if key in found})


def _is_network(value: object, module: str) -> bool:
    return isinstance(value, type) and issubclass(value, nn.Module) and value.__module__ == module


@contextmanager
def _importing(file: Path) -> Iterator[Any]:
    """As its own project would: inside its package, with its root and this folder on the path."""
    file = file.resolve()
    root = next(each for each in file.parents if not (each / "__init__.py").exists())
    name = ".".join(file.relative_to(root).with_suffix("").parts)
    top, path = name.partition(".")[0], sys.path[:]
    # The name may be that of a module which is already loaded, or was an earlier network's.
    hidden = {key: sys.modules.pop(key) for key in [*sys.modules] if key.partition(".")[0] == top}
    sys.path[:0] = [str(root), str(file.parent), str(Path.cwd())]
    importlib.invalidate_caches()
    try:
        yield importlib.import_module(name)
    finally:
        sys.path[:] = path
        sys.modules.update(hidden)


@contextmanager
def _as_users_fault(problem: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # their code can fail in any way
        raise UsageError(f"{problem}: {type(error).__name__}: {error}. {advice}".strip()) from None
