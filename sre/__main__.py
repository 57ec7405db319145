"""`python -m sre`."""

from sre.cli import main

main()
