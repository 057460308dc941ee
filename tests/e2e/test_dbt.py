"""The real dbt on PostgreSQL, as told by its events, its artifacts and the database's log."""

import os
import shutil
import sys
from pathlib import Path

from conftest import BINARY, ROOT, Lineage, Postgres, install, run, write

PINS = ("dbt-core==1.11.16", "dbt-postgres==1.11.0", "openlineage-dbt==1.54.0")

PROJECT = {
    "dbt_project.yml": "name: library\nprofile: library\n",
    "seeds/loans.csv": "id,reader,days\n1,ada,12\n2,bo,40\n",
    "models/late.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('loans') }} where days > 30",
    "models/fines.sql": """{{ config(materialized='table') }}
        select reader, sum(days - 30) as fine from {{ ref('late') }} group by 1""",
    "models/letters.sql": "select upper(reader) as addressee, fine from {{ ref('fines') }}",
    "models/schema.yml": """
models:
  - name: fines
    description: What each reader owes
    columns: [{name: reader, data_tests: [not_null]}]
""",
}


def test_events_manifest_and_log_are_one_graph(lineage, postgres, tmp_path):
    tools = install("dbt", *PINS)
    output = (
        f"type: postgres, host: 127.0.0.1, port: {postgres.port}, user: etl, password: '', dbname: shop, schema: lib"
    )
    write(
        tmp_path,
        {
            **PROJECT,
            "profiles.yml": f"library:\n  target: pg\n  outputs:\n    pg: {{{output}}}\n",
        },
    )
    env = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "OPENLINEAGE_URL": lineage.url,
        "OPENLINEAGE_API_KEY": lineage.token,
    }
    run(tools / "dbt-ol", "build", env=env, cwd=tmp_path)
    assert "shop.lib.fines" in lineage.upstream("shop.lib.letters")

    postgres.stop()
    lineage.run("import", "query-log", postgres.logs / "pg.csv")
    lineage.run("import", "dbt", tmp_path / "target")

    assert lineage.assets() == {"shop.lib.loans", "shop.lib.fines", "shop.lib.letters"}
    assert lineage.column_sources("shop.lib.letters.fine") == {
        "shop.lib.fines.fine",
        "shop.lib.loans.days",
    }
    fines = lineage.asset("shop.lib.fines", "description producers { nodes { namespace name } }")
    assert fines["description"] == "What each reader owes"
    assert fines["producers"]["nodes"] == [{"namespace": "dbt:library", "name": "model.library.fines"}]


class Depot:
    """The project in fixtures/dbt/depot, with the targets `prod` and `dev`."""

    def __init__(self, folder: Path, lineage: Lineage, postgres: Postgres) -> None:
        self.folder = folder
        self.lineage = lineage
        self.tools = install("dbt", *PINS)
        shutil.copytree(ROOT / "fixtures/dbt/depot", folder, dirs_exist_ok=True)
        postgres.sql((folder / "setup.sql").read_text())
        login = f"type: postgres, host: 127.0.0.1, port: {postgres.port}, user: etl, password: '', dbname: shop"
        outputs = f"prod: {{{login}, schema: mart}}, dev: {{{login}, schema: dbt_ann}}"
        profile = f"depot: {{target: prod, outputs: {{{outputs}}}}}\n"
        write(folder, {"profiles.yml": profile})

    def run(self, program: str, *arguments: str, status: int = 0) -> None:
        """Runs dbt or dbt-ol, and imports what it leaves."""
        env = {
            "PATH": f"{self.tools}:{os.environ['PATH']}",
            "OPENLINEAGE_URL": self.lineage.url,
            "OPENLINEAGE_API_KEY": self.lineage.token,
        }
        run(self.tools / program, *arguments, env=env, cwd=self.folder, status=status)
        self.lineage.run("import", "dbt", self.folder / "target", "--prune")


def columns(lineage: Lineage, table: str) -> list[str]:
    found = lineage.asset(table, "columns { nodes { name } }")
    return [column["name"] for column in found["columns"]["nodes"]]


def checks(lineage: Lineage, table: str) -> dict[str, bool]:
    found = lineage.asset(table, "qualityChecks { name passed }")
    return {check["name"]: check["passed"] for check in found["qualityChecks"]}


