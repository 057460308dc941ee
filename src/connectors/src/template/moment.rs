//! A stand-in for any date or time. Its value makes no difference to lineage, and it is the same in every scan.

use std::fmt::{self, Write};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, State, Value};

const SECONDS: i64 = 1_577_836_800;

#[derive(Debug)]
pub struct Moment {
    is_date: bool,
}

impl Moment {
    pub const DATE: &str = "2020-01-01";

    pub fn any() -> Value {
        Value::from_object(Self { is_date: false })
    }

    pub fn is(value: &Value) -> bool {
        value.downcast_object_ref::<Self>().is_some()
    }

    /// By `strftime`'s marks, or else by those of pendulum and Java.
    pub fn formatted(pattern: &str) -> String {
        if !pattern.contains('%') {
            let marks = [("YYYY", "2020"), ("yyyy", "2020"), ("MM", "01"), ("DD", "01"), ("dd", "01")];
            let marks = marks.into_iter().chain(["HH", "mm", "ss"].map(|mark| (mark, "00")));
            return marks.fold(pattern.to_owned(), |text, (mark, value)| text.replace(mark, value));
        }
        let mut text = String::new();
        let time = DateTime::<Utc>::from_timestamp(SECONDS, 0).unwrap_or_default();
        write!(text, "{}", time.format(pattern)).map_or_else(|_| Self::DATE.into(), |()| text)
    }
}

impl Object for Moment {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "year" => Value::from(2020),
            "month" | "day" | "days" | "quarter" => Value::from(1),
            "hour" | "minute" | "second" | "seconds" | "microsecond" => Value::from(0),
            "int_timestamp" => Value::from(SECONDS),
            _ => Self::any(),
        })
    }

    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, _: &[Value]) -> Result<Value, Error> {
        Ok(Self::any())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, arguments: &[Value]) -> Result<Value, Error> {
        Ok(match name {
            "strftime" | "format" => Self::formatted(arguments.first().and_then(Value::as_str).unwrap_or("%F")).into(),
            "isoformat" | "to_iso8601_string" if !self.is_date => Self::formatted("%FT%T").into(),
            "isoformat" | "to_date_string" => Self::DATE.into(),
            "to_datetime_string" => Self::formatted("%F %T").into(),
            "timestamp" | "total_seconds" | "time" => SECONDS.into(),
            "weekday" | "isoweekday" => Value::from(1),
            _ => Value::from_object(Self { is_date: self.is_date || matches!(name, "date" | "today") }),
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::DATE, if self.is_date { "" } else { " 00:00:00" })
    }
}
