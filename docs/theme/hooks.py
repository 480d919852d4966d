"""MkDocs hooks: the README is the home page, and maths becomes MathML, so the site needs no CDN."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
RELATION = re.compile(r"<mi>(&#x02A(?:AF|B0);)</mi>")  # ⪯ and ⪰, which it takes for letters


def on_files(files, config):
    readme = Path(config.config_file_path).with_name("README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))


def on_page_content(content, **_):
    def mathml(match):
        # The converter knows LaTeX's aligned environment as split.
        latex = html.unescape(match[2]).replace("{aligned}", "{split}")
        markup = convert(latex, display="block" if match[1] == "div" else "inline")
        return RELATION.sub(r"<mo>\1</mo>", markup)

    return MATHS.sub(mathml, content)
