"""How a command ends. Scripts depend on these numbers; click gives 2 for wrong usage."""

import click

FAILED = 1
WAITING = 3
NO_ANSWER = 4
WORKING = 5
INTERRUPTED = 130


class BadInput(click.ClickException):
    """Wrong usage whose message holds the cure, so that no usage text is needed."""

    exit_code = 2
