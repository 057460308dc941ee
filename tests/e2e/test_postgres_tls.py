"""psql judges how PostgreSQL's TLS settings behave, on the certificates that the PostgreSQL manual shows how to make."""

import itertools
import os
import shutil
import subprocess

import pytest
from conftest import BINARY, run

CA = ["-addext", "basicConstraints=critical,CA:TRUE"]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def make(name, subject, issuer=None, extension=None, days=30):
        key = ["-nodes", "-keyout", f"{name}.key", "-subj", f"/CN={subject}"]
        out = ["-days", days, "-out", f"{name}.crt"]
        if issuer is None:
            return run("openssl", "req", "-new", "-x509", *key, *out, *CA, cwd=folder)
        run("openssl", "req", "-new", *key, "-out", "request", cwd=folder)
        (folder / "extension").write_text(extension or "")
        signer = ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key", "-CAcreateserial"]
        more = ["-extfile", "extension"] if extension else []
        run("openssl", "x509", "-req", "-in", "request", *signer, *out, *more, cwd=folder)
        if issuer != "root":
            with (folder / f"{name}.crt").open("a") as chain:
                chain.write((folder / f"{issuer}.crt").read_text())

    make("own", "localhost")
    make("root", "root")
    make("plain", "localhost", "root")
    make("expired", "localhost", "root", days=-1)
    make("middle", "middle", "root", CA[1])
    make("chained", "localhost", "middle")
    make("forged", "localhost", "plain")
    make("addressed", "localhost", "root", "subjectAltName=DNS:db.example,IP:127.0.0.1")
    make("client", "etl", "root")
    (folder / "client.key").chmod(0o600)
    return folder


def serve(postgres, keys, certificate, rule):
    data = postgres.folder / "data"
    for source, name in [
        (f"{certificate}.crt", "server.crt"),
        (f"{certificate}.key", "server.key"),
        ("root.crt", "root.crt"),
    ]:
        shutil.copy(keys / source, data / name)
        (data / name).chmod(0o600)
        if os.geteuid() == 0:
            shutil.chown(data / name, "postgres")
    (data / "postgresql.auto.conf").write_text("ssl = on\nssl_ca_file = 'root.crt'\n")
    (data / "pg_hba.conf").write_text(rule.replace("…", "all all 127.0.0.1/32"))
    postgres.control("pg_ctl", "-s", "-w", "-l", postgres.folder / "start.log", "restart")


def connections(postgres, lineage, host, parameters, env):
    """Whether psql connects, and whether Lineage does."""
    url = f"postgres://etl@{host}:{postgres.port}/shop?{parameters}".rstrip("?")
    commands = [[postgres.bin / "psql", "-X", url, "-c", ""], [BINARY, "import", "columns", url]]
    environment = {**os.environ, "HOME": str(lineage.folder), **env}
    outcomes = [
        subprocess.run(it, env=environment, cwd=lineage.folder, capture_output=True, check=False) for it in commands
    ]
    return [outcome.returncode == 0 for outcome in outcomes]


def test_each_setting_connects_when_psql_does(lineage, postgres, keys):
    postgres.sql("create table orders (id int)")
    root = {"PGSSLROOTCERT": str(keys / "root.crt")}
    own = {"PGSSLROOTCERT": str(keys / "own.crt")}
    client = {"PGSSLCERT": str(keys / "client.crt"), "PGSSLKEY": str(keys / "client.key")}
    modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]
    checks = [(host, "sslmode=verify-full", root) for host in ["localhost", "127.0.0.1"]]
    by_mode = [("localhost", f"sslmode={mode}", env) for mode, env in itertools.product(modes, [{}, own, root])]
    from_variables = [("127.0.0.1", "", {"PGSSLMODE": mode, **own}) for mode in modes[3:]]
    servers = [
        (
            "own",
            "hostssl … trust",
            [*by_mode, *from_variables, ("127.0.0.1", "sslmode=require", {"PGSSLMODE": "verify-full"})],
        ),
        ("plain", "host … trust", [*checks, ("localhost", "", {}), ("localhost", "", own)]),
        ("plain", "hostnossl … trust", [("localhost", f"sslmode={mode}", {}) for mode in modes[1:4]]),
        ("plain", "hostssl … cert", [("localhost", "", {}), ("localhost", "", client)]),
        *((name, "hostssl … trust", checks) for name in ["chained", "addressed", "expired", "forged"]),
    ]
    outcomes = []
    for certificate, rule, cases in servers:
        serve(postgres, keys, certificate, rule)
        for case in cases:
            theirs, ours = connections(postgres, lineage, *case)
            assert ours == theirs, (certificate, rule, case)
            outcomes.append(ours)
    assert 15 < sum(outcomes) < len(outcomes) - 15


def test_a_root_certificate_in_the_home_folder_counts(lineage, postgres, keys):
    postgres.sql("create table orders (id int)")
    serve(postgres, keys, "plain", "hostssl … trust")
    (lineage.folder / ".postgresql").mkdir()
    for trusted, connects in [("root", True), ("own", False)]:
        shutil.copy(keys / f"{trusted}.crt", lineage.folder / ".postgresql/root.crt")
        assert connections(postgres, lineage, "localhost", "sslmode=require", {}) == [connects] * 2
