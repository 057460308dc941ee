"""A steady mixed load on a throw-away server, and its resident memory over time. Needs Linux and nothing installed.

    python3 benches/soak.py --minutes 30 [--binary target/release/lineage]

The set of names is fixed and retention is short, so neither the graph nor the store grows: what memory gains once
the caches are full is a leak.
"""

import argparse
import http.client
import json
import os
import random
import socket
import statistics
import struct
import subprocess
import tempfile
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

COLUMNS = [f"c{n}" for n in range(8)]
SUBSCRIBERS = 20
GRANTS = '[[grant]]\ngroups = ["analysts"]\nread = ["db.*"]\ndeny = ["db.s3.*"]\n'
WALK = """query($name: String!) { asset(name: $name) { health
  upstream(depth: 3) { assets { nodes { name } } } downstream { assets(first: 20) { totalCount nodes { name } } }
  columns(first: 2) { nodes { upstream(depth: 3) { columns { nodes { fullName } } } } } } }"""
PAGE = """query($after: String) {
  assets(first: 200, after: $after) { nodes { name } pageInfo { hasNextPage endCursor } } }"""
SEARCH = "query($text: String!) { search(text: $text) { nodes { id } } }"


def name_of(table: int) -> str:
    return f"db.s{table % 10}.table_{table}"


class Load:
    def __init__(self, port: int, tokens: list[str], tables: int) -> None:
        self.port, self.tokens, self.tables = port, tokens, tables
        self.random = random.Random(1)
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.sources = {table: self.some_sources(table) for table in range(1, tables)}
        self.cursor: str | None = None
        self.subscribers: deque[socket.socket] = deque()
        self.changes_heard = 0

    def some_sources(self, table: int) -> list[int]:
        return self.random.sample(range(table), min(table, 2))

    def post(self, path: str, body: object, token: str) -> Any:
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        self.connection.request("POST", path, json.dumps(body), headers)
        response = self.connection.getresponse()
        reply = json.loads(response.read() or "{}")
        if response.status > 201 or reply.get("errors") or reply.get("failed_events"):
            raise RuntimeError(f"{path} answered {response.status}: {reply}")
        return reply

    def query(self, document: str, **variables: object) -> Any:
        return self.post("/graphql", {"query": document, "variables": variables}, self.random.choice(self.tokens))

    def event(self, table: int, state: str = "COMPLETE") -> object:
        inputs = [{"namespace": "postgres://db:5432", "name": name_of(source)} for source in self.sources[table]]
        fields = {column: {"inputFields": [{**source, "field": column} for source in inputs]} for column in COLUMNS}
        facets = {"schema": {"fields": [{"name": column} for column in COLUMNS]}, "columnLineage": {"fields": fields}}
        return {
            "eventType": state,
            "eventTime": datetime.now(UTC).isoformat(),
            "run": {"runId": str(uuid.uuid4())},
            "job": {"namespace": "soak", "name": f"make_{table}"},
            "inputs": inputs,
            "outputs": [{"namespace": "postgres://db:5432", "name": name_of(table), "facets": facets}],
        }

    def fill(self) -> None:
        for first in range(1, self.tables, 200):
            events = [self.event(table) for table in range(first, min(first + 200, self.tables))]
            self.post("/api/v1/lineage/batch", events, self.tokens[0])

    def rerun(self) -> None:
        state = "FAIL" if self.random.random() < 0.05 else "COMPLETE"
        self.post("/api/v1/lineage", self.event(self.random.randrange(1, self.tables), state), self.tokens[0])

    def change(self) -> None:
        table = self.random.randrange(1, self.tables)
        self.sources[table] = self.some_sources(table)
        self.post("/api/v1/lineage", self.event(table), self.tokens[0])

    def read(self) -> None:
        self.query(WALK, name=name_of(self.random.randrange(self.tables)))

    def page(self) -> None:
        """Some clients never come back for the rest."""
        info = self.query(PAGE, after=self.cursor)["data"]["assets"]["pageInfo"]
        self.cursor = info["endCursor"] if info["hasNextPage"] and self.random.random() < 0.8 else None

    def search(self) -> None:
        self.query(SEARCH, text=f"{self.random.choice(['table', 'tabel'])} {self.random.randrange(self.tables)}")

    def subscribe(self) -> None:
        """One more subscriber, over either transport; the oldest leaves without a word."""
        upstream = f'upstreamOf: "{name_of(self.random.randrange(self.tables // 10) * 10)}"'
        condition = self.random.choice(["", 'pattern: "db.s1.*"', "kinds: [RUN_FAILED]", upstream])
        request = {"query": f"subscription {{ lineageChanged(filter: {{ {condition} }}) {{ cursor summary }} }}"}
        headers = f"/graphql HTTP/1.1\r\nhost: soak\r\nauthorization: Bearer {self.random.choice(self.tokens)}\r\n"
        stream = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        if self.random.random() < 0.5:
            body = json.dumps(request)
            stream.sendall(
                f"POST {headers}accept: text/event-stream\r\ncontent-type: application/json\r\n"
                f"content-length: {len(body)}\r\n\r\n{body}".encode()
            )
            expect(stream, b" 200 ")
        else:
            stream.sendall(
                f"GET {headers}connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n"
                f"sec-websocket-key: {'A' * 22}==\r\nsec-websocket-protocol: graphql-transport-ws\r\n\r\n".encode()
            )
            expect(stream, b" 101 ")
            stream.sendall(frame({"type": "connection_init"}))
            expect(stream, b"connection_ack")
            stream.sendall(frame({"type": "subscribe", "id": "1", "payload": request}))
        stream.setblocking(False)
        self.subscribers.append(stream)
        if len(self.subscribers) > SUBSCRIBERS:
            self.subscribers.popleft().close()
        self.listen()

    def listen(self) -> None:
        for stream in self.subscribers:
            try:
                heard = stream.recv(1 << 20)
            except BlockingIOError:
                continue
            if not heard or b'"errors"' in heard:
                raise RuntimeError(f"a subscription ended: {heard[-300:]!r}")
            self.changes_heard += heard.count(b'"summary"')


