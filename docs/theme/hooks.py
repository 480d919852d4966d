"""MkDocs hooks: the README is the home page, and maths becomes MathML, so the site needs no CDN."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
THIN = '<mspace width="0.17em"/>'
TIGHT = r'<mo lspace="0" rspace="0" stretchy="false">\g<sign></mo>'

# Each table of (pattern, replacement) is applied in order.
LATEX = (
    (r"\{aligned\}", "{split}"),  # the converter's name for it
    (r"(?s)\\begin\{pmatrix\}.*?\\end\{pmatrix\}", r"{\g<0>}"),  # brackets of its own height
    (r"\\mathbf 1", "𝟏"),
    (r"\\nolimits", ""),  # the converter has neither of these
    (r"\\mathtt", r"\\texttt"),
)
# Browsers space and stretch every operator that the converter does not mark otherwise.
MATHML = (
    (r"\\_", "_"),
    (r"<mi>(⪯|⪰)</mi>", r"<mo>\1</mo>"),
    (r"<mo>(∞)</mo>", r"<mi>\1</mi>"),
    (r"<mi>([Γ-Ω])</mi>", r'<mi mathvariant="normal">\1</mi>'),
    (r"<mo[^>]*>(?P<sign>[|‖/])</mo>", TIGHT),
    (r"(<mo[^>]*>[(\[{,=≤≥]</mo>(?:<mtext>\s</mtext>)?)<mo>(?P<sign>[−+])</mo>", rf"\1{TIGHT}"),
    (r"(</mtext>)<mo>−</mo>", r'\1<mo lspace="0.22em" rspace="0.22em">−</mo>'),
    (r"<mo>([a-z]{2,})</mo>(?=<mo)", r'<mo lspace="0.17em" rspace="0">\1</mo>'),
    (r"(</m[in]>|</mstyle>)(?=<mi>[a-z]{3,}</mi>)", rf"\1{THIN}"),
    (r"(?<!<msub>)(<mi>[a-z]{3,}</mi>)(?!<mo)", rf"\1{THIN}"),
)
DISPLAY = ((r"<msub>(<mo>(?:min|max|sup)</mo>.*?)</msub>", r"<munder>\1</munder>"),)
# What numpydoc leaves behind: the :: before a literal block, and a dash before no description.
DOCSTRINGS = ((r"<p>::</p>", ""), (r"::</p>", ":</p>"), (r"–(\s*<div[^>]*>\s*</div>)", r"\1"))


def on_files(files, config):
    readme = Path(config.config_file_path).with_name("README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))


def on_page_content(content, **_):
    return rewritten(MATHS.sub(mathml, content), DOCSTRINGS)


def mathml(match):
    block = match[1] == "div"
    latex = rewritten(html.unescape(match[2]), LATEX)
    markup = convert(latex, display="block" if block else "inline")
    markup = re.sub(r"&#x\w+;", lambda entity: html.escape(html.unescape(entity[0])), markup)
    return rewritten(markup, DISPLAY + MATHML if block else MATHML)


def rewritten(text, rules):
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text
