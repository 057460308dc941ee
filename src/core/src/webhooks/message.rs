//! A change as the body of a message. Its size is bounded, since a message that its receiver cannot take would hold
//! up all that follow.

use lineage_model::{AssetId, Field, Sym};
use serde_json::{Value, json};

use super::{Shape, Webhook};
use crate::graph::Cancellation;
use crate::read::{Authorized, ChangeAt, Difference, Page, Paging, ReadError};

/// Of each list.
const MAX_ITEMS: usize = 20;
const MAX_VALUE_LENGTH: usize = 500;
/// Slack takes 3,000 characters in a section.
const MAX_SECTION_LENGTH: usize = 2_900;

struct WebhookEvent<'a> {
    change: &'a Authorized<ChangeAt>,
    assets: Page<AssetId>,
    owners: Vec<Sym>,
}

pub fn body(webhook: &Webhook, change: &Authorized<ChangeAt>) -> Result<String, ReadError> {
    let cancellation = &Cancellation::default();
    let owner = webhook.filter.upstream_of_owner.as_deref();
    let assets = change.affected_assets(owner, Paging { first: MAX_ITEMS, after: None, cancellation })?;
    let event = WebhookEvent { change, assets, owners: change.affected_owners(cancellation)? };
    let body = match webhook.shape {
        Shape::Json => event.json(),
        Shape::Slack => event.slack(),
    };
    Ok(body.to_string())
}

impl WebhookEvent<'_> {
    fn json(&self) -> Value {
        let change = self.change;
        let difference = |Difference { what, before, after, .. }: &Difference| json!({ "what": shortened(what), "before": before.as_deref().map(shortened), "after": after.as_deref().map(shortened) });
        let asset = |(depth, asset): &(u64, Authorized<AssetId>)| {
            let owners = owner_names(&asset.facts().list(Field::Owners));
            json!({ "name": asset.name().as_str(), "kind": asset.kind(), "depth": depth, "owners": owners })
        };
        json!({
            "type": format!("lineage.{}", change.kind().as_ref().to_lowercase()),
            "timestamp": change.at().to_string(),
            "data": {
                "cursor": change.cursor(),
                "revision": change.revision().to_string(),
                "kind": change.kind(),
                "actor": shortened(change.actor()),
                "reason": change.reason().map(shortened),
                "summary": shortened(&change.summary()),
                "assetName": change.asset_name().map(|name| name.as_str()),
                "fromName": change.source_name().map(|name| name.as_str()),
                "taskName": change.task_name().map(|task| task.name.as_str()),
                "taskNamespace": change.task_name().map(|task| task.namespace.as_str()),
                "differences": change.differences().iter().take(MAX_ITEMS).map(difference).collect::<Vec<_>>(),
                "affectedAssets": self.assets.items.iter().map(asset).collect::<Vec<_>>(),
                "affectedAssetCount": self.assets.total,
                "affectedOwners": owner_names(&self.owners),
                "affectedOwnerCount": self.owners.len(),
            },
        })
    }

    /// Plain text throughout, so that no name or description can mention, link or format.
    fn slack(&self) -> Value {
        let assets = self.assets.items.iter().map(|(_, asset)| asset.name().to_string()).collect();
        let summary = slack_text(&self.change.summary());
        let lists = [("Affects", assets, self.assets.total), ("Owners", owner_names(&self.owners), self.owners.len())];
        let lists = lists.into_iter().filter(|(_, _, total)| *total > 0).map(|(label, names, total)| {
            let more = if total > names.len() { format!(" and {} more", total - names.len()) } else { String::new() };
            slack_text(&format!("{label}: {}{more}", names.join(", ")))
        });
        let plain = |text: String| json!({ "type": "plain_text", "text": text, "emoji": false });
        let section = |text| json!({ "type": "section", "text": plain(text) });
        let byline = slack_text(&format!("{} at {}", self.change.actor(), self.change.at()));
        let mut blocks: Vec<_> = [summary.clone()].into_iter().chain(lists).map(section).collect();
        blocks.push(json!({ "type": "context", "elements": [plain(byline)] }));
        json!({ "text": summary, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks })
    }
}

fn owner_names(owners: &[Sym]) -> Vec<String> {
    owners.iter().take(MAX_ITEMS).map(|owner| shortened(owner)).collect()
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(MAX_VALUE_LENGTH).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// On one line, with Slack's three control characters escaped, and never cut inside an escape.
fn slack_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            _ if escaped.len() >= MAX_SECTION_LENGTH => return escaped + "…",
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            c => escaped.push(if c.is_control() { ' ' } else { c }),
        }
    }
    escaped
}
