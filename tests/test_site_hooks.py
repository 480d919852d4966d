"""The site's maths is MathML that browsers lay out as LaTeX would."""

import runpy
from pathlib import Path

import pytest

pytest.importorskip("latex2mathml", reason="the site needs the dev extra")
HOOKS = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "theme" / "hooks.py"))


@pytest.mark.parametrize(
    ("latex", "markup"),
    [
        (r"\frac12\lVert w\rVert", 'stretchy="false">‖</mo><mi>w</mi>'),
        (r"\min_w w", "<munder><mo>min</mo><mi>w</mi></munder>"),
        (r"\texttt{gap\_}", ">gap_<"),
        (r"z\tanh g", '<mi>tanh</mi><mspace width="0.17em"/>'),
        (
            r"\sum\nolimits_i \mathtt{a\_b}",
            '<mi>i</mi></munder><mtext mathvariant="monospace">a_b<',
        ),
        ("a &lt; b", "<mo>&lt;</mo>"),
    ],
)
def test_maths(latex, markup):
    assert markup in HOOKS["on_page_content"](rf'<div class="arithmatex">\[{latex}\]</div>')


def test_a_literal_block_leaves_no_double_colon():
    assert HOOKS["on_page_content"]("<p>It is::</p><p>::</p>") == "<p>It is:</p>"
