"""The heavy libraries, which the base install leaves out."""

from importlib.util import find_spec

from seatrial.errors import InputError

_MODULES = {
    "images": ["PIL"],
    "javascript": ["quickjs"],
    "local": ["torch", "transformers", "psutil"],
    "parquet": ["pyarrow"],
    "ray": ["ray"],
}


def require_extra(name: str, by: str) -> None:
    """Raise InputError unless the extra is installed. `by` names what needs it."""
    if not all(map(find_spec, _MODULES[name])):
        cure = f"In seatrial's folder: pip install '.[{name}]'"
        raise InputError(f"{by} needs the `{name}` extra. {cure}")
