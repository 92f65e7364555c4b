"""The commands under "Setup" in docs/cluster.md, read from that page. Each node has its own loopback address."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from support.ray_nodes import require_offline
from support.servers import start_server

from alphafuse import Client

ROOT = Path(__file__).parents[2]
NODE_ADDRESSES = ("127.0.0.2", "127.0.0.3")


def read_setup_commands(data_directory):
    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)[1]
    block = block.replace("HEAD", NODE_ADDRESSES[0]).replace("/var/lib/alphafuse", str(data_directory))
    return [command for line in block.splitlines() if (command := shlex.split(line, comments=True))]


def kill_session(session_id):
    for process in psutil.process_iter():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(process.pid) == session_id:
                process.kill()


@pytest.mark.slow
def test_documented_commands_start_a_cluster_that_indexes_and_searches(tmp_path):
    require_offline()
    shutil.copy(Path.home() / "ray_bootstrap_config.yaml", tmp_path)
    environment = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    generate_token, start_head, join_cluster, serve, index = read_setup_commands(tmp_path / "data")

    with ExitStack() as stack:

        def run_command(command, **variables):
            with (tmp_path / "output").open("w") as output:
                options = {"env": os.environ | environment | variables, "cwd": ROOT, "start_new_session": True}
                process = subprocess.Popen(command, stdout=output, stderr=output, **options)
            stack.callback(kill_session, process.pid)  # `ray start` leaves its node running
            assert process.wait() == 0, (tmp_path / "output").read_text()

        run_command(generate_token)
        run_command([*start_head, "--node-ip-address", NODE_ADDRESSES[0]])
        # Ray refuses to join with the 0 that tests/cluster/offline sets. With an address, it needs no route look-up.
        run_command([*join_cluster, "--node-ip-address", NODE_ADDRESSES[1]], RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")
        server = stack.enter_context(start_server(tmp_path / "data", *serve[2:], environment=environment))
        run_command(index)
        with Client(server.grpc) as client:
            nodes = [set(shard.nodes) for shard in client.describe_index("shop").shards]
            assert nodes == [{"a", "b"}] * 3
            assert "kettle" in client.search("shop", "kettle").hits[0].source["title"].lower()
