import pytest

from recta.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in a scratch folder. It gives what was printed, or with `fails` the error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run