def production(lineage: Lineage) -> dict[str, object]:
    """All that other commands and other targets must leave as it is."""
    selection = """kind health dataChangedAt upstream { assets { nodes { name } } }
        columns { nodes { name upstream { columns { nodes { fullName } } } } }
        producers { nodes { namespace name } }"""
    prefixes = ("shop.mart.", "dbt.depot.", "dbt.depot_metrics.")
    names = [name for name in lineage.assets() if name.startswith(prefixes)]
    return {name: lineage.asset(name, selection) for name in names}


def test_a_build_is_read_whole_and_outlasts_other_commands(
    lineage: Lineage, postgres: Postgres, tmp_path: Path
) -> None:
    depot = Depot(tmp_path, lineage, postgres)
    layout = postgres.sql(
        "select table_catalog, table_schema, table_name, column_name, ordinal_position"
        " from information_schema.columns where table_schema in ('raw', 'audit')"
    )
    write(lineage.folder, {"columns.csv": layout})
    lineage.run("import", "columns", "columns.csv")
    depot.run("dbt", "build")

    for table in ["sent", "daily", "sender_history", "current_senders"]:
        header = postgres.sql(f"select * from mart.{table} limit 0")
        assert columns(lineage, f"shop.mart.{table}") == header.strip().split(",")
        assert lineage.asset(f"shop.mart.{table}", "health")["health"] == "OK"
    fee = {"shop.mart.sent.fee", "shop.raw.parcels.fee"}
    assert lineage.column_sources("shop.mart.daily.fees") == fee
    assert lineage.column_sources("shop.audit.fees.total") == fee
    assert lineage.upstream("shop.audit.builds") == {"shop.raw.parcels"}
    assert list(checks(lineage, "shop.raw.parcels").values()) == [True]
    assert checks(lineage, "shop.mart.senders") == {}

    metrics = {
        name: f"dbt.depot_metrics.{name}.{name}"
        for name in ["gross", "net", "northern", "kept_share", "rebates", "weekly"]
    }
    for metric in metrics.values():
        assert fee <= lineage.column_sources(metric)
    return_rate = "dbt.depot_metrics.return_rate.return_rate"
    assert "shop.raw.parcels.id" in lineage.column_sources(return_rate)
    assert "shop.mart.senders" in lineage.upstream("dbt.depot_metrics.northern")
    fork = lineage.run("fork", metrics["gross"], metrics["net"])
    assert "sum(fee - rebate)" in fork
    assert "status = 'sent'" in fork

    built = production(lineage)
    depot.run("dbt", "test")
    assert production(lineage) == built
    depot.run("dbt-ol", "run", "--empty", "--select", "senders")
    assert production(lineage) == built

    broken = ["--select", "sent", "senders", "--vars", "divisor: 0"]
    depot.run("dbt-ol", "run", "--target", "dev", *broken, status=1)
    assert production(lineage) == built
    assert lineage.asset("shop.dbt_ann.sent", "health producers { nodes { namespace } }") == {
        "health": "FAILED",
        "producers": {"nodes": [{"namespace": "dbt:depot@shop.dbt_ann"}]},
    }

    # It writes production's manifest beside the results of the run in dev.
    depot.run("dbt", "source", "freshness", status=1)
    assert checks(lineage, "shop.raw.parcels")["freshness"]
    assert checks(lineage, "shop.raw.senders") == {"freshness": False}
    assert lineage.asset("shop.mart.sent", "health")["health"] == "OK"


def test_a_scan_gives_the_graph_of_the_manifest(postgres: Postgres, tmp_path: Path) -> None:
    tools = install("dbt", *PINS)
    shutil.copytree(ROOT / "fixtures/connectors/dbt/project/input", tmp_path, dirs_exist_ok=True)
    for command in [["deps"], ["build", "--target", "prod"], ["docs", "generate", "--target", "prod"]]:
        run(tools / "dbt", *command, env={"ORCHARD_PORT": str(postgres.port)}, cwd=tmp_path)
    judge = ROOT / "tests/answers/judge_dbt.py"
    run(sys.executable, judge, tmp_path, tmp_path / "target", env={"LINEAGE_BINARY": BINARY})
