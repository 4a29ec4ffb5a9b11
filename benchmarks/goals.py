"""A table of figures by tier, held to its goals."""

import sys

Column = dict[str, float]
Goals = dict[str, tuple[float, float]]  # the least and the most that a row may be


def print_and_check(table: dict[str, Column], goals: dict[str, Goals]) -> None:
    """Prints Markdown, and exits 1 on a missed goal."""
    print("| |", " | ".join(table), "|\n|---" + "|---:" * len(table) + "|")
    for row in dict.fromkeys(row for column in table.values() for row in column):
        cells = (f"{column[row]:.2f}" if row in column else "" for column in table.values())
        print(f"| {row} |", " | ".join(cells), "|")
    missed = [
        f"{name}: {row}"
        for name, column in table.items()
        for row, (least, most) in goals.get(name, {}).items()
        if not least <= column[row] <= most
    ]
    if missed:
        sys.exit("Missed: " + "; ".join(missed))