def expect(stream: socket.socket, wanted: bytes) -> None:
    if wanted not in (reply := stream.recv(4096)):
        raise RuntimeError(f"expected {wanted!r} in {reply!r}")


def frame(message: object) -> bytes:
    """A WebSocket text frame, masked with zeros."""
    text = json.dumps(message).encode()
    length = struct.pack("!B", 0x80 | len(text)) if len(text) < 126 else struct.pack("!BH", 0xFE, len(text))
    return b"\x81" + length + bytes(4) + text


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def soak(load: Load, pid: int, minutes: float, rate: float) -> None:
    mix: dict[Callable[[], None], int] = {
        load.rerun: 25,
        load.change: 10,
        load.read: 45,
        load.page: 8,
        load.search: 8,
        load.subscribe: 4,
    }
    done: Counter[str] = Counter()
    samples: list[tuple[float, float]] = []
    started, used_before = time.monotonic(), (processor_seconds(pid), time.process_time())
    print("| minute | resident MiB |\n|---|---|")
    row_every = max(1, round(minutes * 60 / 15))
    while (seconds := time.monotonic() - started) < minutes * 60:
        if seconds >= len(samples):
            samples.append((seconds / 60, resident_mib(pid)))
            if (len(samples) - 1) % row_every == 0:
                print(f"| {samples[-1][0]:.1f} | {samples[-1][1]:.1f} |", flush=True)
        (step,) = load.random.choices(list(mix), list(mix.values()))
        step()
        done[step.__name__] += 1
        time.sleep(max(0, started + done.total() / rate - time.monotonic()))
    print(f"| {seconds / 60:.1f} | {resident_mib(pid):.1f} |\n")

    if not load.changes_heard:
        raise RuntimeError("no subscriber heard of a change")
    times, sizes = zip(*samples[len(samples) // 2 :], strict=True)
    slope = statistics.linear_regression(times, sizes).slope
    server, own = processor_seconds(pid) - used_before[0], time.process_time() - used_before[1]
    print(f"{done.total() / seconds:.1f} requests a second: {dict(done)}; {load.changes_heard} changes heard")
    print(f"second half: {min(sizes):.1f} to {max(sizes):.1f} MiB, slope {slope:+.2f} MiB a minute (least squares)")
    print(f"share of one core: server {server / seconds:.1%}, this script {own / seconds:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=160, help="requests a second")
    parser.add_argument("--keep", default="4m", help="how long history and runs are kept")
    parser.add_argument("--tables", type=int, default=2_000)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/lineage")
    options = parser.parse_args()
    binary = options.binary.resolve()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lineage.toml").write_text(
            f'{GRANTS}[keep]\nhistory = "{options.keep}"\nruns = "{options.keep}"\n'
        )
        tokens = [
            subprocess.check_output([binary, "token", *who], cwd=folder, text=True).strip()
            for who in (["--admin"], ["--group", "analysts"])
        ]
        command = [binary, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                load = Load(int(server.stdout.readline().rpartition(":")[2]), tokens, options.tables)
                load.fill()
                soak(load, server.pid, options.minutes, options.rate)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
