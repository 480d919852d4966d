"""The roles of columns, and the names that people give to each."""

import re
from typing import Literal, TypeAlias

from sdopt.io.text.spelling import fold

Role: TypeAlias = Literal["bag", "label", "id", "feature", "ignored"]


# Column names as `name_key` writes them.
BAG_NAME = re.compile(r"(id)?bags?(ids?|name|no|number)?")
LABEL_NAME = re.compile(r"(bag|true|class)?(labels?|class)|target|outcome|diagnosis|species")
# What bags are made of in the field's applications: a bag where it repeats, else a row's id.
UNIT_NAME = re.compile(
    r"(molecule|mol|compound|cm?pd|patient|slide|image|document)(id|name|no|nr|number|code)?"
)
ID_NAME = re.compile(
    r"id|name|row|index|unnamed0|(instance|conformation|conformer|sample)(code)?(id|name|no|number)?"
    r"|conf(id|no|nr|number)"
)
REMARK_NAME = re.compile(
    r"notes?|comments?|remarks?|description|smiles|inchi(key)?|instancelabels?"
)
DISTANCE_NAME = re.compile(r".*(distances?|dissimilarity)(k?m|miles)?|(sq|eucl\w*)?dist")
_ROLE_NAMES = (BAG_NAME, LABEL_NAME, UNIT_NAME, ID_NAME)
_ID_SUFFIX = re.compile(r".*([ _.-](?i:id)|[a-z]I[dD])|(?i:conf\.? ?#)")


def name_key(name: str) -> str:
    """A column's name in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", fold(name))


def names_a_role(name: str) -> bool:
    """Whether a column of this name holds bags, labels or ids."""
    return any(pattern.fullmatch(name_key(name)) for pattern in _ROLE_NAMES) or names_an_id(name)


def names_an_id(name: str) -> bool:
    """Whether this is a name such as ``id``, ``conformer`` or ``SampleID``."""
    return bool(ID_NAME.fullmatch(name_key(name)) or _ID_SUFFIX.fullmatch(name))
