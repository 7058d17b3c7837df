"""Rewrites the tables of docs/performance.md and draws its chart, from saved times."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import chart, tables
from bench.results import Result, read_csvs

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
# The words are a key of `_TABLES`, and then the suites to show if not all.
BLOCK = re.compile(r"(<!-- Written by bench\.report: ([^>]*?) -->\n).*?(<!-- End\. -->)", re.DOTALL)
_TABLES = {
    "suites": tables.score_table,
    "losses": tables.loss_table,
    "errors": tables.error_table,
    "cases": tables.case_tables,
}


def rewrite(page: str, results: Sequence[Result]) -> str:
    def fill(block: re.Match[str]) -> str:
        kind, *suites = block[2].split()
        if kind not in _TABLES:
            raise ValueError(f"the page asks for {kind!r}, which is none of {list(_TABLES)}")
        shown = [each for each in results if not suites or each.case.suite in suites]
        return f"{block[1]}\n{_TABLES[kind](shown)}\n\n{block[3]}"

    text, blocks = BLOCK.subn(fill, page)
    if not blocks:
        raise ValueError("the page marks no table as written by bench.report")
    return text


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument(
        "csv",
        nargs="+",
        type=Path,
        help="from `python -m bench --csv`; a later file replaces the cases of an earlier one",
    )
    parser.add_argument(
        "--page", type=Path, default=PAGE, help="the chart goes beside it, with the suffix .svg"
    )
    flags = parser.parse_args(arguments)
    try:
        results, missing = read_csvs(flags.csv)
        if not results:
            raise ValueError("the files hold no case of cases.csv")
        page = rewrite(flags.page.read_text(encoding="utf-8"), results)
        flags.page.write_text(page, encoding="utf-8")
        flags.page.with_suffix(".svg").write_text(chart.draw(results), encoding="utf-8")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(tables.score_table(results))
    if missing:
        print(f"warning: left out, for want of a time: {', '.join(missing)}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
