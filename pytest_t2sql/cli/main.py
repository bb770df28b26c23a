"""Check and prepare text-to-SQL suites. To run one, use `pytest --t2sql`."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pytest_t2sql.core import secrets
from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.text import printable

COMMANDS = ("init", "audit", "roles", "diff", "export")
"""Each is a module here, with a docstring, `add_arguments(parser)` and `run(arguments) -> int`."""
_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may not be UTF-8
    secrets.register_environment()
    arguments = _parser(argv).parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # `t2sql ... | head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (T2SQLError, OSError) as error:
        print(printable(secrets.redact(f"t2sql: {error}")), file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Where `argv` names a command, the others are not imported."""
    parser = argparse.ArgumentParser(prog="t2sql", description=__doc__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        module = import_module(f"pytest_t2sql.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
