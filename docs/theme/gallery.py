"""MkDocs hooks: each script in problems/ becomes a page, a notebook and a card in the gallery.

Jupytext cuts a script into cells and writes the notebook. Markdown Exec runs the page's cells, so
one that raises fails a strict build.
"""

import ast
import html
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
from mkdocs.structure.files import File
from nbformat.v4 import new_markdown_cell

SCRIPTS = Path(__file__).parents[2] / "problems"
GUARD = '\nif __name__ == "__main__":\n'
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@dataclass(frozen=True)
class Example:
    """A script whose docstring is a title and an introduction."""

    path: Path

    @property
    def source(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def heading(self):
        title, _, introduction = ast.get_docstring(ast.parse(self.source)).partition("\n\n")
        return title.removesuffix("."), introduction

    @property
    def section(self):
        if self.path.stem.startswith("lesson_"):
            return "lessons"
        return "composed" if "sdopt.compose(" in self.source else "plain"

    def notebook(self):
        """The guard keeps `sdopt solve` from running the demonstration. A reader wants it run."""
        lines = self.source.splitlines(keepends=True)[ast.parse(self.source).body[0].end_lineno :]
        model, demonstration = "".join(lines).split(GUARD)
        script = f"# %%\n{model.strip()}\n\n# %%\n{textwrap.dedent(demonstration)}"
        notebook = jupytext.reads(script, fmt="py:percent")
        cells = [cell for cell in notebook.cells if cell.source.strip()]
        notebook.cells = [new_markdown_cell("# {}\n\n{}".format(*self.heading)), *cells]
        notebook.metadata = {"kernelspec": KERNEL}
        return notebook

    def page(self, folder):
        name = self.path.stem
        heading, *cells = self.notebook().cells
        downloads = (
            f'Download this as a <a href="{name}.ipynb" download>notebook</a> or a '
            f'<a href="{name}.py" download>script</a>, or go back to [the gallery](../gallery.md).'
        )
        setup = f"_show = __import__('sys').modules[{__name__!r}].Outputs({str(folder / name)!r})"
        blocks = [heading.source, downloads, run(setup, name)]
        for cell in cells:
            blocks += cell_blocks(cell.source, name) if cell.cell_type == "code" else [cell.source]
        return "\n\n".join(blocks)

    def card(self):
        name, title = self.path.stem, html.escape(self.heading[0])
        return f'<a href="gallery/{name}.html"><img src="gallery/{name}-1.png" alt="">{title}</a>'


class Outputs:
    """Shows what a notebook would after a cell: its last value, and its figures."""

    def __init__(self, stem):
        self.stem, self.figures = stem, 0
        Path(stem).parent.mkdir(parents=True, exist_ok=True)

    def __call__(self, value=None):
        shown = []
        if hasattr(value, "_repr_latex_"):
            latex = html.escape(value._repr_latex_().strip("$"))
            shown.append(f'<div class="arithmatex">\\[{latex}\\]</div>')
        elif value is not None:
            shown.append(value._repr_html_())
        for figure in map(plt.figure, plt.get_fignums()):
            self.figures += 1
            figure.savefig(path := Path(f"{self.stem}-{self.figures}.png"), dpi=110)
            titles = html.escape("; ".join(filter(None, (ax.get_title() for ax in figure.axes))))
            shown.append(f'<p><img src="{path.name}" alt="{titles}"></p>')
        plt.close("all")
        return "".join(shown)


def cell_blocks(code, session):
    """The code, what it prints, and what it shows."""
    last = ast.parse(code).body[-1]
    value = ast.unparse(last) if isinstance(last, ast.Expr) else "None"
    if value.startswith("print("):
        value = "None"
    statements = code if value == "None" else "\n".join(code.splitlines()[: last.lineno - 1])
    return [
        f"```python\n{code}\n```",
        run(statements or "pass", session, 'result="text"'),
        run(f"print(_show({value}), end='')", session, 'html="on"'),
    ]


def run(code, session, options=""):
    return f'```python exec="on" session="{session}" {options}\n{code}\n```'


def examples():
    return [Example(path) for path in sorted(SCRIPTS.glob("*.py"))]


def on_files(files, config):
    plt.switch_backend("agg")
    warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
    for example in examples():
        contents = {
            "md": example.page(Path(config.site_dir) / "gallery"),
            "ipynb": jupytext.writes(example.notebook(), "ipynb"),
            "py": example.source,
        }
        for suffix, content in contents.items():
            uri = f"gallery/{example.path.stem}.{suffix}"
            files.append(File.generated(config, uri, content=content))


def on_page_markdown(markdown, **_):
    for section in ("lessons", "plain", "composed"):
        if (place := f"<!-- {section} -->") in markdown:
            cards = "".join(each.card() for each in examples() if each.section == section)
            markdown = markdown.replace(place, f'<div class="gallery">{cards}</div>')
    return markdown
