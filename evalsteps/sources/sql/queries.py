"""Where a query has a parameter. A colon in a string, a comment, a cast or an array's slice is none."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

WINDOW_START, WINDOW_END, AS_OF = "window_start", "window_end", "as_of"

_PARAMETER = rf"""(?<![\w:'"`\])]):(?:{WINDOW_START}|{WINDOW_END}|{AS_OF})(?![\w$])"""
_STANDARD_QUOTES = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_WITH_BACKSLASHES = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_DOLLARS = r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"
_ESCAPE_STRING = r"[eE]'(?:[^'\\]|\\.|'')*'"


@dataclass(frozen=True)
class _Syntax:
    quoted: str = _STANDARD_QUOTES  # a text or a quoted name, whole
    line_comment: str = "--"
    comments_nest: bool = False


_POSTGRES = _Syntax(f"{_ESCAPE_STRING}|{_DOLLARS}|{_STANDARD_QUOTES}", comments_nest=True)
_MYSQL = _Syntax(_WITH_BACKSLASHES, line_comment=r"--(?!\S)|\#")
_SYNTAXES = {
    **dict.fromkeys(("postgres", "postgresql", "duckdb", "cockroachdb"), _POSTGRES),
    **dict.fromkeys(("mysql", "mariadb"), _MYSQL),
    **dict.fromkeys(("sqlite", "mssql"), _Syntax(rf"{_STANDARD_QUOTES}|\[[^\]]*\]")),
    **dict.fromkeys(("bigquery", "clickhouse", "databricks", "hive", "redshift"), _Syntax(_WITH_BACKSLASHES)),
    "snowflake": _Syntax(f"{_DOLLARS}|{_WITH_BACKSLASHES}", line_comment="--|//"),
}


@dataclass(frozen=True)
class Query:
    """A query without a closing semicolon, since it may become a subquery."""

    pieces: tuple[str, ...]  # the text before, between and after the parameters
    names: tuple[str, ...]  # of the parameter after each piece but the last
    tokens: tuple[str, ...]  # without comments

    @classmethod
    def parse(cls, text: str, dialect: str) -> Self:
        text = text.strip()
        tokens = list(_tokens(text, _SYNTAXES.get(dialect, _Syntax())))
        end = tokens.pop().start() if tokens and tokens[-1].group() == ";" else len(text)
        pieces, names, start = [], [], 0
        for parameter in _parameters(tokens):
            pieces.append(text[start : parameter.start()])
            names.append(parameter.group()[1:])
            start = parameter.end()
        return cls((*pieces, text[start:end]), tuple(names), tuple(token.group() for token in tokens))

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset(self.names)

    def written(self, parameter: Callable[[str], str], piece: Callable[[str], str] = str) -> str:
        """The query as a driver wants it. The two functions write each parameter, and each piece of text between."""
        ends = [*map(parameter, self.names), ""]
        return "".join(piece(text) + end for text, end in zip(self.pieces, ends, strict=True))


def _tokens(text: str, syntax: _Syntax) -> Iterator[re.Match[str]]:
    comment = rf"(?P<line>(?:{syntax.line_comment})[^\n]*)|(?P<block>/\*)"
    pattern = re.compile(rf"{comment}|{syntax.quoted}|(?P<parameter>{_PARAMETER})|\w[\w$]*|\S", re.DOTALL)
    at = 0
    while token := pattern.search(text, at):
        at = _end_of_comment(text, token.end(), syntax) if token["block"] else token.end()
        if not (token["line"] or token["block"]):
            yield token


def _end_of_comment(text: str, start: int, syntax: _Syntax) -> int:
    depth = 1
    for mark in re.compile(r"\*/|/\*" if syntax.comments_nest else r"\*/").finditer(text, start):
        depth += 1 if mark.group() == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)


def _parameters(tokens: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """In `scores[:as_of]` the colon makes a slice, up to a column of that name. In `ARRAY[:as_of]` it does not."""
    is_subscript: list[bool] = []  # for each bracket that is open
    previous = ""
    for token in tokens:
        text = token.group()
        if text in ("[", "("):
            follows_a_value = re.search(r'[\w")\]]$', previous) and previous.lower() not in ("array", "in", "select")
            is_subscript.append(text == "[" and bool(follows_a_value))
        elif text in ("]", ")") and is_subscript:
            is_subscript.pop()
        elif token["parameter"] and not (is_subscript and is_subscript[-1]):
            yield token
        previous = text
