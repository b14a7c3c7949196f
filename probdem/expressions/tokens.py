"""The tokenizer: names, numbers, string literals and symbols."""

import re

from probdem.errors import InputError
from probdem.expressions.limits import MAX_DEPTH, MAX_TOKENS

type Token = re.Match[str]
_TOKEN_PATTERN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?
    |(?P<name>`(?:[^`\\]|\\.)+`|`[^`]+`|(?:[^\W\d]|\.)(?:[\w.]|::)*)
    |(?P<symbol>%/?\w*%|\*\*|[<>=!]=|\S)""",
    re.VERBOSE,
)
DEPTH_CHANGES = dict.fromkeys("({[", 1) | dict.fromkeys(")}]", -1)
_MAX_DISPLAY_LENGTH = 120
_TRUNCATED_LENGTH = 100


def tokenize_text(text: str) -> list[Token]:
    tokens: list[Token] = []
    depth = 0
    for token in _TOKEN_PATTERN.finditer(text):
        depth += DEPTH_CHANGES.get(token[0], 0)
        tokens.append(token)
        if depth < 0:
            break
        if depth > MAX_DEPTH:
            raise build_depth_error(text)
        if len(tokens) > MAX_TOKENS:
            raise InputError(
                f"{truncate_text(text)} is too long: the limit is {MAX_TOKENS:,} tokens.",
                code="limit_exceeded",
            )
    if depth:
        raise InputError(
            f"The brackets in {truncate_text(text)!r} are unbalanced.", code="syntax_error"
        )
    return tokens


def unquote_name(text: str) -> str:
    """Remove enclosing backticks, within which R escapes a backslash or a backtick."""
    return re.sub(r"\\([\\`])", r"\1", text[1:-1]) if text.startswith("`") else text


def escape_name(name: str) -> str:
    """Return `name` in backticks, as R writes it. The inverse of `unquote_name`."""
    return "`" + re.sub(r"([\\`])", r"\\\1", name) + "`"


def build_depth_error(text: str) -> InputError:
    return InputError(
        f"{truncate_text(text)} is nested too deeply: the limit is {MAX_DEPTH} levels.",
        code="limit_exceeded",
    )


def truncate_text(text: str) -> str:
    """Collapse whitespace and truncate `text` for use in a message."""
    text = " ".join(text.split())
    return text if len(text) <= _MAX_DISPLAY_LENGTH else f"{text[:_TRUNCATED_LENGTH]} ..."


def split_top_level(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` token outside brackets and string literals.

    >>> split_top_level("y ~ I(a | b) | ccode", "|")
    ['y ~ I(a | b)', 'ccode']
    """
    parts, depth, start = [], 0, 0
    for token in tokenize_text(text):
        depth += DEPTH_CHANGES.get(token[0], 0)
        if depth == 0 and token[0] == separator:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


class TokenCursor:
    """The tokens of `text`, and the index of the next one to be consumed."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize_text(text)
        self.index = 0

    def peek_token(self, offset: int = 0) -> str:
        """Return the text of the token `offset` after the next one, or "" past the end."""
        index = self.index + offset
        return self.tokens[index][0] if index < len(self.tokens) else ""

    def accept_token(self, *candidates: str) -> str:
        """Consume and return the next token if it is one of `candidates`; otherwise return ""."""
        token = self.peek_token()
        if token not in candidates:
            return ""
        self.index += 1
        return token

    def read_token(self) -> Token | None:
        """Consume and return the next token, or None past the end."""
        self.index += 1
        return self.tokens[self.index - 1] if self.index <= len(self.tokens) else None
