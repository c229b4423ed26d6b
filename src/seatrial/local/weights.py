"""Finds a model's files, tells one set of weights from another, and loads them."""

import hashlib
import os
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from seatrial.errors import FatalError, InputError
from seatrial.util.digest import digest
from seatrial.util.extras import require_extra
from seatrial.util.files import here
from seatrial.util.wording import shorten

Kind = Literal["language", "text classifier", "image classifier", "other"]

_KINDS: dict[str, Kind] = {
    "ForSequenceClassification": "text classifier",
    "ForImageClassification": "image classifier",
    "ForCausalLM": "language",
    "LMHeadModel": "language",
}
_DECISIVE = (".safetensors", ".bin", ".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")
_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # which would ask the hub to convert the model
    "TRANSFORMERS_VERBOSITY": "error",
}


@dataclass(frozen=True)
class Weights:
    """A model's files, in a folder or at one commit on the Hugging Face hub."""

    name: str  # on the hub, or of the folder
    folder: Path  # has config.json; from the hub, the other files come when they are needed
    revision: str | None  # the hub's commit
    trusts_code: bool = False

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode((self.folder / "config.json").read_bytes(), type=dict)
        except (OSError, msgspec.DecodeError):
            cure = "It should be a folder that `save_pretrained` wrote."
            raise InputError(f"{self.name} has no readable config.json. {cure}") from None

    @cached_property
    def fingerprint(self) -> str:
        """The hub's commit or, for a folder, a hash of the files that decide the answers."""
        if self.revision:
            return self.revision[:12]
        files = sorted(each for each in self.folder.iterdir() if each.suffix in _DECISIVE)
        return digest([(file.name, _checksum(file, _stamp(file))) for file in files], 12)

    @property
    def kind(self) -> Kind:
        """What the model does, going by the name of its architecture."""
        architecture = str((self.config.get("architectures") or ["ForCausalLM"])[0])
        return next((kind for end, kind in _KINDS.items() if architecture.endswith(end)), "other")

    @property
    def labels(self) -> list[str]:
        named = self.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        return [named[index] for index in sorted(named, key=int)]

    def label_like(self, start: str) -> int | None:
        """Return the index of the first label that starts with `start` once in lower case."""
        found = (at for at, label in enumerate(self.labels) if label.lower().startswith(start))
        return next(found, None)

    def file(self, name: str) -> Path | None:
        """Return the path of one of the model's files, fetched if need be, or None."""
        found = self.folder / name
        if self.revision and not found.exists():
            from huggingface_hub import hf_hub_download

            try:
                hf_hub_download(self.name, name, revision=self.revision)
            except Exception:  # the hub's errors share no base class
                return None
        return found if found.exists() else None

    def load(self, loader: str, **options: Any) -> Any:
        """Load a part of the model with `loader`, the name of a transformers Auto class."""
        import transformers
        from huggingface_hub.utils import enable_progress_bars

        transformers.logging.disable_progress_bar()
        if sys.stderr.isatty() and "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
            enable_progress_bars()  # for downloads, which can take long
        source = self.name if self.revision else self.folder
        options |= {"revision": self.revision, "trust_remote_code": self.trusts_code}
        try:
            return getattr(transformers, loader).from_pretrained(source, **options)
        except Exception as error:
            raise FatalError(f"cannot load {self.name}: {shorten(str(error), 400)}") from None

    def load_model(self, loader: str, device: str = "auto", dtype: str = "auto") -> Any:
        """Load the network onto a device for inference, and refuse one that lacks weights."""
        import torch

        if device == "auto":
            gpus = {"cuda": torch.cuda, "mps": torch.backends.mps}
            device = next((name for name, gpu in gpus.items() if gpu.is_available()), "cpu")
        if device == "cpu" and dtype == "auto":
            dtype = "float32"
        model, report = self.load(loader, dtype=dtype, output_loading_info=True)
        # transformers would fill them with random numbers, and carry on.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise FatalError(f"{self.name} lacks weights that its model needs, as {missing[0]}.")
        try:
            return model.to(device).eval()
        except (RuntimeError, AssertionError) as error:
            reason = shorten(str(error), 200)
            raise FatalError(
                f"cannot put {self.name} on {device}: {reason}. Set `device`."
            ) from None


def locate(name: str, base: Path, revision: str | None = None, *, trust: bool = False) -> Weights:
    """Find a model: a folder relative to `base` or the working directory, or a name on the hub."""
    require_extra("local", "a local model")
    for variable, value in _QUIET.items():
        os.environ.setdefault(variable, value)
    folders = (each / os.path.expanduser(name) for each in (base, here()))  # noqa: PTH111
    if folder := next((each for each in folders if each.is_dir()), None):
        weights = Weights(name, folder, None, trust)
    elif name.startswith((".", "/", "~")) or name.count("/") > 1 or "\\" in name:
        raise InputError(f"there is no folder {name}. Paths are relative to the suite.")
    else:
        snapshot = _snapshot(name, revision)
        weights = Weights(name, snapshot, snapshot.name, trust)
    if "auto_map" in weights.config and not trust and not _is_built_in(weights):
        raise InputError(
            f"{name} comes with Python code of its own. Read it and, if you trust it, set "
            "`trust_remote_code: true` on the target."
        )
    return weights


@cache
def _snapshot(name: str, revision: str | None) -> Path:
    """Fetch a model's config.json from the hub, and return the folder of its commit."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent
    except Exception as error:
        raise InputError(
            f"{name} is no folder, and the Hugging Face hub did not give it "
            f"({type(error).__name__}). Check the name and the connection; a gated model needs "
            "HF_TOKEN."
        ) from None


def _is_built_in(weights: Weights) -> bool:
    """Return whether transformers has its own code for this architecture."""
    from transformers import CONFIG_MAPPING

    return weights.config.get("model_type") in CONFIG_MAPPING


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _checksum(file: Path, stamp: tuple[int, ...]) -> str:
    """Return a file's SHA-256. `stamp` only keys the cache, so that an edit is noticed."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
