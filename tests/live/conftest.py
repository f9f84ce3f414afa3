import pytest

from tests.support import incidents


@pytest.fixture
def sentinel(tmp_path):
    """Runs the command in an empty folder. Keywords are environment variables."""

    def run(*arguments, status=0, **variables):
        done = incidents.sentinel(*arguments, env=variables, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run
