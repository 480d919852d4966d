"""`sdopt report`: a benchmark run as tables and a web page."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sdopt.cli.messages import say
from sdopt.cli.tables import show

if TYPE_CHECKING:
    from sdopt.bench.tables import Table


def run(folder: Path, /, *, markdown: bool = False) -> None:
    """Summarise a benchmark run as tables, and write FOLDER/report.html.

    A run that is unfinished or still under way is reported as far as it goes.

    Example: `sdopt report results`

    Parameters
    ----------
    folder
        The --out folder of `sdopt bench`.
    markdown
        Print the tables in Markdown, with the times by instance and the setting.
    """
    from sdopt.bench import read_results, tables, write_report
    from sdopt.bench.measures import outcomes
    from sdopt.bench.results import read_machines

    page = write_report(folder)
    rows = read_results(folder)
    cases = outcomes(rows)
    shown = tables.summary_tables(cases)
    if markdown:
        tolerance = tables.headline_tolerance(cases)
        headline = cases[
            (cases["tolerance"] == tolerance) & (cases["form"] == cases["form"].iloc[0])
        ]
        shown.append(tables.times_table(f"Seconds at {tables.tier(tolerance)}", headline))
        shown.append(tables.setting_table(rows, read_machines(page.parent)))
        show("\n".join(table.markdown() for table in shown))
    else:
        for table in shown:
            _print(table)
    say(f"Wrote {page}")


def _print(table: "Table") -> None:
    import rich.box
    import rich.console
    import rich.table

    shown = rich.table.Table(
        title=table.title, title_justify="left", box=rich.box.SIMPLE_HEAD, pad_edge=False
    )
    for i, name in enumerate(table.header):
        side: Literal["left", "right"] = "left" if i < table.text_columns else "right"
        shown.add_column(name, justify=side, overflow="fold", no_wrap=i == 0)
    for line in table.lines:
        shown.add_row(*line)
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 120
    console.print(shown)
