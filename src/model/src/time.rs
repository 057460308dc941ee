//! Points in time, and lengths of time as people write them.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use minicbor::{Decode, Encode};

/// Microseconds since 1970 in UTC. The default, `NEVER`, is before every real time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Timestamp(u64);

impl Timestamp {
    pub const NEVER: Self = Self(0);

    pub fn now() -> Self {
        Self::from_micros(Utc::now().timestamp_micros())
    }

    /// Times up to 1970 become the earliest real time.
    #[inline]
    pub fn from_micros(micros: i64) -> Self {
        Self(micros.max(1).unsigned_abs())
    }

    #[inline]
    pub fn micros(self) -> u64 {
        self.0
    }

    /// Reads RFC 3339. A time without a zone, or a bare date, is taken as UTC.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let naive = |format| NaiveDateTime::parse_from_str(text, format).map(|time| time.and_utc());
        DateTime::parse_from_rfc3339(text)
            .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f%#z"))
            .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f%#z"))
            .map(|time| time.to_utc())
            .or_else(|_| naive("%Y-%m-%dT%H:%M:%S%.f"))
            .or_else(|_| naive("%Y-%m-%d %H:%M:%S%.f"))
            .or_else(|_| naive("%Y-%m-%dT%H:%MZ"))
            .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(Default::default()).and_utc()))
            .ok()
            // RFC 3339 cannot print a later year.
            .filter(|time| time.year() <= 9_999)
            .map(|time| Self::from_micros(time.timestamp_micros()))
            .ok_or_else(|| format!("{} is not a time such as 2025-01-31T08:00:00Z", super::quoted(text)))
    }

    /// `None` for `NEVER`.
    #[inline]
    pub fn known(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }

    #[inline]
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline]
    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    #[inline]
    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    /// Zero if `earlier` is not.
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    /// Moves forward to `time`, never back.
    #[inline]
    pub fn raise(&mut self, time: Self) {
        *self = time.max(*self);
    }

    /// Keeps the earliest real time given.
    #[inline]
    pub fn lower(&mut self, time: Self) {
        if *self == Self::NEVER || (time != Self::NEVER && time < *self) {
            *self = time;
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = i64::try_from(self.0).ok().and_then(DateTime::from_timestamp_micros).unwrap_or_default();
        f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

/// Reads `500ms`, `30s`, `15m`, `12h`, `30d` or `2w`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const UNITS: [(&str, u64); 6] =
        [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000), ("w", 604_800_000)];
    UNITS
        .iter()
        .find_map(|(unit, millis)| {
            text.trim().strip_suffix(unit)?.trim().parse::<u32>().ok().map(|n| u64::from(n) * millis)
        })
        .map(Duration::from_millis)
        .ok_or_else(|| format!("{} is not a length of time such as 30s, 15m, 12h or 30d", super::quoted(text)))
}

/// To the nearest whole unit: `40 minutes`, `31 hours`, `3 days`.
pub fn duration_in_words(duration: Duration) -> String {
    let (unit, seconds) = match duration.as_secs() {
        0..120 => ("second", 1),
        120..3_570 => ("minute", 60),
        3_570..172_800 => ("hour", 3_600),
        _ => ("day", 86_400),
    };
    super::counted(((duration.as_secs() + seconds / 2) / seconds) as usize, unit)
}
