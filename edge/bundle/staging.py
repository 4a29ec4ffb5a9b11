"""A bundle's folder appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from edge.bundle.manifest import FILE_NAME
from edge.errors import UsageError


def check_destination(bundle: Path) -> None:
    if bundle.exists() and any(bundle.iterdir()) and not (bundle / FILE_NAME).exists():
        raise UsageError(
            f"{bundle} holds files but is not a bundle. Move it, or use another --out."
        )
    bundle.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def staged(bundle: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `bundle` only if the block finishes."""
    lock, new, old = (bundle.with_name(f".{bundle.name}.{end}") for end in ("lock", "new", "old"))

    def settle() -> None:
        if old.exists() and not bundle.exists():  # stopped between the two renames
            old.rename(bundle)
        for leftover in (new, old):
            if leftover.exists():
                shutil.rmtree(leftover)

    with FileLock(lock):
        settle()
        try:
            new.mkdir()
            yield new
            if bundle.exists():
                _copy_users_files(bundle, new)
                bundle.rename(old)
            new.rename(bundle)
        finally:
            settle()


def _copy_users_files(bundle: Path, new: Path) -> None:
    built = [path.name for path in new.iterdir()]
    shutil.copytree(
        bundle,
        new,
        symlinks=True,
        ignore=lambda folder, _: built if Path(folder) == bundle else [],
        dirs_exist_ok=True,
    )
