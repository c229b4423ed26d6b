"""The little that seatrial asks of git."""

import os
import subprocess
from pathlib import Path

from seatrial.errors import InputError, MeasurementError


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
    fetch = f"git fetch --depth=1 origin +{branch}:refs/remotes/origin/{branch}"
    cure = f"Run `{fetch}` and use git:origin/{branch}"
    if is_shallow(folder):
        raise MeasurementError(
            f"this is a shallow clone, and `{ref}` is not in it. {cure}, or fetch the whole "
            "history (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)."
        )
    raise MeasurementError(f"git knows no `{ref}`. Check the name. If it is a branch: {cure}.")


def blob(commit: str, path: Path, folder: Path) -> bytes | None:
    """Return a file as a commit has it, if it does. `folder` is one in the repository."""
    return _git(folder, "cat-file", "blob", f"{commit}:./{_relative(path, folder)}")


def has_held(commit: str, path: Path, folder: Path, text: str) -> bool:
    """Whether a file has had this text at any time up to a commit."""
    return bool(_git(folder, "log", "-1", f"-S{text}", commit, "--", _relative(path, folder)))


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def commits_of(path: Path) -> list[str]:
    """Return the commits that changed a file, the oldest first."""
    listed = _git(path.parent, "rev-list", "--reverse", "HEAD", "--", path.name)
    return (listed or b"").decode().split()
