"""A gate as one pytest test. Every pytest run loads this file, so it imports nothing of note."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from seatrial.model.verdict import Verdict


@pytest.fixture
def seatrial_gate(request: pytest.FixtureRequest) -> Callable[..., "Verdict"]:
    """Call it like `seatrial.gate`. It fails the test unless the change may ship."""

    def gate(suite: Any = "seatrial.yaml", target: Any = None, **options: Any) -> "Verdict":
        import warnings

        from seatrial import api
        from seatrial.errors import InputError
        from seatrial.report.terminal import as_text
        from seatrial.report.verdicts import verdict_document

        if isinstance(suite, str):  # found from any working directory
            places = (folder / suite for folder in (request.path.parent, request.config.rootpath))
            suite = next((place for place in places if place.exists()), suite)
        try:
            verdict = api.gate(suite, target, **options)
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        said = as_text(verdict_document(verdict, is_brief=True))
        if not verdict:
            pytest.fail(said, pytrace=False)
        if verdict.status in ("inconclusive", "waived"):
            warnings.warn(said, stacklevel=2)
        return verdict

    return gate
