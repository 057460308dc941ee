//! Times as databases, spreadsheets and people spell them. What could mean two things is refused, never guessed.

use chrono::{NaiveDate, NaiveTime};
use lineage_model::{Timestamp, quoted};
use serde::{Deserialize, Serialize};

/// How to read `01/02/2025`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Hours ahead of UTC. Abbreviations that several zones share, such as CST, BST and IST, are not here.
const ZONES: [(&[&str], i64); 12] = [
    (&["", "Z", "UTC", "GMT", "WET"], 0),
    (&["CET", "WEST"], 1),
    (&["CEST", "EET"], 2),
    (&["EEST", "MSK"], 3),
    (&["JST", "KST"], 9),
    (&["AEST"], 10),
    (&["AEDT"], 11),
    (&["EDT"], -4),
    (&["EST", "CDT"], -5),
    (&["MDT"], -6),
    (&["MST", "PDT"], -7),
    (&["PST"], -8),
];

/// A time without a zone is taken as UTC.
pub fn read_time(text: &str, order: Option<DateOrder>) -> Result<Timestamp, String> {
    // Many locales put a no-break space before PM.
    let text = &text.trim().replace(['\u{a0}', '\u{202f}'], " ");
    if let Some(time) = text.parse().ok().and_then(from_number) {
        return Ok(time);
    }
    Timestamp::parse(text).or_else(|unknown| {
        let (date, clock) = split(text);
        let date = match date_candidates(date, order)[..] {
            [date] => date,
            [one, other] => {
                let text = quoted(text);
                return Err(format!("{text} may be {one} or {other}; give --dates day-first or --dates month-first"));
            }
            _ => return Err(unknown),
        };
        let (time, zone) = time_of_day(clock).ok_or(unknown)?;
        let ahead = zone_seconds(zone).ok_or_else(|| {
            format!("the time zone {} is unknown or ambiguous; export times in UTC or with an offset", quoted(zone))
        })?;
        Ok(Timestamp::from_micros(date.and_time(time).and_utc().timestamp_micros() - ahead * 1_000_000))
    })
}

/// A spreadsheet's day number, or seconds to nanoseconds since 1970. For real times these ranges do not overlap.
fn from_number(number: f64) -> Option<Timestamp> {
    const DAYS_TO_1970: f64 = 25_569.0;
    let micros = match number {
        30_000.0..80_000.0 => ((number - DAYS_TO_1970) * 86_400e3).round() * 1e3,
        _ => [1e6, 1e3, 1.0, 1e-3].iter().map(|scale| number * scale).find(|micros| (3e14..5e15).contains(micros))?,
    };
    Some(Timestamp::from_micros(micros.round() as i64))
}

/// The date, and everything from the hour on.
fn split(text: &str) -> (&str, &str) {
    let hour = text.find(':').map_or(text.len(), |colon| text[..colon].trim_end_matches(char::is_numeric).len());
    (text[..hour].trim_end_matches([' ', ',', 'T']).trim_end_matches(" at"), &text[hour..])
}

fn date_candidates(text: &str, order: Option<DateOrder>) -> Vec<NaiveDate> {
    let parts: Vec<_> = text.split([' ', ',', '-', '/', '.']).filter(|part| !part.is_empty()).collect();
    // A weekday may lead.
    let formats: &[&str] = match parts[parts.len().saturating_sub(3)..] {
        [_] if text.len() == 8 => &["%Y%m%d"],
        [year, _, _] if year.len() == 4 && year.parse::<u16>().is_ok() => &["%Y %m %d", "%Y %B %d"],
        [first, second, _] if !first.starts_with(char::is_numeric) || !second.starts_with(char::is_numeric) => {
            &["%d %B %Y", "%B %d %Y"]
        }
        [_, _, _] if order == Some(DateOrder::MonthFirst) => &["%m %d %Y"],
        [_, _, _] if order == Some(DateOrder::DayFirst) || text.contains('.') => &["%d %m %Y"],
        _ => &["%d %m %Y", "%m %d %Y"],
    };
    let has_short_year = parts.len() >= 3 && parts.iter().all(|part| part.len() < 4 || part.parse::<u16>().is_err());
    let plain = parts[parts.len().saturating_sub(3)..].join(" ");
    let read = |format: &&str| {
        NaiveDate::parse_from_str(&plain, &format.replace("%Y", if has_short_year { "%y" } else { "%Y" })).ok()
    };
    let mut dates: Vec<_> = formats.iter().filter_map(read).collect();
    dates.dedup();
    dates
}

/// The time, and the zone that follows it.
fn time_of_day(clock: &str) -> Option<(NaiveTime, &str)> {
    if clock.is_empty() {
        return Some((NaiveTime::MIN, ""));
    }
    ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"]
        .iter()
        .find_map(|format| NaiveTime::parse_and_remainder(clock, format).ok())
        .map(|(time, zone)| (time, zone.trim()))
}

fn zone_seconds(zone: &str) -> Option<i64> {
    if let Some((_, hours)) = ZONES.iter().find(|(names, _)| names.iter().any(|name| zone.eq_ignore_ascii_case(name))) {
        return Some(hours * 3_600);
    }
    let (sign, digits) = zone.trim_start_matches("UTC").trim_start_matches("GMT").split_at_checked(1)?;
    let number = i64::from(digits.replace(':', "").parse::<u16>().ok()?);
    let minutes = if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
    match sign {
        "+" => Some(minutes * 60),
        "-" => Some(-minutes * 60),
        _ => None,
    }
}
