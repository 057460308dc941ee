//! Telling which dialect SQL is written in, when nobody says.

use std::sync::LazyLock;

use lineage_model::Dialect::{self, *};
use lineage_sql::{NoSchemas, Options};
use regex::Regex;
use regex::bytes::RegexSet;

use crate::input::Input;

/// Of two that fit equally well, the earlier is chosen.
const CANDIDATES: [Dialect; 14] = [
    Postgres, Bigquery, Snowflake, Mssql, Mysql, Databricks, Redshift, Duckdb, Trino, Oracle, Clickhouse, Hive, Spark,
    Sqlite,
];

/// What only some dialects write, in lower case.
const MARKS: &[(&str, &[Dialect])] = &[
    (r"`[\w{}$ -]+\.[\w{}$ *.-]+`|\b(int64|float64|safe_cast|safe_divide|_table_suffix|_partitiontime)\b", &[Bigquery]),
    (r"\b(date|datetime|timestamp)_(diff|trunc|sub)\([^()']*, *(day|hour|month|second|minute|year)\)", &[Bigquery]),
    (
        r"\b(lateral +flatten|iff *\(|timestamp_[nl]tz|transient +table|use +warehouse|zeroifnull)|\w:\w+::",
        &[Snowflake],
    ),
    (r"(?m)^ *go *$|\[dbo\]|\bdbo\.|\b(set +nocount|nvarchar *\(max|datetime2|nolock)|\bdeclare +@|\]\.\[", &[Mssql]),
    (r"\b(auto_increment|engine *= *(innodb|myisam)|on +duplicate +key|load +data +(local +)?infile)", &[Mysql]),
    (r"(?m)\b(plpgsql|jsonb|bigserial|search_path|pg_catalog|tsvector)\b|^\\(copy|set|echo|ir?) ", &[Postgres]),
    (r"\b(distkey|sortkey|diststyle|iam_role|no +schema +binding)\b", &[Redshift]),
    (r"\b(using +delta|zorder +by|streaming +(live +)?table|live +table|cloud_files)\b", &[Databricks]),
    (r"\b(read_csv_auto|read_parquet|hugeint|utinyint)\b", &[Duckdb]),
    (r"\b(varchar2|sys_refcursor|dbms_output|nls_date_format|from +dual|connect +by +prior)\b", &[Oracle]),
    (r"engine *= *\w*mergetree|\b(lowcardinality|todatetime|tostartof\w+) *\(", &[Clickhouse]),
    (r"\b(stored +as +(orc|textfile|parquet)|row +format +(delimited|serde)|hiveconf|set +hive\.)", &[Hive]),
    (r"\b(autoincrement\b|pragma +\w+ *=|without +rowid)", &[Sqlite]),
    (r"\b(approx_distinct|date_parse|from_iso8601_\w+) *\(|\bexternal_location *=", &[Trino]),
    (r"[\w)']::[a-z]", &[Postgres, Snowflake, Redshift, Duckdb, Databricks, Clickhouse]),
    (r"`\w+`", &[Mysql, Bigquery, Databricks, Hive, Spark, Clickhouse]),
    (r"\bqualify\s", &[Snowflake, Bigquery, Databricks, Duckdb, Redshift]),
    (r"\blateral +view\b|\binsert +overwrite +table\b", &[Databricks, Hive, Spark]),
    (r"\bdate(add|diff) *\( *(day|month|hour|year|minute|second)\b", &[Snowflake, Mssql, Redshift, Databricks]),
    (r"\bdistinct +on *\(|\bon +conflict\b", &[Postgres, Duckdb]),
];

/// How much speaks for each dialect.
#[derive(Clone, Copy, Default)]
pub struct Evidence([u32; CANDIDATES.len()]);

impl Evidence {
    pub fn in_text(sql: &str) -> Self {
        static SET: LazyLock<RegexSet> = LazyLock::new(|| {
            // Without Unicode, word boundaries stay on the fast path.
            RegexSet::new(MARKS.iter().map(|(mark, _)| format!("(?-u){mark}"))).expect("they are valid")
        });
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"--.*|(?s)/\*.*?\*/").expect("it is valid"));
        let mut evidence = Self::default();
        for place in SET.matches(COMMENT.replace_all(&sql.to_lowercase(), "").as_bytes()).iter() {
            let dialects = MARKS[place].1;
            for dialect in dialects {
                evidence.add(*dialect, if dialects.len() == 1 { 3 } else { 1 });
            }
        }
        evidence
    }

    /// By a folder such as `concepts_postgres/`.
    pub fn in_path(path: &str) -> Self {
        let mut evidence = Self::default();
        // The name of a file is as likely that of its table.
        let (folders, _) = path.rsplit_once('/').unwrap_or_default();
        let words = folders.split(|letter: char| !letter.is_ascii_alphanumeric());
        if let Some(dialect) = words.rev().find_map(|word| Dialect::parse(word).ok()) {
            evidence.add(dialect, 2);
        }
        evidence
    }

    fn add(&mut self, dialect: Dialect, weight: u32) {
        if let Some(place) = CANDIDATES.iter().position(|candidate| *candidate == dialect) {
            self.0[place] += weight;
        }
    }

    pub fn weight(&self, dialect: Dialect) -> u32 {
        CANDIDATES.iter().position(|candidate| *candidate == dialect).map_or(0, |place| self.0[place])
    }

    pub fn likeliest(&self) -> Option<Dialect> {
        CANDIDATES.into_iter().rev().max_by_key(|dialect| self.weight(*dialect)).filter(|it| self.weight(*it) > 0)
    }
}

impl std::ops::AddAssign for Evidence {
    fn add_assign(&mut self, more: Self) {
        for (own, more) in self.0.iter_mut().zip(more.0) {
            *own += more;
        }
    }
}

/// `assumed`, unless it fails on some of the scripts and another dialect understands them all.
pub fn that_parses(scripts: &[String], assumed: Dialect) -> Dialect {
    let reads_all = |dialect: &Dialect| {
        let options = Options { dialect: *dialect, catalog: None, schema: None };
        scripts.iter().all(|script| lineage_sql::analyze(script, options, &mut NoSchemas).is_whole())
    };
    [assumed].into_iter().chain(CANDIDATES).find(reads_all).unwrap_or(assumed)
}

/// What a SQLFluff configuration says, with its name. It lies in the folder at this way from a file, such as `../`.
pub fn configured_beside(input: &Input, way: &str) -> Option<(Dialect, String)> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^\[(?:tool\.)?sqlfluff(?:\.core)?\][^\[]*?^\s*dialect\s*=\s*["']?(\w+)"#)
            .expect("it is valid")
    });
    [".sqlfluff", "pyproject.toml", "setup.cfg", "tox.ini"].into_iter().find_map(|name| {
        let file = input.neighbour(&format!("{way}{name}"))?;
        let dialect = Dialect::parse(&SETTING.captures(&file.read_text(|_| ()).ok()?)?[1]).ok()?;
        (dialect != Generic).then_some((dialect, file.name))
    })
}
