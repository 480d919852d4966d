"""The roles of columns, and the names that people give to each."""

import re
from functools import lru_cache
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
    r"|conf(id|no|nr|number)|row(names?|ids?|no|nr|num|number|index|labels?)|idx|[gu]uid"
    r"|identifier|id(no|nr|num|number|code)"
)
REMARK_NAME = re.compile(
    r"notes?|comments?|remarks?|description|smiles|inchi(key)?|instancelabels?"
)
DISTANCE_NAME = re.compile(r".*(distances?|dissimilarity)(k?m|miles)?|(sq|eucl\w*)?dist")
_ROLE_NAMES = (BAG_NAME, LABEL_NAME, UNIT_NAME, ID_NAME)
_ID_SUFFIX = re.compile(r".*([ _.-](?i:id)|[a-z]I[dD])|(?i:conf\.? ?#)")
# Names that a measurement can have too, so that the content must bear them out.
_LIKELY_ID = re.compile(
    r".*(id|identifier|[gu]uid)|id(?!le|ea|ent).*|level\d|unnamed\d+|indexlevel\d|ids|pk"
)
_ENDS_IN_ID = re.compile(
    r".*(acid|lipid|fluid|liquid|solid|humid|valid|rapid|hybrid|grid|paid|covid"
    r"|(ster|thyr|centr|caroten|flavon|flavan|alkal|sigm)oid)|aid|bid|mid|kid|void"
)
_POSSIBLE_ID = re.compile(
    r"(.* )?(no|nr|num|number|nummer|numero|code|key|idx|serial|ref|accession|barcode)"
    r"|.{3,}(no|nr|number|nummer|code)|s ?no|sl ?no|(.* )?#|n°"
    r"|(case|subject|subj|participant|respondent|record|obs|observation|seqn?|entry|specimen"
    r"|customer|user|student|employee|account|item|mrn)( ?(index|num|key))?"
)


def name_key(name: str) -> str:
    """A column's name in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", fold(name))


def names_a_role(name: str) -> bool:
    """Whether a column of this name holds bags, labels or ids."""
    return any(pattern.fullmatch(name_key(name)) for pattern in _ROLE_NAMES) or names_an_id(name)


def names_an_id(name: str) -> bool:
    """Whether this is a name such as ``id``, ``conformer`` or ``SampleID``."""
    return bool(ID_NAME.fullmatch(name_key(name)) or _ID_SUFFIX.fullmatch(name))


def likely_names_ids(name: str) -> bool:
    """Whether this is a name such as ``customerid`` or pandas' ``level_0``, unlike ``acid``."""
    last = re.split(r"[\W_]+", fold(name))[-1]
    return bool(_LIKELY_ID.fullmatch(name_key(name)) and not _ENDS_IN_ID.fullmatch(last))


@lru_cache(maxsize=2**14)
def may_name_ids(name: str) -> bool:
    """Whether this is a name such as ``Case no.``, ``serial`` or ``subject``."""
    words = fold(re.sub(r"[_.:-]|(?<=[a-z])(?=[A-Z#])", " ", name))
    return likely_names_ids(name) or bool(_POSSIBLE_ID.fullmatch(words))
