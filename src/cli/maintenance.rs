//! `lineage backup`, `restore` and `compact`

use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail};
use indicatif::HumanBytes;
use lineage_core::engine::backup::{self, Backup};
use lineage_core::store::{Access, Maintenance, ReadFrom, StoreError};
use serde_json::{Value, json};

use super::client::{Capability, Client, check_errors};
use super::draft::Draft;
use super::output::{Format, print_json};
use super::{Options, Status, print};

const FORMATS: [Format; 2] = [Format::Table, Format::Json];

fn say(options: &Options, sentence: &str, facts: &Value) -> anyhow::Result<Status> {
    if options.format == Format::Json { print_json(facts) } else { print(&format!("{sentence}\n")) }
}

/// The file appears only once it is whole, and is readable by its owner alone.
pub fn back_up(options: &Options, path: &Path) -> anyhow::Result<Status> {
    options.format.require(&FORMATS)?;
    let cannot_write = || format!("cannot write {}", path.display());
    if path.exists() && !path.is_file() {
        bail!("{}: it is not an ordinary file", cannot_write());
    }
    let mut draft = Draft::of(path).with_context(cannot_write)?;

    let client = Client::connect(options, Capability::OwnData)?;
    let reply = client.send("/backup", "{}", "application/octet-stream")?;
    if !reply.status().is_success() {
        let status = reply.status();
        check_errors(&client.read_json(reply)?)?;
        bail!("the server answered {status}");
    }
    let bytes = std::io::copy(&mut reply.into_body().into_reader(), &mut draft.file)
        .context("the backup was broken off, and no file was written")?;
    Backup::check(&draft.file).context("what the server sent is no whole backup")?;
    draft.persist().with_context(cannot_write)?;
    say(options, &format!("Wrote {} to {}.", HumanBytes(bytes), path.display()), &json!({ "bytes": bytes }))
}

pub fn restore(options: &Options, path: &Path) -> anyhow::Result<Status> {
    options.format.require(&FORMATS)?;
    let restore = || Backup::check(File::open(path)?)?.restore(open_alone(options)?);
    let revision = restore().with_context(|| format!("cannot restore {}", path.display()))?;
    say(options, &format!("Restored revision {revision}."), &json!({ "revision": revision.to_string() }))
}

pub fn compact(options: &Options) -> anyhow::Result<Status> {
    options.format.require(&FORMATS)?;
    if options.store.is_none() && !options.folder().has_store() {
        bail!("there is no data in {}; give --data or --store", options.data.display());
    }
    let (before, after) = backup::compact(open_alone(options)?)?;
    let sentence = format!("The store took {}, and now takes {}.", HumanBytes(before), HumanBytes(after));
    say(options, &sentence, &json!({ "bytesBefore": before, "bytesAfter": after }))
}

fn open_alone(options: &Options) -> anyhow::Result<Box<dyn Maintenance>> {
    if options.demo {
        bail!("this works on a store, and the demo keeps none; leave out --demo");
    }
    if options.url.is_some() {
        bail!("this works on a store, not through a server: give --data or --store in place of --url");
    }
    options.locations().open_store(Access::Alone, ReadFrom::Sled).map_err(|error| match error.downcast_ref() {
        Some(StoreError::InUse(_)) => error.context("stop its servers first"),
        _ => error,
    })
}
