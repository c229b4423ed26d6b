"""People's labels, in a JSON Lines file beside the suite. It only ever grows, so it merges well."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from seatrial.errors import InputError, Where
from seatrial.masking import mask
from seatrial.model.labels import Label, LabelKey
from seatrial.util.files import beside, shown
from seatrial.util.reading import read_text
from seatrial.util.writing import EDITED, editing, write

FORMAT = 1


class Labels:
    """A suite's labels. Of one reviewer's labels for one key, only the latest counts."""

    def __init__(self, suite_file: Path) -> None:
        self.path = beside(suite_file, ".labels.jsonl")
        self._by_key: dict[LabelKey, dict[str, Label]] = defaultdict(dict)
        lines = read_text(self.path).split("\n") if self.path.exists() else []
        found = [self._parse(line, number) for number, line in enumerate(lines, 1) if line.strip()]
        for label in sorted(found, key=lambda label: label.at):
            self._by_key[label.key][label.reviewer] = label

    def _parse(self, line: str, number: int) -> Label:
        where = Where(shown(self.path), number)
        try:
            label = msgspec.json.decode(line, type=Label)
        except (msgspec.DecodeError, RecursionError) as error:
            cure = "Mend or delete the line. After a merge, keep the lines of both sides."
            raise InputError(f"this is not a label: {error}. {cure}", where) from None
        if label.format > FORMAT:
            raise InputError("this label was written by a newer seatrial. Upgrade it.", where)
        return label

    def of(self, key: LabelKey) -> list[Label]:
        """Return each reviewer's latest label for this key."""
        return list(self._by_key.get(key, {}).values())

    def all(self) -> list[list[Label]]:
        """Return each reviewer's latest label, in one list for each key."""
        return [list(each.values()) for each in self._by_key.values()]

    def add(self, *labels: Label) -> None:
        """Stamp the labels with the time, and add them to the file."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        stamped = [replace(label, at=now, note=mask(label.note)) for label in labels]
        with editing(self.path.parent):
            earlier = read_text(self.path).rstrip("\n") + "\n" if self.path.exists() else ""
            lines = msgspec.json.Encoder().encode_lines(stamped)
            write(self.path, [earlier.lstrip("\n").encode(), lines], EDITED)
        for label in stamped:
            self._by_key[label.key][label.reviewer] = label
