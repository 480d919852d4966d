"""Puts a deliberate fault into sdopt's running code, by editing its source text in memory."""

import gc
import importlib
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType


@contextmanager
def fault(module, right, wrong):
    """Within the block, `module` behaves as if its source said `wrong` in place of `right`.

    Each function keeps its identity and gets new code, so every importer sees the fault.
    """
    path = importlib.import_module(module).__file__
    source = Path(path).read_text(encoding="utf-8")
    if source.count(right) != 1:
        raise LookupError(f"{right!r} occurs {source.count(right)} times in {module}, not once.")
    before, after = (
        _code_objects(compile(text, path, "exec", dont_inherit=True))
        for text in (source, source.replace(right, wrong))
    )
    changed = {old: new for old, new in zip(before, after, strict=True) if old != new}
    originals = {
        function: function.__code__
        for function in gc.get_referrers(vars(importlib.import_module(module)))
        if type(function) is FunctionType and function.__code__ in changed
    }
    if not originals:
        raise LookupError(f"{right!r} is in no function of {module}.")
    try:
        for function, code in originals.items():
            function.__code__ = changed[code]
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code


def _code_objects(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_objects(constant)
