//! Lengths of time in settings: a number in the setting's own unit, or text such as `"12h"`.

use std::fmt;
use std::time::Duration;

use serde::Deserializer;
use serde::de::{Error, Visitor};

use crate::parse_duration;

pub const DAY: Duration = Duration::from_secs(86_400);

pub fn days<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    deserializer.deserialize_any(DurationVisitor { unit: DAY })
}

pub fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    deserializer.deserialize_any(DurationVisitor { unit: Duration::from_secs(1) })
}

struct DurationVisitor {
    unit: Duration,
}

impl Visitor<'_> for DurationVisitor {
    type Value = Duration;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a length of time such as \"30d\"")
    }

    fn visit_i64<E: Error>(self, count: i64) -> Result<Duration, E> {
        u32::try_from(count).map(|count| count * self.unit).map_err(|_| E::custom(format!("{count} is out of range")))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Duration, E> {
        parse_duration(text).map_err(E::custom)
    }
}
