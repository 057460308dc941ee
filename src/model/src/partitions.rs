//! Partitions and shards, which are named after the whole that they belong to.

use std::sync::LazyLock;

use regex::Regex;

use super::{AssetName, Parts, is_broker};

const MONTH: &str = "(?:0[1-9]|1[0-2])";
const DAY: &str = "(?:19|20)[0-9]{2}[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12][0-9]|3[01])";
const TIME: &str = r"(?:[-_T ]?[0-2][0-9](?:[-_:]?[0-5][0-9]){0,2}(?:\.?[0-9]{3,9})?(?:Z|\+[0-9]{2}:?[0-9]{2})?)?";
const TIME_KEYS: [&str; 9] = ["year", "month", "week", "day", "hour", "minute", "date", "dt", "ds"];

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// BigQuery's `t$20260301`.
static DECORATOR: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"^(.+)\$(?:(?:19|20)[0-9]{2}(?:[0-9]{2}){0,3}|__NULL__|__UNPARTITIONED__)$"));
/// What comes before the date must not be the start of a hexadecimal id.
static SHARD: LazyLock<Regex> = LazyLock::new(|| {
    let dates = format!(r"{DAY}{TIME}(?:_{DAY})?|20[0-9]{{2}}[-_.m]?{MONTH}|(?:19|20)[0-9_]*\*");
    compiled(&format!("^(.*?(?:[-_.]d?|[g-zG-Z][a-fA-F]*))(?:{dates})$"))
});
/// In a file's name: a date, or the number that BigQuery's export puts in the place of `*`.
static STAMP: LazyLock<Regex> = LazyLock::new(|| compiled(&format!("{DAY}{TIME}|0000[0-9]{{8}}")));
static YEAR: LazyLock<Regex> = LazyLock::new(|| compiled("^(?:19|20)[0-9]{2}$"));
static WHOLE_MONTH: LazyLock<Regex> = LazyLock::new(|| compiled(&format!("^20[0-9]{{2}}[-_]?{MONTH}$")));
/// As Spark, Hive, Redshift and Snowflake name the files of one output, or a reader names them all.
static PART_FILE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"^(?:part-(?:[mr]-)?(?:[0-9]{4}|\*|[0-9]+\.)|_SUCCESS$|[0-9]{6}_[0-9]+(?:$|\.|_copy)|[0-9]{4}_part_[0-9]|data_[0-9]+_[0-9]+_[0-9]|\*\.(?:\w+\.)?(?:parquet|orc|avro)$)",
    )
});
/// A name that says nothing of the content. Within a partition such a file is a part too.
static UNNAMED_FILE: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"^(?:\*|(?:data|part)?[-_0-9]*\.|data$)|[-0-9a-f]{32}"));

/// The whole of which the name is one partition or shard: `t` for `t$20260301`, and `events_*` for `events_20260301`.
pub fn whole_of(name: &AssetName) -> Option<AssetName> {
    let text = name.as_str().trim_end_matches('"');
    let may_be_shard = || {
        let has_year = text.contains("20") || text.contains("19");
        text.ends_with("__") || (has_year && text.ends_with(|c: char| c.is_ascii_digit() || c == '*' || c == 'Z'))
    };
    if !(name.is_path() || may_be_shard()) || name.has_version() {
        return None;
    }
    let parts = name.parts();
    let object = if name.is_path() {
        unpartitioned(&parts.object)
    } else if is_broker(&parts.catalog) {
        return None;
    } else {
        let table = DECORATOR.replace(&parts.object, "$1");
        SHARD.replace(&table, "$1*").into_owned()
    };
    (object != parts.object).then(|| Parts { object: object.into(), ..parts.clone() }.join().ok()).flatten()
}

/// A path without its trailing partitions and part files. A date elsewhere in it becomes `*`.
pub fn unpartitioned(path: &str) -> String {
    without_trailing(path, is_partition)
}

