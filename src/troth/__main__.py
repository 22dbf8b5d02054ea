"""Lets `python -m troth` stand for the command."""

from troth.cli.app import main

main()
