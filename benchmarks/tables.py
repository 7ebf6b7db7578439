"""Tables as the manual shows them."""

import argparse


def markdown(header: list, rows: list[list]) -> str:
    """A Markdown table whose first column is text and whose others are figures."""
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, rule, *rows])


def print_chosen_tables(description, tables):
    """Run the functions that the command line names, or all of them, and print their tables."""
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(by_name), help=f"of {list(by_name)}")
    for name in parser.parse_args().tables:
        print(by_name[name](), end="\n\n", flush=True)
