"""`python -m fitline` is the `fitline` command."""

from fitline.cli import main

main()
