//! Masking the secrets that release 0.1.0 did not know as such, while its records are migrated.

use std::borrow::Cow;

use lineage_model::{AssetName, Dialect, Parts, TaskId, TextKind, redact, redact_as, redact_json};
use minicbor::encode::{Error, Write};
use minicbor::{Encode, Encoder};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::store::format::{Space, decode_task, task_of_key};
use crate::store::{Store, StoreError};

/// Declares strings that are read as they are, and written as the function gives them.
macro_rules! redacted {
    ($($name:ident: $redact:expr;)*) => {$(
        #[derive(Deserialize)]
        pub struct $name(String);

        impl<C> Encode<C> for $name {
            fn encode<W: Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), Error<W::Error>> {
                encoder.str(&$redact(&self.0))?.ok()
            }
        }
    )*};
}

redacted! {
    Text: text;
    Expression: expression;
    Name: name;
}

/// Properties are JSON, and must stay so.
fn text(text: &str) -> Cow<'_, str> {
    let json = text.starts_with(['{', '[', '"']).then(|| serde_json::from_str::<serde_json::Value>(text).ok());
    let Some(json) = json.flatten() else { return redact(text) };
    let mut masked = json.clone();
    redact_json(&mut masked);
    if masked == json { text.into() } else { masked.to_string().into() }
}

fn expression(text: &str) -> Cow<'_, str> {
    redact_as(TextKind::Expression, text)
}

/// Part by part, so that it stays a name.
fn name(text: &str) -> Cow<'_, str> {
    let masked = || {
        let name = matches!(redact(text), Cow::Owned(_)).then(|| AssetName::parse(text).ok())??;
        let parts = name.parts();
        Parts { schema: redact(&parts.schema), object: redact(&parts.object), ..parts.clone() }.join().ok()
    };
    masked().map_or(text.into(), |name| name.to_string().into())
}

/// The dialect of each task whose code is SQL. Masking it as any other code could change its lineage.
#[derive(Default)]
pub struct Dialects(FxHashMap<TaskId, Dialect>);

impl Dialects {
    pub fn read(store: &dyn Store) -> Result<Self, StoreError> {
        let mut dialects = FxHashMap::default();
        Space::Task.scan(store, |key, value| {
            super::migrate(key, value, &mut |_, migrated| {
                let task = decode_task(migrated.unwrap_or_default())?;
                let dialect = task.claims.iter().find_map(|claim| Some(claim.shape.script.as_ref()?.dialect));
                dialects.extend(task_of_key(key).zip(dialect));
                Ok(())
            })
        })?;
        Ok(Self(dialects))
    }

    /// An entry's value, masked if it is code.
    pub fn without_secrets<'a>(&self, key: &[u8], value: &'a [u8]) -> Cow<'a, [u8]> {
        let (Some(b'c'), Ok(code)) = (key.first(), str::from_utf8(value)) else { return value.into() };
        let masked = match task_of_key(key).and_then(|task| self.0.get(&task)) {
            Some(dialect) => lineage_sql::without_secrets(code, *dialect),
            None => redact_as(TextKind::Code, code),
        };
        masked.into_owned().into_bytes().into()
    }
}
