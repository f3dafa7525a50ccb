"""Values as YAML text. A draft is written by hand, since a YAML library would drop its comments."""

import json
import re


def quoted(text: str) -> str:
    """A YAML value, in quotes only if it needs them."""
    return text if re.fullmatch(r"[\w./][\w./-]*", text) and text != "null" else json.dumps(text, ensure_ascii=False)


def listed(texts: list[str]) -> str:
    """A list on one line.

    Examples
    --------
    >>> print(listed(["LumA", "claudin low", "null"]))
    [LumA, "claudin low", "null"]
    """
    return f"[{', '.join(map(quoted, texts))}]"


def one_or_listed(texts: list[str]) -> str:
    """A lone value by itself, and several as a list."""
    return quoted(texts[0]) if len(texts) == 1 else listed(texts)


def comment(text: str, indent: int = 0) -> list[str]:
    """A comment for each line of some text, which may hold a user's cells."""
    lines = ("".join(filter(str.isprintable, line)).strip() for line in text.splitlines())
    return [f"{' ' * indent}# {line}" for line in lines]
