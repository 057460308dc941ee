"""A throw-away PostgreSQL and a throw-away Lineage server."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

LINEAGE = Path(os.environ.get("LINEAGE_BINARY", Path(__file__).parents[2] / "target/debug/lineage")).resolve()

Connection = psycopg.Connection[tuple[Any, ...]]


@contextmanager
def postgres(*settings: str) -> Iterator[Connection]:
    """It listens only on a socket in its own folder. A setting is `name=value`."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=owner", "--encoding=UTF8")
        options = " ".join(f"-c {shlex.quote(setting)}" for setting in ["listen_addresses=", "fsync=off", *settings])
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-k {folder} {options}")
        try:
            with psycopg.connect(host=folder, user="owner", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


class Lineage:
    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        self.url = url
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def run(self, *arguments: str) -> str:
        return subprocess.run(
            [LINEAGE, *arguments], cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def call(self, document: str, **variables: object) -> Any:
        body = json.dumps({"query": document, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"content-type": "application/json"})
        with self.opener.open(request) as response:
            reply = json.load(response)
        if "errors" in reply:
            raise RuntimeError(reply["errors"])
        return reply["data"]


@contextmanager
def lineage(config: str = "") -> Iterator[Lineage]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lineage.toml").write_text(config)
        command = [str(LINEAGE), "serve", "--no-auth", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout
                yield Lineage(Path(folder), server.stdout.readline().split()[-1])
            finally:
                server.terminate()
