//! Scalars beyond GraphQL's own.

use async_graphql::{InputValueError, InputValueResult, Scalar, ScalarType, Value};
use lineage_core::read;
use lineage_model::Timestamp;

#[derive(Clone, Copy)]
pub struct DateTime(pub Timestamp);

/// An RFC 3339 time, returned in UTC. One without a zone is taken as UTC. A write dated more than a day ahead is refused.
#[Scalar]
impl ScalarType for DateTime {
    fn parse(value: Value) -> InputValueResult<Self> {
        match &value {
            Value::String(text) => Timestamp::parse(text).map(Self).map_err(InputValueError::custom),
            _ => Err(InputValueError::expected_type(value)),
        }
    }

    fn to_value(&self) -> Value {
        Value::String(self.0.to_string())
    }
}

#[derive(Clone, Copy)]
pub struct Moment(pub read::Moment);

/// An RFC 3339 time, or a revision as a write returned it. `asOf` shows the graph as the server knew it then.
/// Runs and reads are cut off there by their own times, so one that was reported late is shown.
#[Scalar]
impl ScalarType for Moment {
    fn parse(value: Value) -> InputValueResult<Self> {
        let text = match &value {
            Value::String(text) => text.clone(),
            Value::Number(revision) => revision.to_string(),
            _ => return Err(InputValueError::expected_type(value)),
        };
        read::Moment::parse(&text).map(Self).map_err(InputValueError::custom)
    }

    fn to_value(&self) -> Value {
        Value::String(match self.0 {
            read::Moment::Time(time) => time.to_string(),
            read::Moment::Revision(revision) => revision.to_string(),
        })
    }
}

pub struct Json(pub Value);

/// Any JSON value.
#[Scalar(name = "JSON")]
impl ScalarType for Json {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(value))
    }

    fn to_value(&self) -> Value {
        self.0.clone()
    }
}

/// Why a value is not one of this scalar, so that a request is refused before any of it runs.
pub fn check_scalar(name: &str, value: &Value) -> Result<(), String> {
    match (name, value) {
        ("DateTime", Value::String(text)) => Timestamp::parse(text).map(drop),
        ("Moment", Value::String(text)) => read::Moment::parse(text).map(drop),
        ("Moment", Value::Number(revision)) => read::Moment::parse(&revision.to_string()).map(drop),
        ("DateTime" | "Moment", _) => Err(format!("a {name} is a string, such as \"2025-03-10T09:00:00Z\"")),
        _ => Ok(()),
    }
}

/// GraphQL's `Int` has 32 bits.
pub fn int(number: impl TryInto<i32>) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}
