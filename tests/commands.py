"""The `rtdoa` command inside the test's own process, which saves its start-up."""

import json

from click.testing import CliRunner

from rtdoa.cli import main


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def json_lines(*arguments, status=0):
    return [json.loads(line) for line in command(*arguments, "--format", "jsonl", status=status).stdout.splitlines()]


def refusal(*arguments):
    """The message with which input is refused."""
    result = command(*arguments, status=2)
    assert not result.stdout
    return result.stderr
