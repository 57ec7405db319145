"""Markdown tables, printed a row at a time."""


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")
