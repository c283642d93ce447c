"""The two tables in docs/statistics.md that sum up the table of `make calibration`.

`python -m benchmarks.calibration_summary` writes them into that page, and a test checks that it
has them. They are means and extremes of the full table's rounded cells.
"""

import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
FULL_TABLE = ROOT / "results/calibration/table.md"
PAGE = ROOT / "docs/statistics.md"
ADDED_VALUE_LINK = "[add to the covariates](nuisance.md#do-the-scans-add-anything)"


def rows_under(heading, text):
    """The rows of a section's table, each a dictionary by column, with its number of `Studies`."""
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    n_studies = re.search(r"(\d+) null studies", section)[1]
    header, _rule, *lines = (line for line in section.splitlines() if line.startswith("|"))
    rows = []
    for line in lines:
        row = dict(zip(cells_of(header), cells_of(line), strict=True))
        row["Design"] = row["Design"] or rows[-1]["Design"]  # it is named in its first row only
        rows.append(row | {"Studies": n_studies})
    return rows


def cells_of(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


def first_figures(rows, column):
    """Those before the slash in cells such as `4.5 / 90`: the false positives, not the power."""
    return np.array([float(row[column].split(" / ")[0]) for row in rows])


def coverages(rows):
    """Both figures of each cell, without and with an effect."""
    return np.array([float(figure) for row in rows for figure in row["Coverage"].split(" / ")])


def false_positives(label, rows):
    by_test = [first_figures(rows, test) for test in ("Permutation", "Family-wise", "Comparison")]
    n_designs = len({row["Design"] for row in rows})
    cells = [f"{rates.mean():.1f}% ({rates.max():.1f}%)" for rates in by_test]
    return f"| {label} | {n_designs} | {rows[0]['Studies']} | {' | '.join(cells)} |"


def at_least_95(label, rates):
    return f"| {label} | at least 95% | {rates.mean():.1f}% | {rates.min():.1f}% |"


def at_most_5(label, rates):
    return f"| {label} | at most 5% | {rates.mean():.1f}% | {rates.max():.1f}% |"


def summary_tables(text):
    """The table of false positives and that of the other checks, each as a list of lines."""
    simulated = rows_under("Simulated studies", text)
    centred = [row for row in simulated if "centred" in row["Design"]]
    hold_out = rows_under("A hold-out", text)
    added = rows_under("What the features add to the covariates", text)
    # Where age is recorded with error, the scans really do add to it.
    added = [row for row in added if "reliability" not in row["Design"]]
    added_real = [row for row in added if row["Design"].startswith("Real scans")]
    added_simulated = [row for row in added if row not in added_real]

    of_false_positives = [
        "| Studies with no effect | Designs | Studies per design | Permutation test | Family-wise "
        "| Paired comparison |",
        "|---|--:|--:|--:|--:|--:|",
        false_positives("Simulated, cross-validated", simulated),
        false_positives("Those of them with `centre: subject`", centred),
        false_positives("Simulated, scored on a hold-out", hold_out),
        false_positives(
            "Real scans with unequal variances, personal effects, drifting trials, families, sites "
            "or covariates",
            rows_under("Real scans where rows are not exchangeable", text),
        ),
        false_positives(
            "Real scans whose acquisition differs with the labels",
            rows_under("Real scans whose acquisition follows the labels", text),
        ),
    ]
    of_other_checks = [
        "| How often | Should be | Mean | Worst |",
        "|---|--:|--:|--:|",
        at_least_95(
            "The interval of a cross-validated score contains the truth", coverages(simulated)
        ),
        at_least_95("The same, with `centre: subject`", coverages(centred)),
        at_least_95("The interval of a hold-out score contains the truth", coverages(hold_out)),
        at_least_95(
            "The interval of a difference on a hold-out contains the truth",
            100 - first_figures(hold_out, "Equals"),
        ),
        at_most_5(
            "Two variants with equally strong effects are declared different",
            first_figures(simulated, "Equals"),
        ),
        at_most_5(
            f"The scans are falsely said to {ADDED_VALUE_LINK}",
            first_figures(added_simulated, "Adds"),
        ),
        at_most_5(
            "The same, on real scans with invented targets", first_figures(added_real, "Adds")
        ),
        at_least_95(
            "The interval of the added value contains the truth", coverages(added_simulated)
        ),
    ]
    return of_false_positives, of_other_checks


def updated_page():
    """The page, with each table that starts with one of our headers made anew."""
    page = PAGE.read_text(encoding="utf-8")
    for lines in summary_tables(FULL_TABLE.read_text(encoding="utf-8")):
        before, from_table = page.split(lines[0])
        _, after = from_table.split("\n\n", maxsplit=1)
        page = before + "\n".join(lines) + "\n\n" + after
    return page


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
