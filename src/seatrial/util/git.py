"""The little that seatrial asks of git."""

import os
import re
import subprocess
from pathlib import Path

from seatrial.errors import InputError, MeasurementError
from seatrial.util.wording import caution

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})\s")


def _git(folder: Path, *arguments: str) -> bytes | None:
    """Run git and return what it prints, or None if it fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None


def current_commit(folder: Path) -> tuple[str | None, bool | None]:
    """Return the commit that is checked out, and whether tracked files differ from it.

    Both are None if git cannot tell.
    """
    described = _git(folder, "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*")
    commit, _, dirty = (described or b"").decode().strip().partition("-")
    if not commit:
        return None, None
    return commit, bool(dirty)


def user_name(folder: Path) -> str | None:
    """Return the user's name in git, or else their login name."""
    in_git = (_git(folder, "config", "user.name") or b"").decode(errors="replace").strip()
    return in_git or os.environ.get("USER") or os.environ.get("USERNAME")


def is_shallow(folder: Path) -> bool:
    """Whether `folder` is in a clone that lacks part of its history."""
    return (_git(folder, "rev-parse", "--is-shallow-repository") or b"").strip() == b"true"


def commit_named(ref: str, folder: Path) -> str:
    """Return the commit that `ref` stands for, or raise an error that says how to get it."""
    if not ref or ref.startswith("-"):
        raise InputError("--baseline git:REF needs a branch, tag or commit, as in git:origin/main.")
    if _git(folder, "rev-parse", "--git-dir") is None:
        raise MeasurementError(
            f"git:{ref} needs git, and the suite in a repository that it trusts."
        )
    if commit := _git(folder, "rev-parse", "--verify", "-q", f"{ref}^{{commit}}"):
        return commit.decode().strip()
    branch = ref.removeprefix("origin/")
    refspec = f"+{branch}:refs/remotes/origin/{branch}"
    if is_shallow(folder):
        raise MeasurementError(
            f"this is a shallow clone, and `{ref}` is not in it. Run `git fetch --unshallow origin "
            f"{refspec}` and use git:origin/{branch}, or check out the whole history "
            "(`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)."
        )
    cure = f"Run `git fetch origin {refspec}` and use git:origin/{branch}"
    raise MeasurementError(f"git knows no `{ref}`. Check the name. If it is a branch: {cure}.")


def blob(commit: str, path: Path, folder: Path) -> bytes | None:
    """Return a file as a commit has it, if it does. `folder` is one in the repository."""
    content = _git(folder, "cat-file", "blob", f"{commit}:./{_relative(path, folder)}")
    pointer = _LFS_POINTER.match(content or b"")
    if pointer is None:
        return content
    try:
        return _lfs_file(pointer[1].decode(), folder).read_bytes()
    except OSError:
        wanted = "--all" if commit.startswith(":") else f"origin {commit}"  # :N is a merge's side
        raise MeasurementError(
            f"{path.name} is in Git LFS, and this clone lacks the version that is needed. "
            f"Run `git lfs fetch {wanted}`."
        ) from None


def _lfs_file(oid: str, folder: Path) -> Path:
    """Return where Git LFS keeps an object. Its smudge filter is not asked, as that downloads."""
    repository = os.fsdecode(_git(folder, "rev-parse", "--git-common-dir") or b"").strip()
    storage = os.fsdecode(_git(folder, "config", "lfs.storage") or b"lfs").strip()
    return Path(folder, repository, storage, "objects", oid[:2], oid[2:4], oid)


def has_held(commit: str, path: Path, folder: Path, text: str) -> bool:
    """Whether a file has had this text at any time up to a commit. True if git cannot tell."""
    history = ["--format=%H", "--no-show-signature", commit, "--", _relative(path, folder)]
    if _git(folder, "log", "-1", f"-S{text}", *history) != b"":
        return True
    in_lfs = _git(folder, "log", "--text", "-G^oid sha256:", *history)
    if in_lfs is None:
        return True
    try:
        versions = (blob(each, path, folder) or b"" for each in in_lfs.decode().split())
        return any(text.encode() in version for version in versions)
    except MeasurementError:
        lack = f"Nothing can be waived without the earlier versions of {path.name} in Git LFS."
        caution("Git LFS", f"{lack} Run `git lfs fetch --all origin {commit}`.", None)
        return True


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def commits_of(path: Path) -> list[str]:
    """Return the commits that changed a file, the oldest first."""
    listed = _git(path.parent, "rev-list", "--reverse", "HEAD", "--", path.name)
    return (listed or b"").decode().split()
