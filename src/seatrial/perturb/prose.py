"""Edits a text's prose, without touching what its right answer depends on."""

import re
from collections.abc import Callable

Edit = Callable[[str], str]

HIDDEN = "\ue000"

_PROTECTED = re.compile(
    r"""```.*?(?:```|\Z) | `[^`\n]{1,500}` | \{[^{}]{0,2000}\}     # code and JSON
      | ^(?:\ {4}|\t)[^\n]* | ^[^\n]*[;{}:]$(?=\n[\ \t}])
      | (?<!\S) (?= \S*? (?: [\d_@/\\=<>{}|\#$%^&*+~\ue000]       # numbers, addresses, symbols
                           | \w[.:(\[]\w | \(\) | [a-z][A-Z]      # identifiers
                           | [A-Z]{2} (?= [^\n]{0,200}?[a-z] )    # acronyms, unless all is capitals
                           | (?<=[a-z][\ ])[A-Z]{2} )
                  | --?\w | \(?[A-Za-z]\) | [B-HJ-Z]\b | A[.:] )  # flags and option letters
        \S+""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)

_QUOTATIONS = (
    r'(?!\A.{1,302}\Z(?<=["”]))["“„][^"“”\n]{1,300}["”“]',  # unless it is all there is
    r"(?<![\w'’])['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}['’](?!\w)",
    r"«[^»\n]{1,300}»|「[^」\n]{1,300}」",
    r"(?i:(?<=\bthe word )|(?<=\bletters in )(?!the\b)|(?<=\bspell )(?!the\b))\w+",
)
_SQL = (
    r"SELECT\s(?s:.{1,300}?)\sFROM\s|(?:CREATE|ALTER|DROP) TABLE",
    r"(?i:select (?:distinct )?[\w.()*]{1,60}(?:, ?[\w.()*]{1,60}){0,30}\sfrom [\w.]{1,60}"
    r"(?=;|\s(?:\w{1,9}\s)?(?:where|join|order by|group by|limit)\b))",
    r"(?i:insert into \w{1,60} ?(?:\(|values|select)|update \w{1,60} set \w{1,60} ?=)",
    r"(?i:delete from \w{1,60} where)",
)
_CODE_LINES = (
    r"\b(?:def|class|function) \w{1,60}[(:]|\b(?:const|let|var) \w{1,60} ?=",
    r"^(?:import|from) [a-z_.]+(?=$| import\b| as\b)|\bfor \w{1,60} in \S{1,60}:",
    r"(?<![\w.])[A-Za-z_][\w.]{0,60} (?:[=!<>+-]?=|===|=>) (?=[A-Za-z_'\"\[{])",
    r"(?<![\w.])[A-Za-z_][\w.]{1,60}\((?!s\))(?=[^()\n]{0,200}\))",
    r"^\$ (?=[a-z])|\b(?:git|pip|npm|docker|kubectl|sudo|grep) (?=-|[a-z]{1,20} -)",
)
_VERBATIM = re.compile(
    "|".join(
        [
            r"(?s:```.*?(?:```|\Z))|`[^`\n]{1,500}`",
            *_QUOTATIONS,
            rf"\b(?:{'|'.join(_SQL)})(?:(?!\n\n)[^;]){{0,2000}};?",
            rf"(?:{'|'.join(_CODE_LINES)})[^\n]*",
            r"\b[a-z-]{1,30}: ?[\w#.%-]{1,30};",  # CSS
            r"<[a-z]\w{0,20} [^<>\n=]{0,300}=[^<>\n]{0,300}>",
        ]
    ),
    re.MULTILINE,
)


def edit_prose(text: str, edit: Edit) -> str:
    """Apply an edit in which each number, address, quotation or piece of code is one HIDDEN."""
    if HIDDEN in text:
        return text
    return _around(_VERBATIM, text, lambda rest: _around(_PROTECTED, rest, edit))


def _around(protected: re.Pattern[str], text: str, edit: Edit) -> str:
    kept: list[str] = []

    def hide(match: re.Match[str]) -> str:
        kept.append(match[0])
        return HIDDEN

    first, *rest = edit(protected.sub(hide, text)).split(HIDDEN)
    return first + "".join(part + prose for part, prose in zip(kept, rest, strict=True))
