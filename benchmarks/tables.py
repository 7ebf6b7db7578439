"""Tables as the manual shows them."""


def markdown(header: list, rows: list[list]) -> str:
    """A Markdown table whose first column is text and whose others are figures."""
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, rule, *rows])
