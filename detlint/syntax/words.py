"""Reads names out of masked code without parsing it: those it mentions, and those it may bind.

Every character of a project passes through here, so the work is left to string methods, and to
patterns that begin with a fixed character, which the regular expression engine scans for quickly.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from keyword import iskeyword, kwlist

# Keeps names, `.` and `(`. Bytes above 127 are parts of names.
_WORD_BYTES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) in "_.(" else 32 for byte in range(256)
)
_ROUND_BRACKETS = bytes.maketrans(b"[]{}", b"()()")
_SPACED_BRACKET = re.compile(r"\((?<=[\w ] \()(?<! in \()(?<! if \()(?<! return \()")
_SPACED_CALL = re.compile(rf"\b(?!(?:{'|'.join(kwlist)})\b)(\w+) +\(")
_SPACED_SELF = re.compile(r"self(?:\s+\.\s*|\.\s+)(?!\.)")
_BRACKETED_CALLEE = re.compile(r"\((?<![\w)\]]\()\s*([\w.]+)\s*\) *\(")
_LOOK_BACK = 120
# It only looks ahead, since what seems an annotation may be a body: `if self.a: self.b = c`.
_STORE = re.compile(r"\.(\w+)(?![\w.(])(?= *(?:[-+*/|&@%^]+ *|<<|>>|: *[\w.\[\], |]+?)?=(?!=))")
_LISTED = re.compile(r"\.(\w+) *[,)]")
# It takes the rest of the list even without `=`, so that a long table is scanned once.
_LIST = re.compile(rf"{_LISTED.pattern}[\w.,*()\[\] ]*(?P<assigned>=(?!=))?")

_NAME = r"[^\s!-/:-@\[-^`{-~\d][^\s!-/:-@\[-^`{-~]*"
_NAME_OR_STAR = re.compile(rf"{_NAME}|\*")
_TARGET = re.compile(rf"(?<![\w.])({_NAME})(?=[ \t]*(?:[,:)\]\n\\]|$))")
_ANNOTATED = re.compile(rf"\s*({_NAME})\s*:")
_SIMPLE_ASSIGNMENT = re.compile(r"[ \t]*(\w+) *(?::[^=\n]+)?= *[\w.]*\(")
_FURTHER_TARGET = re.compile(r"\)[\w.]* *=(?!=)")
_SEPARATOR = re.compile(r"\n(?<!\\\n)|;|=(?<![=!]=)(?<![^<]<=)(?<![^>]>=)(?!=)")
_IMPORTED = re.compile(r"import(?<!\wimport)\b[ \t\\\n]*(\([^)]*\)|(?:[^\n;\\]|\\\n)+)")
_OTHER_TARGETS = {
    "def": re.compile(rf"def(?<!\wdef)[\s\\]+({_NAME})"),
    "class": re.compile(rf"class(?<!\wclass)[\s\\]+({_NAME})"),
    "as": re.compile(rf"as(?<!\was)\b[\s\\]*(\([^:]*\)|{_NAME})"),
    "for": re.compile(r"for(?<!\wfor)\b([^:]+?)\bin\b"),
    ":=": re.compile(rf"(?<!\w)({_NAME})\s*:="),
}


def normal_name(name: str) -> str:
    """Python treats names that are equal under NFKC as one."""
    return name if name.isascii() else unicodedata.normalize("NFKC", name)


def with_round_brackets(masked: str) -> str:
    """Brackets of one kind are counted three times as quickly."""
    raw = masked.encode(errors="surrogatepass")
    return raw.translate(_ROUND_BRACKETS).decode(errors="surrogatepass")


def bracket_balance(rounded: str, start: int, end: int) -> int:
    return rounded.count("(", start, end) - rounded.count(")", start, end)


def spelt_words(code: str) -> tuple[str, int]:
    """The words of masked code, as `Chunk.spelt` holds them, and its `Chunk.size`."""
    code = _tightened(normal_name(code))
    spaced = b" " + code.encode().translate(_WORD_BYTES).replace(b"(", b"( ")
    spaced = spaced.replace(b" self.", b" self\0").replace(b".", b" ").replace(b"\0", b".")
    tokens = spaced.decode().split()
    words = sorted(set(tokens))
    # Numbers and bare brackets sort before every name.
    del words[: bisect_left(words, "A")]
    if "=" in code:
        words += [f".{name}=" for name in dict.fromkeys(_STORE.findall(code) + _unpacked(code))]
    return " ".join(words), len(tokens) - spaced.count(b" (")


def _unpacked(code: str) -> list[str]:
    """The attributes in `self.a, self.b = c`; none in `f(self.a, b=c)` or `a[self.b, c] = d`."""
    names = []
    rounded = ""
    counted = depth = 0
    for targets in _LIST.finditer(code):
        if not targets["assigned"]:
            continue
        start, end = targets.span()
        rounded = rounded or with_round_brackets(code)
        depth += bracket_balance(rounded, counted, end)
        counted = end
        if depth:
            continue
        is_bracketed = code[code.rfind("\n", 0, start) + 1 : start].lstrip().startswith("(")
        for found in _LISTED.finditer(code, start, end):
            if is_bracketed or not bracket_balance(rounded, found.start(), end):
                names.append(found[1])
    return names


def _tightened(code: str) -> str:
    """Writes `f (x)` and `(f)(x)` as `f(x)`, and `self . x` as `self.x`."""
    if _SPACED_SELF.search(code):
        code = _SPACED_SELF.sub("self.", code)
    if any(_follows_a_name(code, at.start()) for at in _SPACED_BRACKET.finditer(code)):
        code = _SPACED_CALL.sub(r"\1(", code)
    if ")(" in code or ") (" in code:
        code = _BRACKETED_CALLEE.sub(r" \1(", code)
    return code


def _follows_a_name(code: str, bracket: int) -> bool:
    before = code[max(bracket - _LOOK_BACK, 0) : bracket].rstrip(" ").rpartition(" ")[2]
    is_name = before[-1:].isalnum() or before.endswith("_")
    return is_name and not iskeyword(before.rpartition("\n")[2])


def imported_names(code: str) -> list[str]:
    """The names after `import` in masked code, renamed ones included, and `*`."""
    return sorted(set(_NAME_OR_STAR.findall(normal_name(" ".join(_IMPORTED.findall(code))))))


def bound_names(code: str, rounded: str) -> list[str]:
    """The names that a masked statement may bind. `rounded` is the same with round brackets."""
    simple = _SIMPLE_ASSIGNMENT.match(rounded)
    if simple and not iskeyword(simple[1]) and not _may_bind_more(rounded):
        return [normal_name(simple[1])]
    targets = _assigned(code, rounded) if "=" in code else []
    for word, pattern in _OTHER_TARGETS.items():
        if word in code:
            targets += pattern.findall(code)
    names = set(_TARGET.findall(normal_name(",".join(targets))))
    return sorted(names.union(imported_names(code)) if "import" in code else names)


def _may_bind_more(rounded: str) -> bool:
    """Rules out most long tables at once: in `name = call(...)` the arguments bind nothing."""
    return ";" in rounded or ":=" in rounded or _FURTHER_TARGET.search(rounded) is not None


def _assigned(code: str, rounded: str) -> list[str]:
    """What stands before each `=` that is outside brackets."""
    targets = []
    start = counted = depth = 0
    for separator in _SEPARATOR.finditer(code):
        position = separator.start()
        depth += bracket_balance(rounded, counted, position)
        counted = position
        if depth:
            continue
        if separator[0] == "=":
            annotated = _ANNOTATED.match(code, start, position)
            if annotated and not iskeyword(annotated[1]):
                targets.append(annotated[1])
            else:
                targets.append(code[start:position].rstrip("-+*/|&@%^<>"))
        start = position + 1
    return targets
