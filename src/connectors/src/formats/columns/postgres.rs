//! A live PostgreSQL database: its tables, columns, comments and views. The login never leaves this process.

use std::time::Duration;

use anyhow::{Context, anyhow};
use lineage_model::{AssetKind, AssetName, Dialect};
use tokio_postgres::config::Host;
use tokio_postgres::{Config, Row};

use crate::items::{Asset, Column, Sql, Task};
use crate::runner::Emitter;

/// One statement, so one snapshot. Partitions are their parent's, and an extension's tables are not the user's.
const RELATIONS: &str = "
SELECT current_database()::text, n.nspname::text, c.relname::text, c.relkind::text, obj_description(c.oid, 'pg_class'),
       CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END,
       array_agg(a.attname::text ORDER BY a.attnum),
       array_agg(format_type(a.atttypid, a.atttypmod) ORDER BY a.attnum),
       array_agg(coalesce(col_description(c.oid, a.attnum), '') ORDER BY a.attnum)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
GROUP BY c.oid, n.nspname, c.relname, c.relkind
ORDER BY 2, 3";
const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Database {
    server: Option<String>,
    /// Each with its query, if it is a view.
    relations: Vec<(AssetName, Asset, Option<String>)>,
}

pub fn read(url: &str) -> anyhow::Result<Database> {
    let connector = lineage_net::postgres::Connector::new(url)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let rows = runtime.block_on(async {
        let ask = async {
            let (client, connection) = connector.connect().await?;
            tokio::spawn(connection);
            // With no schema to search, views come with every table's name in full.
            client.batch_execute("BEGIN READ ONLY; SET LOCAL search_path = ''").await?;
            client.query(RELATIONS, &[]).await
        };
        tokio::time::timeout(TIMEOUT, ask).await.context("it did not answer in time")?.map_err(anyhow::Error::from)
    });
    let mut database = Database { server: server(&connector.config), relations: Vec::new() };
    rows?.iter().try_for_each(|row| database.add(row))?;
    Ok(database)
}

/// As OpenLineage names it.
fn server(config: &Config) -> Option<String> {
    let host = match config.get_hosts().first()? {
        Host::Tcp(host) if host.contains(':') => format!("[{host}]"),
        Host::Tcp(host) => host.clone(),
        #[cfg(unix)]
        Host::Unix(_) => "localhost".into(),
    };
    Some(format!("postgres://{host}:{}", config.get_ports().first().unwrap_or(&5432)))
}

impl Database {
    fn add(&mut self, row: &Row) -> anyhow::Result<()> {
        let name = AssetName::new(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?).map_err(|why| anyhow!(why))?;
        let kind = match row.try_get(3)? {
            "v" => AssetKind::View,
            "m" => AssetKind::MaterializedView,
            _ => AssetKind::Table,
        };
        let names: Vec<String> = row.try_get(6)?;
        let types: Vec<String> = row.try_get(7)?;
        let comments: Vec<String> = row.try_get(8)?;
        let columns = names.into_iter().zip(types).zip(comments).map(|((name, data_type), comment)| Column {
            data_type: Some(data_type),
            description: Some(comment),
            ..Column::named(name)
        });
        let asset = Asset {
            server: self.server.clone(),
            kind: Some(kind),
            platform: Some("postgres".into()),
            description: Some(row.try_get::<_, Option<String>>(4)?.unwrap_or_default()),
            columns: Some(columns.collect()),
            columns_complete: true,
            ..Asset::named(&name)
        };
        self.relations.push((name, asset, row.try_get(5)?));
        Ok(())
    }

    pub fn emit(self, emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
        // SQL names no server, so the views need to know what the graph calls this database.
        let catalog = match (&self.server, self.relations.first()) {
            (Some(server), Some((table, ..))) => Some(emitter.catalog_on(server, table)?),
            _ => None,
        };
        let mut views = Vec::new();
        for (name, asset, query) in self.relations {
            emitter.add(&name, asset.columns.as_ref().map_or(0, Vec::len), asset);
            views.extend(query.map(|query| (name, query)));
        }
        for (name, text) in views {
            let parts = name.parts();
            let catalog = catalog.as_deref().unwrap_or(&parts.catalog);
            let Ok(view) = AssetName::new(catalog, &parts.schema, &parts.object) else { continue };
            let dialect = Some(Dialect::Postgres);
            let output = Some(view.to_string());
            let sql = Some(Sql { text, dialect, catalog: Some(catalog.into()), output, ..Sql::default() });
            emitter.add(&view, 0, Task { sql, ..Task::named(emitter.origin(), &view) });
        }
        Ok(())
    }
}
