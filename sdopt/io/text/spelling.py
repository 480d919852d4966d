"""Spellings that mean the same: letter case, missing values, yes and no."""

import unicodedata

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "n.a.", "n.d.", "nan", "null", "<na>"})
YES = frozenset({"yes", "y", "true", "t", "1"})
NO = frozenset({"no", "n", "false", "f", "0"})


def fold(text: str) -> str:
    """Text without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing(text: str) -> bool:
    """Whether a cell says that it has no value. ``Na`` is sodium."""
    return text.strip().lower() in MISSING and text != "Na"
