"""What edge lists have beyond CSV: comments on any line, and NetworkX's attributes."""

import re

from sdopt._base.memory import require_memory
from sdopt.io.formats.source import Source

_HASHTAG_NODE = re.compile(r'^[^\s,;%]+[,;\t ]"?#\w', re.MULTILINE)
_ATTRIBUTES = re.compile(r"\{('.*)?\}[ \t]*$", re.MULTILINE)
_WEIGHT = re.compile(r"'weight': (?:np\.\w+\()?([^,})]+)")


def plain_edges(source: Source) -> Source:
    """The same lines, with comments emptied and ``{'weight': 2}`` made 2."""
    require_memory(10 * source.size, f"Reading {source.name}", "Save it with scipy.sparse.")
    with source.text() as stream:
        text = stream.read()
    if "#" in text or "%" in text:
        marks = r"%|#(?!\w)" if _HASHTAG_NODE.search(text) else "[%#]"
        text = re.sub(rf"(?m)^[ \t]*({marks}).*|[ \t]+# [^\"\n]*$", "", text)
    if "{" in text:
        if "'distance':" in text and "'weight':" not in text:
            raise distances_for_weights(f"{source.name}: the attribute 'distance'")
        text = _ATTRIBUTES.sub(_weight, text)
    return Source(source.name, text.encode(), "utf-8")


def distances_for_weights(what: str) -> ValueError:
    """The refusal of weights that are larger for nodes further apart."""
    return ValueError(
        f"{what} looks like distances, but a graph's weights must be larger for nodes that are "
        "more alike. Convert each distance d, as with exp(-(d / median)^2)."
    )


def _weight(attributes: re.Match[str]) -> str:
    found = _WEIGHT.search(attributes[0])
    return found[1] if found else "1"
