//! What changes from one run of a job to the next, though the job does not: dates, counters and generated ids.

use std::sync::LazyLock;

use regex::Regex;

use super::CodeKey;

/// A date with any time after it, a time since 1970, or a hexadecimal id such as a UUID.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let uuid = r"[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}";
    let time = r"([T _]?[0-9]{2}([-:_]?[0-9]{2}){0,2}(\.[0-9]+)?(Z|[-+][0-9]{2}:?[0-9]{2})?)?";
    let date = format!(r"20[0-9]{{2}}([-/_][01][0-9]([-/_][0-3][0-9]{time})?|[01][0-9][0-3][0-9]{time})");
    Regex::new(&format!("(?i-u){uuid}|[0-9a-f]{{12,}}|1[5-9][0-9]{{8}}|{date}|_{uuid}|_[0-9a-f]{{8}}\\b"))
        .expect("it is valid")
});

/// The same for two texts that differ only in such stamps.
pub fn code_form(code: &str) -> CodeKey {
    CodeKey::of(&STAMP.replace_all(code, "#"))
}

/// The name with `#` for each word that is a number or looks generated, as in `stage_#`. None if it has no such word.
pub fn numbered_form(name: &str) -> Option<String> {
    let is_numbered = |word: &str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let is_hex = word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        digits > 0 && (digits == word.len() || is_hex || digits >= 4 || (word.len() >= 8 && digits >= 2))
    };
    let name = STAMP.replace_all(name, "_0");
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut masked: Vec<_> = words.iter().map(|word| if is_numbered(word) { "#" } else { word }).collect();
    masked.dedup_by(|a, b| *a == "#" && *b == "#");
    masked.contains(&"#").then(|| masked.join("_"))
}

/// Whether the name says so, or holds a generated id. A mere number may be a year or a tenant.
pub fn looks_temporary(name: &str) -> bool {
    const WORDS: [&str; 7] = ["tmp", "temp", "stage", "staging", "stg", "scratch", "work"];
    let is_id = |word: &str| {
        word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) && word.parse::<u64>().is_err()
    };
    let is_said = |word: &str| {
        WORDS.iter().any(|known| word.trim_end_matches(|c: char| c.is_ascii_digit()).eq_ignore_ascii_case(known))
    };
    name.split(|c: char| !c.is_alphanumeric()).any(|word| is_id(word) || is_said(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_has_one_form_whatever_its_dates_and_ids() {
        for (one, other, is_same) in [
            ("where ds = '2025-03-01'", "where ds = '2026-11-30'", true),
            ("ts < '2025-03-01T08:00:00.123+00:00'", "ts < '2025-03-01 09:30:00Z'", true),
            ("ts = '2025-03-01T08'", "ts = '2025-03-01T09'", true),
            ("from events_20250301", "from events_20250302", true),
            ("'s3://lake/2025/03/01/'", "'s3://lake/2025/03/02/'", true),
            ("ms > 1740787200000 or s > 1740787200", "ms > 1740873600000 or s > 1740873600", true),
            ("'606c2e3d-cff1-4d77-a7e3-f0d9c4f93007'", "'8c4c841a-8d22-468d-ad97-d6582c5d2fa4'", true),
            ("into tmp_0a1b2c3d select", "into tmp_ffee0011 select", true),
            ("amount * 1.19", "amount * 1.21", false),
            ("status = 2025", "status = 2026", false),
            ("from orders_2", "from orders_3", false),
            ("net where ds = '2025-03-01'", "gross where ds = '2025-03-02'", false),
        ] {
            assert_eq!(code_form(one) == code_form(other), is_same, "{one} and {other}");
        }
    }

    #[test]
    fn a_name_is_numbered_if_a_word_of_it_is() {
        for (name, form) in [
            ("stage_17", Some("stage_#")),
            ("orders__tmp123456", Some("orders_#")),
            ("tmp_606c2e3d-cff1-4d77-a7e3-f0d9c4f93007", Some("tmp_#")),
            ("load_x7k2m9qp", Some("load_#")),
            ("orders_v2", None),
            ("t1", None),
            ("s3_access_log", None),
        ] {
            assert_eq!(numbered_form(name).as_deref(), form, "{name}");
        }
    }
}
