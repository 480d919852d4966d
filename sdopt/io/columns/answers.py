"""The words in which people answer "are these two alike?", and ask it."""

import re
import warnings

import numpy as np

from sdopt._base.arrays import Indices
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.text.column_names import DISTANCE_NAME, name_key
from sdopt.io.text.numbers import spelling_key
from sdopt.io.text.spelling import MISSING, NO, YES

_MUST_LINK = {"ml", "must", "mustlink", "link", "linked"}
_CANNOT_LINK = {"cl", "cannot", "nolink", "notlinked"} | {
    f"{denial}link" for denial in ("cannot", "cant", "mustnot", "donot", "dont", "not")
}
_ALIKE = _MUST_LINK | {"same", "similar", "alike", "s", "sim", "match", "together"}
_UNLIKE = _CANNOT_LINK | {"different", "dissimilar", "unlike", "d", "diff", "dissim", "apart"}
_UNLIKE |= {"notsimilar", "notsame", "nonmatch", "nomatch", "mismatch", "separate"}
_UNSURE = {"unsure", "not sure", "unknown", "maybe", "skip", "don't know", "dont know", "-", "??"}
_ANSWERS = (
    dict.fromkeys(YES | _ALIKE, 1)
    | dict.fromkeys(NO | _UNLIKE | {"-1"}, -1)
    | dict.fromkeys(MISSING | _UNSURE, 0)
)

_ANSWER_NAME = re.compile(
    r"(is|are)?(answers?|similar(ity)?|same(class|cluster)?|alike|match|label|y"
    r"|differ(ent)?|(dis|not)similar|(must|cannot)link)"
)
# Any other column could have one of these names too.
_POSSIBLE_ANSWER_NAME = re.compile(
    r"(is|are)?(dissimilarity|distance|link(ed)?|ml|cl|mlcl|(constraint|link)?(type|kind)"
    r"|constraints?|relation|(dis)?sim|diff|together|apart|separate|(mis|non?)match|must|cannot)"
)
_SAYS_UNLIKE = re.compile(
    r"differ|dissimilar|unlike|not(the)?(same|similar|alike)|(cannot|cant|mustnot|no)link|cannot"
    r"|distan(ce|t)|apart|separate|(mis|non?)match|^(is)?(dist|diff|dissim|far|cl)$|(?<=ml)cl$"
)
_SAYS_ALIKE = re.compile(r"same|similar|alike|match|must|together|^ml")
_LEGEND = re.compile(r"[(\[].*|=.*")


def answer_of(text: str) -> int | None:
    """+1 for yes or similar, -1 for the opposite, 0 for unsure, and None for any other text."""
    return _ANSWERS.get(_key(text))


def is_outright(text: str) -> bool:
    """Whether an answer means the same whichever way the question is put."""
    return _key(text) in _ALIKE | _UNLIKE


def is_constraint(text: str) -> bool:
    """Whether an answer is in the words of constrained clustering."""
    return _key(text) in _MUST_LINK | _CANNOT_LINK


def _key(text: str) -> str:
    """must_link, Must-Link and MUST LINK are one word."""
    key = spelling_key(text).replace("’", "'")
    return joined if (joined := re.sub(r"[ _'‐–-]", "", key)) in _ALIKE | _UNLIKE else key


def names_answers(name: str) -> bool:
    """Whether a column of this name holds the answers."""
    return bool(_ANSWER_NAME.fullmatch(name_key(name)))


def may_name_answers(name: str) -> bool:
    """Whether this is such a name, or one like ``type`` that the content must bear out."""
    return names_answers(name) or bool(_POSSIBLE_ANSWER_NAME.fullmatch(name_key(name)))


def holds_answers(words: Words) -> bool:
    """Whether the column has more answers than other text."""
    return len(_others(words)) < len(words.rows_where(answer_of))


def read_signs(table: Sheet, column: int) -> Indices:
    """For each row, +1 for similar, -1 for dissimilar and 0 for no answer."""
    words = table.words(column)
    if len(odd := _others(words)):
        raise ValueError(
            f"{table.place(odd[0], column)}: {words[odd[0]]!r} is not an answer. Write yes or no "
            "(or same/different, similar/dissimilar, ML/CL, true/false, 1/0), or leave it blank."
        )
    keys = [spelling_key(value) for value in words.values]
    if {"0", "-1"} <= set(keys):
        row = words.rows_where(lambda text: spelling_key(text) == "0")[0]
        raise ValueError(
            f"{table.place(row, column)}: the answers mix 0 and -1, so 0 could mean dissimilar "
            "or unsure. Use one of them for dissimilar, and leave unsure answers blank."
        )
    if "-1" in keys and DISTANCE_NAME.fullmatch(name_key(table.title(column))):
        raise ValueError(
            f"{table.source}: under {table.title(column)!r}, -1 could mean either answer. Name the "
            "column 'similar' if 1 means similar, and 'different' if it does not."
        )
    signs = np.array([answer_of(value) for value in words.values], dtype=np.intp)
    yes_or_no = np.array([not is_outright(key) for key in keys])
    if signs[yes_or_no].any():
        signs[yes_or_no] *= _sign_of_yes(table.source, table.title(column))
    return signs[words.codes]


def _others(words: Words) -> Indices:
    return words.rows_where(lambda text: answer_of(text) is None)


def _sign_of_yes(source: str, name: str) -> int:
    """Under "Do they differ?" yes means dissimilar. "Same or different" leaves it in doubt."""
    if not _SAYS_UNLIKE.search(name_key(name)):
        return 1
    rest, denials = _SAYS_UNLIKE.subn(" ", name_key(_LEGEND.sub("", name)))
    if denials and not _SAYS_ALIKE.search(rest) and "=" not in name:
        return -1
    warnings.warn(
        f"{source}: under {name!r}, yes and 1 are read as similar. "
        "If they mean the opposite, name the column 'different'.",
        stacklevel=2,
    )
    return 1
