"""A real `slurmctld` on loopback, with made-up nodes, no `slurmd` and a `munged` of its own."""

import getpass
import ipaddress
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.programs import find, free_port, running, wait_for

NODES, CORES_PER_NODE, GPUS_PER_NODE = 8, 32, 8
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost({address})
SlurmctldPort={port}
SlurmdPort={unused_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
MailProg=/bin/true
SlurmdTimeout=0
SelectType=select/cons_tres
GresTypes=gpu
NodeName=DEFAULT Sockets=2 CoresPerSocket={cores_per_socket} ThreadsPerCore=2 Gres=gpu:{gpus} State=IDLE
{nodes}
PartitionName=atlas Nodes=n[1-{count}] Default=YES
PartitionName=renamed Nodes=n[1-{count}]
"""


@dataclass
class Slurm:
    env: dict[str, str]

    def run(self, *command, check=True, input=None, **env):
        done = subprocess.run(command, env=self.env | env, input=input, capture_output=True, text=True, timeout=60)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def reservations(self):
        """Each reservation's fields, by its name."""
        lines = self.run("scontrol", "--oneliner", "show", "reservation").stdout.splitlines()
        found = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]
        return {fields["ReservationName"]: fields for fields in found if fields}


@contextmanager
def slurm():
    slurmctld, munged = (find(name, folders=["/usr/sbin"]) for name in ("slurmctld", "munged"))
    find("scontrol")
    # Slurm listens either everywhere or at the address of the machine's name.
    address = socket.gethostbyname(socket.gethostname())
    if not ipaddress.ip_address(address).is_loopback:
        pytest.skip("slurmctld cannot be kept to loopback, since this machine's name has another address")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(32))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        command = [munged, "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        stack.enter_context(running(command, stderr=subprocess.DEVNULL))
        wait_for((folder / "munge.socket").exists)
        text = CONFIGURATION.format(
            address=address,
            port=free_port(),
            unused_port=free_port(),
            user=getpass.getuser(),
            folder=folder,
            cores_per_socket=CORES_PER_NODE // 2,
            gpus=GPUS_PER_NODE,
            count=NODES,
            nodes="\n".join(f"NodeName=n{number} NodeAddr=127.0.1.{number}" for number in range(1, NODES + 1)),
        )
        (folder / "slurm.conf").write_text(text)
        cluster = Slurm({"PATH": os.environ["PATH"], "SLURM_CONF": str(folder / "slurm.conf"), "TZ": "UTC"})
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        stack.enter_context(running([slurmctld, "-D", "-c"], env=cluster.env, cwd=folder, **quiet))
        wait_for(lambda: "is UP" in cluster.run("scontrol", "ping", check=False).stdout, timeout_s=30)
        yield cluster
