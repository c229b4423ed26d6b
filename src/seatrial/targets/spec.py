"""How a target is named: `kind:name`, or a function."""

from typing import Any, NamedTuple, Self


class Spec(NamedTuple):
    """A target's `use`, parsed."""

    kind: str
    subject: Any  # what follows `kind:`, which is empty if nothing does; or a function
    use: str  # the whole, as it is recorded

    @classmethod
    def parse(cls, use: Any) -> Self:
        if callable(use):
            module = getattr(use, "__module__", "builtins")
            name = getattr(use, "__qualname__", type(use).__name__)
            return cls("python", use, f"python:{module}:{name}")
        kind, _, subject = str(use).partition(":")
        return cls(kind, subject, str(use))

    @property
    def model(self) -> str:
        """What is behind it: one name for a model, whichever service it is reached through."""
        if self.kind in ("python", "exec", "http", "https"):
            return self.use
        return str(self.subject).rpartition("/")[2]

    @property
    def local_model(self) -> str | None:
        """The `hf:` model that it names, unless a variable has yet to say which."""
        is_known = self.kind == "hf" and "${" not in self.subject
        return self.subject if is_known else None
