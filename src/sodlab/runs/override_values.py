"""Reading the values of overrides, which a run's record keeps as the text that was typed."""

import re

# As in Hydra, what has a leading zero is a name.
_WHOLE = r"(0|[1-9]\d{0,99})"
_INTEGER = re.compile(rf"[-+]?{_WHOLE}")
_FLOAT = re.compile(rf"[-+]?({_WHOLE}(\.\d*)?|\.\d+)(e[-+]?\d\d?)?", re.IGNORECASE)
_BETWEEN_COMMAS = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|\{[^}]*\}|[^,])+""")


def as_number(text: str) -> float | None:
    """Return the number that a value spells, if it does."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else None


def comparable(text: str) -> object:
    """Return what is equal for two spellings of a value, such as `1e-3` and `0.001`."""
    if text.startswith("[") and text.endswith("]"):
        return tuple(comparable(item.strip(" '\"[]")) for item in text.split(","))
    if text.lower() in ("true", "false", "null"):
        return text.lower()
    return text if (number := as_number(text)) is None else number


def split_at_commas(text: str) -> list[str]:
    """Return the parts of a text between those commas that are not in quotes or brackets."""
    return [part.strip() for part in _BETWEEN_COMMAS.findall(text)]
