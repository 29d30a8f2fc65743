"""The user's own copies of YuniKorn's source: git checkouts, plain folders, and Go's module cache.

A copy is read whole, and a path from the evidence is only ever looked up in what was read, so it cannot lead elsewhere.
"""

import io
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ykreplay.eventstore.errors import UsageError

_MODULE = re.compile(r'^module\s+"?github\.com/apache/(?:incubator-)?yunikorn-(core|k8shim)\b', re.M)
_IN_MODULE_CACHE = "github.com/apache/yunikorn-*@v*"
_GIT_SECONDS = 60
# A partial clone would fetch what it lacks, by whatever command its own configuration names.
_GIT_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_REPLACE_OBJECTS": "1"}


class Tree(NamedTuple):
    """The Go files of one repository at one revision."""

    folder: Path
    revision: str | None  # None for the files as they are on disk
    is_wanted: bool  # it is one of the revisions that were asked for
    files: dict[str, str]


class Checkouts:
    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self._folders: dict[str, list[Path]] = {}
        self._trees: dict[tuple[str, tuple[str, ...]], Tree] = {}
        for folder in folders:
            self.add(folder)

    @property
    def repositories(self) -> list[str]:
        return list(self._folders)

    def add(self, given: Path) -> None:
        candidates = [given, *sorted(given.glob(_IN_MODULE_CACHE), reverse=True)]
        found = [(repository, folder) for folder in candidates if (repository := _repository_in(folder))]
        if not found:
            raise UsageError(
                f"{given} has no go.mod of yunikorn-core or yunikorn-k8shim, and is no Go module cache with either"
            )
        for repository, folder in found:
            self._folders.setdefault(repository, []).append(folder)
        self._trees.clear()

    def tree(self, repository: str, revisions: tuple[str, ...]) -> Tree | None:
        """The first of the revisions that some folder has, else the files on disk. None with no such folder."""
        if repository not in self._folders:
            return None
        if (repository, revisions) not in self._trees:
            self._trees[repository, revisions] = _read_best(self._folders[repository], revisions)
        return self._trees[repository, revisions]


def _repository_in(folder: Path) -> str | None:
    if not os.path.isfile(folder / "go.mod"):
        return None
    module = _MODULE.search((folder / "go.mod").read_text(encoding="utf-8-sig", errors="replace"))
    return module[1] if module else None


def _read_best(folders: Sequence[Path], revisions: tuple[str, ...]) -> Tree:
    for revision in revisions:
        for folder in folders:
            if _is_module_of(folder, revision):
                return Tree(folder, _module_version(folder), is_wanted=True, files=_files_on_disk(folder))
            if files := _files_in_git(folder, revision):
                return Tree(folder, revision, is_wanted=True, files=files)
    return Tree(folders[0], _module_version(folders[0]), is_wanted=False, files=_files_on_disk(folders[0]))


def _module_version(folder: Path) -> str | None:
    _, at, version = folder.resolve().name.rpartition("@v")
    return f"v{version}" if at else None


def _is_module_of(folder: Path, revision: str) -> bool:
    """A release v1.4.0 is built against a module such as v1.4.0-1, and an untagged module ends with its commit."""
    version = _module_version(folder) or ""
    is_release = re.fullmatch(rf"{re.escape(revision)}(?:-\d+)?", version) is not None
    return is_release or version.rpartition("-")[2].startswith(revision[:12])


def _is_source(path: str) -> bool:
    return path.endswith(".go") and not path.endswith("_test.go")


def _files_on_disk(folder: Path) -> dict[str, str]:
    root = folder.resolve()
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8", errors="replace")
        for path in root.glob("pkg/**/*.go")
        if _is_source(path.name) and path.is_file() and path.resolve().is_relative_to(root)
    }


def _files_in_git(folder: Path, revision: str) -> dict[str, str]:
    """Empty if the folder is no git checkout, or lacks that revision or its files."""
    if not (folder / ".git").exists():
        return {}
    listed = _git(folder, "ls-tree", "-r", "-z", "--full-tree", "--end-of-options", revision, "pkg").decode(
        errors="replace"
    )
    entries = re.findall(r"100\d+ blob (\w+)\t([^\0]+)", listed)
    blobs = {path: blob for blob, path in entries if _is_source(path)}
    contents = io.BytesIO(_git(folder, "cat-file", "--batch", given="\n".join(blobs.values())))
    files = {}
    for path in blobs:
        header = re.fullmatch(rb"\w+ blob (\d+)\n", contents.readline())
        if header is None:
            return {}
        files[path] = contents.read(int(header[1]) + 1)[:-1].decode(errors="replace")
    return files


def _git(folder: Path, *arguments: str, given: str = "") -> bytes:
    """Only for commands that read objects as they are stored, and so run no hook, filter, monitor or pager."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "--no-pager", "-c", "core.fsmonitor=false", f"--git-dir={folder / '.git'}", *arguments]
    try:
        done = subprocess.run(
            command,
            input=given.encode(),
            capture_output=True,
            env=environment | _GIT_ENVIRONMENT,
            timeout=_GIT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"git could not read {folder}: {error}") from error
    return done.stdout
