import json

import numpy as np
import pytest
from typer.testing import CliRunner

from clustknn_services.cli.app import app
from tests.study.tables import table_of, tastes


@pytest.fixture(scope="session")
def ratings(tmp_path_factory):
    """A ratings file with no times."""
    table, file = table_of(tastes()), tmp_path_factory.mktemp("study") / "ratings.csv"
    rows = np.column_stack((table.users, table.items, table.ratings))
    np.savetxt(file, rows, "%d", ",", header="user,item,rating", comments="")
    return file


@pytest.fixture(scope="session")
def clustknn():
    """Run a command in this process, and return what it printed: parsed, if that is JSON."""

    def run(command, source, flags="", **environment):
        result = CliRunner().invoke(
            app, [command, str(source), *flags.split()], env=environment, catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in flags else result.stdout

    return run
