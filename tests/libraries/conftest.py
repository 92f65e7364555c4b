"""These tests run in an environment with the libraries and without alphafuse. Run them with `make test-libraries`."""

import os

import pytest
from support import servers


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    servers.COMMAND[0] = os.environ["SERVER_PYTHON"]
    with servers.start_server(tmp_path_factory.mktemp("server") / "data") as server:
        yield server.http
