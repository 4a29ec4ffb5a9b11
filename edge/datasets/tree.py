"""The files under a data folder, listed once."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from edge.datasets.names import Split, is_only_a_role, split_of
from edge.media.photos import SUFFIXES

# The splits that each purpose reads, best first. None is a folder whose name gives no split.
PREFERRED: dict[Split, tuple[Split | None, ...]] = {
    "train": ("train", None, "val", "test"),
    "test": ("test", "val", None, "train"),
}


@dataclass(frozen=True, eq=False)
class Tree:
    path: Path
    loose: list[Path]  # the pictures directly in it
    others: list[Path]  # the other files directly in it
    folders: list[Tree]

    @classmethod
    def of(cls, path: Path, above: frozenset[Path] = frozenset()) -> Tree:
        """Follows links, except those back to a folder above. Hidden files are not data."""
        tree, real = cls(path, [], [], []), path.resolve()
        if real in above or (above and not os.access(path, os.R_OK | os.X_OK)):
            return tree
        for found in sorted(os.scandir(path), key=lambda each: each.name):
            inside = path / found.name
            if found.name.startswith("."):
                continue
            if found.is_dir():
                tree.folders.append(cls.of(inside, above | {real}))
            elif inside.suffix.lower() in SUFFIXES and found.is_file():
                tree.loose.append(inside)
            else:
                tree.others.append(inside)
        return tree

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def pictures(self) -> list[Path]:
        return [path for tree in self.walk() for path in tree.loose]

    def walk(self) -> Iterator[Tree]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def only(self, split: Split) -> Tree:
        """Without the other splits, at any depth, and without folders that hold no pictures."""
        folders = [each for each in self.folders if each.pictures]
        splits = [split_of(each.name) for each in folders]
        # One `train_station` among many scenes is no split.
        if any(splits) and splits.count(None) <= len(splits) / 2:
            best = min(splits, key=PREFERRED[split].index)
            folders = [
                each
                for each, own in zip(folders, splits, strict=True)
                if own == best or is_only_a_role(each.name)
            ]
        return replace(self, folders=[each.only(split) for each in folders])

    def unread(self, read: set[Path]) -> list[str]:
        """Names for all but `read`, with whole folders and long runs of files summed up."""

        def within(tree: Tree) -> Iterator[str]:
            prefix = "" if tree is self else f"{tree.path.relative_to(self.path).as_posix()}/"
            if tree is not self and read.isdisjoint(tree.pictures):
                if count := sum(len(each.loose) + len(each.others) for each in tree.walk()):
                    yield f"{prefix} ({counted(count, 'file')})"
                return
            for files in ([path for path in tree.loose if path not in read], tree.others):
                if len(files) > 4:
                    yield f"{len(files)} files from {prefix}{files[0].name} to {files[-1].name}"
                else:
                    yield from (prefix + path.name for path in files)
            for folder in tree.folders:
                yield from within(folder)

        return list(within(self))


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
