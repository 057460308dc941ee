"""An Airflow DAG on PostgreSQL, reporting through its OpenLineage provider."""

import json
import os

from conftest import install, run, write

DAG = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

with DAG("reminders", schedule=None):
    sql = "INSERT INTO overdue (reader) SELECT reader FROM loans WHERE days > 30"
    SQLExecuteQueryOperator(task_id="pick", conn_id="shop", sql=sql)
"""


def test_a_task_s_tables_are_those_of_the_live_database(lineage, postgres, tmp_path):
    providers = [
        "apache-airflow-providers-openlineage==2.20.3",
        "apache-airflow-providers-postgres==7.1.1",
    ]
    tools = install("airflow", "apache-airflow==3.3.2", *providers)
    postgres.sql(
        "create table loans (reader text, days int)",
        "create table overdue (reader text)",
    )
    write(tmp_path, {"dags/reminders.py": DAG})
    transport = {
        "type": "http",
        "url": lineage.url,
        "auth": {"type": "api_key", "apiKey": lineage.token},
    }
    env = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__OPENLINEAGE__NAMESPACE": "airflow",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
        "AIRFLOW_CONN_SHOP": postgres.url.replace("127.0.0.1", "localhost"),
    }
    run(tools / "airflow", "db", "migrate", env=env)
    run(tools / "airflow", "dags", "test", "reminders", env=env)
    lineage.run("import", "columns", postgres.url)

    assert lineage.assets() == {"shop.public.loans", "shop.public.overdue"}
    assert lineage.column_sources("shop.public.overdue.reader") == {
        "shop.public.loans.reader"
    }
    producers = lineage.asset("shop.public.overdue", "producers { nodes { name } }")[
        "producers"
    ]["nodes"]
    assert producers == [{"name": "reminders.pick"}]
