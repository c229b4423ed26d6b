"""An image that a case carries. Only its place and its hash are kept until it is sent."""

import base64
import hashlib
from io import BytesIO
from pathlib import Path
from typing import Any

from msgspec import Struct

from seatrial.errors import InputError, TrialError
from seatrial.util.files import shown

MAX_BYTES = 20 * 1024**2
SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp")

_TYPES = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


class Edit(Struct, frozen=True):
    """A change to make to an image when it is sent."""

    kind: str  # noise or blur
    amount: float
    seed: int


class Image(Struct, frozen=True):
    """An image file, known by its path and the hash of its content."""

    path: str
    sha256: str
    edit: Edit | None = None

    @classmethod
    def at(cls, path: Path) -> "Image":
        """Read and hash the image at a path, or raise InputError if it cannot be used."""
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            cure = "Paths are relative to the suite."
            raise InputError(f"cannot read {shown(path)}: {error.strerror}. {cure}") from None
        if len(content) > MAX_BYTES or not _type(content):
            raise InputError(f"{shown(path)} must be a JPEG, PNG, GIF or WebP of up to 20 MB.")
        return cls(str(path.absolute()), hashlib.sha256(content).hexdigest())

    @property
    def identity(self) -> object:
        """What decides the pixels that are sent. The path has no part in it."""
        return [self.sha256, self.edit]

    def content(self) -> bytes:
        """Return the bytes to send, edited if need be. A file that changed raises TrialError."""
        try:
            content = Path(self.path).read_bytes()
        except OSError as error:
            raise TrialError(f"cannot read {self.path}: {error.strerror}.") from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise TrialError(f"{self.path} changed during the run.")
        return _edited(pixels(content), self.edit) if self.edit else content

    def encoded(self) -> tuple[str, str]:
        """Return the image's media type, and its content in base64."""
        content = self.content()
        return f"image/{_type(content)}", base64.b64encode(content).decode()


def _type(content: bytes) -> str | None:
    """Return the format that the first bytes announce, or None if it is not supported."""
    found = next((name for start, name in _TYPES.items() if content.startswith(start)), None)
    return None if found == "webp" and content[8:12] != b"WEBP" else found


def pixels(content: bytes) -> Any:
    """Decode an image as an upright RGB Pillow image."""
    from PIL import Image, ImageOps

    try:
        return ImageOps.exif_transpose(Image.open(BytesIO(content))).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise TrialError(f"the image cannot be decoded: {type(error).__name__}.") from None


def _edited(image: Any, edit: Edit) -> bytes:
    """Shrink an image, blur it or add noise, and return it as a PNG."""
    import numpy as np
    from PIL import Image, ImageFilter

    image.thumbnail((1024, 1024))  # a camera's picture as a noisy PNG is too large to send
    if edit.kind == "blur":
        image = image.filter(ImageFilter.GaussianBlur(edit.amount * min(image.size)))
    else:
        # RandomState is the one generator whose numbers NumPy promises never to change.
        noise = np.random.RandomState(edit.seed).normal(0, 255 * edit.amount, np.shape(image))
        image = Image.fromarray((np.asarray(image) + noise).clip(0, 255).round().astype(np.uint8))
    written = BytesIO()
    image.save(written, "PNG", compress_level=1)
    return written.getvalue()
