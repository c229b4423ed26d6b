"""Writes YAML that seatrial reads back as the same values."""

from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    """Indents lists, quotes awkward text, and writes no aliases."""

    def represent_str(self, text: str) -> yaml.ScalarNode:
        is_awkward = not text.isprintable() or "," in text
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if is_awkward else None)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Any, *, flow: bool | None = None) -> str:
    """Return a value as YAML. By default, only the innermost collections stand on one line."""
    return yaml.dump(
        value,
        None,
        _Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=10**9,
    )
