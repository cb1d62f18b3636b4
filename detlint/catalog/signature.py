"""Parameter lists of library functions, as the catalog spells them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import cache

# Commas inside a default such as `(1, 1)` do not separate parameters.
_PARAMETER = re.compile(r"""(?:[^,(\['"]|\([^)]*\)|\[[^\]]*\]|'[^']*'|"[^"]*")+""")


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    # Each keyword, with the name that conditions use for it: `src|value` gives two keywords.
    keywords: dict[str, str]
    defaults: dict[str, object]
    rest: str
    # It takes more than it lists, so surplus arguments do not show that a call is a namesake.
    open: bool

    @property
    def names(self) -> set[str]:
        return {*self.keywords.values(), self.rest} - {""}


@cache
def parse_signature(text: str) -> Signature:
    """Raises ValueError if `text` is no parameter list."""
    positional: list[str] = []
    keywords: dict[str, str] = {}
    defaults: dict[str, object] = {}
    rest, is_open, keyword_only = "", False, False
    for part in (part.strip() for part in _PARAMETER.findall(text)):
        if part == "..." or part.startswith("**"):
            is_open = True
        elif part.startswith("*"):
            rest, keyword_only = part[1:], True
        elif part not in ("/", ""):
            spelt, has_default, default = part.partition("=")
            names = [name.strip() for name in spelt.split("|")]
            if not all(name.isidentifier() for name in names):
                raise ValueError(f"{part!r} is not a parameter")
            keywords.update(dict.fromkeys(names, names[0]))
            if not keyword_only:
                positional.append(names[0])
            if has_default:
                try:
                    defaults[names[0]] = ast.literal_eval(default.strip())
                except (SyntaxError, ValueError):
                    raise ValueError(f"the default in {part!r} is not a literal") from None
    return Signature(tuple(positional), keywords, defaults, rest, is_open)


# For entries that give no signature: the first argument is `input`, and keywords keep their names.
DEFAULT_SIGNATURE = parse_signature("input=None, ...")