/// The same, but for `key=value` folders that tell no time: `events/type=click` may well be one table's own.
pub fn table_folder(path: &str, table: &str) -> String {
    let whole = unpartitioned(path);
    let is_named_after_table = whole.rsplit('/').next().is_some_and(|folder| folder.eq_ignore_ascii_case(table));
    if is_named_after_table { whole } else { without_trailing(path, |segment| segment == "*") }
}

/// The folders that a table could have as its own, between the path and its whole. The deepest comes first.
pub fn partition_folders(name: &AssetName) -> Vec<AssetName> {
    if !name.is_path() || !name.as_str().contains('=') {
        return Vec::new();
    }
    let parts = name.parts();
    let folder = without_trailing(&parts.object, |segment| segment == "*");
    let folders = std::iter::successors(Some(folder.as_str()), |path| Some(path.rsplit_once('/')?.0));
    let partitions = folders.take_while(|path| path.rsplit('/').next().is_some_and(is_partition));
    partitions.filter_map(|path| Parts { object: path.into(), ..parts.clone() }.join().ok()).collect()
}

fn is_partition(segment: &str) -> bool {
    segment == "*" || segment.find('=').is_some_and(|at| at > 0)
}

fn without_trailing(path: &str, goes: impl Fn(&str) -> bool) -> String {
    let mut segments = undated_segments(path.trim_end_matches('/'));
    while let Some((last, folders)) = segments.split_last() {
        let is_in_partition = folders.last().is_some_and(|folder| is_partition(folder));
        if !(goes(last) || PART_FILE.is_match(last) || (is_in_partition && UNNAMED_FILE.is_match(last))) {
            break;
        }
        segments.pop();
    }
    Some(segments.join("/")).filter(|path| !path.is_empty()).unwrap_or_else(|| "/".into())
}

/// Each stretch of folders that tell a time is one `*`.
fn undated_segments(path: &str) -> Vec<String> {
    let is_small_number = |segment: &str| matches!(segment.len(), 1 | 2) && segment.parse::<u8>().is_ok();
    let mut segments: Vec<String> = Vec::new();
    let mut rest = path.split('/').peekable();
    while let Some(segment) = rest.next() {
        let month_follows = || matches!(rest.clone().next().map(str::parse::<u8>), Some(Ok(1..=12)));
        let starts_date = YEAR.is_match(segment) && (month_follows() || rest.peek() == Some(&"*"));
        let undated = undated(segment);
        let is_time = match undated.split_once('=') {
            Some((key, value)) => value == "*" || TIME_KEYS.iter().any(|known| key.eq_ignore_ascii_case(known)),
            None => starts_date || undated == "*" || WHOLE_MONTH.is_match(segment),
        };
        if !is_time {
            segments.push(undated);
            continue;
        }
        while rest.next_if(|next| is_small_number(next)).is_some() {}
        if segments.last().is_none_or(|last| last != "*") {
            segments.push("*".into());
        }
    }
    segments
}

fn undated(segment: &str) -> String {
    let replace = |found: &regex::Captures<'_>| {
        let found = found.get_match();
        let is_digit = |c: char| c.is_ascii_digit();
        let is_in_number = segment[..found.start()].ends_with(is_digit) || segment[found.end()..].starts_with(is_digit);
        if is_in_number { found.as_str().to_owned() } else { "*".to_owned() }
    };
    STAMP.replace_all(segment, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_named_after_its_whole_and_a_whole_after_itself() {
        for case in include_str!("../../../fixtures/partitions.tsv").lines().skip(1) {
            let [catalog, object, expected] = case.split('\t').collect::<Vec<_>>()[..] else { panic!("{case}") };
            let whole = whole_of(&AssetName::new(catalog, "s", object).unwrap());
            assert_eq!(whole.as_ref().map_or("-".into(), |whole| whole.parts().object), expected, "{case}");
            assert_eq!(whole.and_then(|whole| whole_of(&whole)), None, "{case}");
        }
    }
}
