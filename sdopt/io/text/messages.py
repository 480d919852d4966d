"""Phrases that messages share."""


def listing(items: list[str], most: int = 6) -> str:
    """The first few items, quoted, for a message."""
    shown = ", ".join(map(repr, items[:most]))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as ``1 bag`` or ``1,200 bags``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
