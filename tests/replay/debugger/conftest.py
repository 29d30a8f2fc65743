import pytest


@pytest.fixture
def debug(cli):
    """Runs debugger commands on the paths, which may be followed by options, and gives each one's JSON."""

    def run(arguments, *commands):
        typed = [part for command in commands for part in ("-c", command)]
        return cli("debug", *arguments, "--json", *typed).json_lines

    return run
