"""The regular expressions of RE2, which TensorFlow and ONNX both use, as far as Python's engine can stand in."""

from __future__ import annotations

import re
from functools import lru_cache

from tfport.ir.errors import InvalidModelError, UnsupportedError

_ESCAPE = r"\\(?:x\{\w+\}|x\w\w|.)"
_CLASS = rf"\[\^?\]?(?:\[:\w+:\]|{_ESCAPE}|[^\]\\])*+\]"
_CHARACTER = rf"{_CLASS}|\\[dDsSwWfnrtv]|\\x\w\w|\\\W|[^\\\[\](){{}}|*+?^$]"
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r"\t ", "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-/:-@\[-`{-~", "space": r"\t-\r ",
    "upper": "A-Z", "word": "0-9A-Za-z_", "xdigit": "0-9A-Fa-f",
}  # fmt: skip
_CLASS_ITEMS = {f"[:{name}:]": members for name, members in _NAMED_CLASSES.items()} | {
    r"\s": r"\t\n\f\r ",
    r"\S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff",
    **{character: f"\\{character}" for character in "[&~|"},
}
_ITEMS = {"$": r"\Z", r"\z": r"\Z", r"\s": r"[\t\n\f\r ]", r"\S": r"[^\t\n\f\r ]", "{,": r"\{,"}


@lru_cache(maxsize=64)
def translate(pattern: str) -> re.Pattern[str] | None:
    """The same expression for Python; None if it uses Unicode classes, flags or quoting, which work otherwise there."""

    def item(match: re.Match[str]) -> str:
        text = match[0]
        if re.fullmatch(r"\(\?<?[=!]|\\[1-9]", text):
            raise InvalidModelError(f"the pattern {pattern!r} has {text!r}, which RE2's syntax does not allow")
        if text[0] == "[":
            return "[" + re.sub(rf"\[:\w+:\]|{_ESCAPE}|.", class_item, text[1:], flags=re.DOTALL)
        return _ITEMS.get(text, _code_point(text))

    def class_item(match: re.Match[str]) -> str:
        return _CLASS_ITEMS.get(match[0], _code_point(match[0]))

    if any(
        re.fullmatch(r"\\[pPQCB]|\[:\^|\(\?[-imsU<]\w?", m) for m in re.findall(r"\\.|\[:\^|\(\?(?!<[=!]).", pattern)
    ):
        return None
    try:
        return re.compile(re.sub(rf"{_CLASS}|\\[0-7]{{2,3}}|{_ESCAPE}|\(\?<?[=!]|\{{,|\$", item, pattern), re.ASCII)
    except (re.error, ValueError, OverflowError) as error:
        raise InvalidModelError(f"the pattern {pattern!r} is not a regular expression: {error}") from error


def _code_point(text: str) -> str:
    return f"\\U{int(text[3:-1], 16):08x}" if text.startswith("\\x{") else text


def matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).fullmatch(text) is not None


def replace(pattern: str, rewrite: str, text: str, *, everywhere: bool) -> str:
    """Unlike Python, RE2 skips an empty match that touches the match before it."""
    expression, parts, position, last_end = _compiled(pattern), [], 0, -1
    while position <= len(text) and (match := expression.search(text, position)):
        if match.end() == last_end:
            parts.append(text[position : position + 1])
            position += 1
            continue
        parts += [text[position : match.start()], rewritten(rewrite, match)]
        position = last_end = match.end()
        if not everywhere:
            break
    return "".join(parts) + text[position:]


def rewritten(rewrite: str, match: re.Match[str]) -> str:
    """`rewrite`, with the groups of the match in place of \\0 to \\9."""

    def escaped(found: re.Match[str]) -> str:
        if found[1] != "\\" and not (found[1].isdecimal() and int(found[1]) <= match.re.groups):
            raise InvalidModelError(f"the rewrite {rewrite!r} has {found[0]!r}, which is no group of the pattern")
        return "\\" if found[1] == "\\" else match[int(found[1])] or ""

    return re.sub(r"\\(.?)", escaped, rewrite, flags=re.DOTALL)


def single_character(pattern: str) -> tuple[re.Pattern[str], bool] | None:
    """For an ASCII pattern that matches one character, or a run of them: its translation, and whether it takes runs."""
    atom = rf"(?:{_CHARACTER})"
    form = re.fullmatch(rf"{atom}(\+)?|\({atom}(\+)?\)|(?:{atom}\|)+{atom}", pattern, re.DOTALL)
    if form is None or not pattern.isascii() or re.search(r"\\(x[^0-7]|[2-7])", pattern):
        return None
    expression = translate(pattern)
    return None if expression is None else (expression, bool(form[1] or form[2]))


def literal(pattern: str) -> str | None:
    """The one string that the pattern matches, if it is spelled without operators."""
    if not re.fullmatch(r"(?a:\\\W|[^\\\[\](){}|*+?^$.])+", pattern):
        return None
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)


def _compiled(pattern: str) -> re.Pattern[str]:
    if (expression := translate(pattern)) is None:
        raise UnsupportedError(f"tfport cannot evaluate the pattern {pattern!r} itself; apply it to a fed string")
    return expression
