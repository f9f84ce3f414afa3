import os
import subprocess
import sys

import pytest


@pytest.fixture
def sentinel(tmp_path):
    """Runs the command in an empty folder. Keywords are environment variables."""

    def run(*arguments, status=0, **variables):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "sentinel_cli", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run
