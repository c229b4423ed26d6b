"""Perturbations that show the same picture as a worse camera would take it."""

from collections.abc import Sequence

from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.model.images import Edit
from seatrial.model.suite import Case
from seatrial.perturb.base import Perturbation, Variant
from seatrial.settings.build import Share
from seatrial.util.digest import digest
from seatrial.util.extras import require_extra


class _Degraded(Perturbation, frozen=True):
    """Marks a case's images with an edit, which is applied when they are sent."""

    amount: Share

    def validate(self, cases: Sequence[Case]) -> None:
        if not any(case.images for case in cases):
            raise InputError(f"`{self.kind}` changes images, and no case has `images`.")
        require_extra("images", f"`{self.kind}`")

    def variants(self, case: Case, seed: str) -> list[Variant]:
        if not case.images or not self.amount:
            return []
        edit = Edit(self.kind, self.amount, int(digest(seed, 8), 16))
        images = [replace(image, edit=edit) for image in case.images]
        return [Variant(replace(case, images=images))]


class Noise(_Degraded, frozen=True):
    """Adds Gaussian noise to each image."""

    kind = "noise"
    amount: Share = 0.08  # the standard deviation, as a share of the range from black to white


class Blur(_Degraded, frozen=True):
    """Blurs each image."""

    kind = "blur"
    amount: Share = 0.01  # the radius, as a share of the shorter side
