"""One dbt build on PostgreSQL, told three times over: by its events, its manifest and the database's log."""

import os

from conftest import install, run, write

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
    tools = install(
        "dbt", "dbt-core==1.11.16", "dbt-postgres==1.11.0", "openlineage-dbt==1.54.0"
    )
    output = f"type: postgres, host: 127.0.0.1, port: {postgres.port}, user: etl, password: '', dbname: shop, schema: lib"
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
    fines = lineage.asset(
        "shop.lib.fines", "description producers { nodes { namespace name } }"
    )
    assert fines["description"] == "What each reader owes"
    assert fines["producers"]["nodes"] == [
        {"namespace": "dbt:library", "name": "model.library.fines"}
    ]
