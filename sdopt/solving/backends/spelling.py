"""A solver with its options in one string, such as ``"scs[acceleration_lookback=0]"``."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import cvxpy as cp

from sdopt._base.validation import as_count
from sdopt.solving.backend import Answer, Backend, Settings

_SPELLING = re.compile(r"(.*?\w)\s*\[(\s*(?:\w+\s*=.*)?)\]", re.DOTALL)
_TOKEN = re.compile(r"""(?<=[=,:(\[{])\s*(?:"[^"]*"|'[^']*')|.""", re.DOTALL)
_CONSTANTS = {"true": True, "false": False}


@dataclass(frozen=True)
class Spelling:
    """A solver's name, and each of its options as it was written."""

    name: str
    written: Mapping[str, str]

    @classmethod
    def of(cls, text: str) -> Self:
        match = _SPELLING.fullmatch(text := text.strip())
        name, listed = match.groups() if match else (text, "")
        pairs = [map(str.strip, item.partition("=")) for item in split_outside_brackets(listed)]
        written = {key: value for key, _, value in pairs}
        is_sound = all(key.isidentifier() and value for key, value in written.items())
        if not is_sound or len(written) < len(pairs) or re.search(r"[][=]", name.split(":")[-1]):
            raise ValueError(
                f"The solver {text!r} cannot be read. Write each option once, as in "
                "'scs[alpha=1.8,normalize=false]'."
            )
        return cls(name, written)

    @property
    def suffix(self) -> str:
        """The options in their brackets, without spaces between them; empty if there are none."""
        listed = ",".join(f"{key}={value}" for key, value in self.written.items())
        return listed and f"[{listed}]"

    @property
    def options(self) -> dict[str, Any]:
        return {key: _value(text) for key, text in self.written.items()}


@dataclass(frozen=True)
class Configured:
    """A back end with options of its own, which its name shows. Any back end takes `max_iter`."""

    backend: Backend
    options: Mapping[str, Any]
    suffix: str

    @property
    def name(self) -> str:
        return f"{self.backend.name}{self.suffix}"

    def solve(self, problem: cp.Problem, settings: Settings) -> Answer:
        return self.backend.solve(problem, self.applied_to(settings))

    def applied_to(self, settings: Settings) -> Settings:
        options, steps = dict(self.options), settings.max_iter
        if "max_iter" in options:
            own = as_count(options.pop("max_iter"), "max_iter")
            steps = min(own, steps or own)
        return replace(settings, max_iter=steps, options={**settings.options, **options})


def unwrapped(backend: Backend, settings: Settings) -> tuple[Backend, Settings]:
    """The back end that does the work, and the settings that it gets."""
    if isinstance(backend, Configured):
        return backend.backend, backend.applied_to(settings)
    return backend, settings


def split_outside_brackets(text: str) -> list[str]:
    """The items of a list, whose commas inside brackets and quoted values separate nothing."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def _value(text: str) -> Any:
    """A number, a truth value or any other Python literal; or else the word itself."""
    for read in (int, float, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return read(text)
    return _CONSTANTS.get(text.lower(), text)
