import pytest

from cloze_reader.report.__main__ import main


@pytest.fixture
def refused(capsys):
    """Run the command, which must end with status 2 and one line, and return that line."""

    def run(*arguments):
        with pytest.raises(SystemExit, match="2"):
            main(list(map(str, arguments)))
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run
