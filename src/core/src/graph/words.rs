//! Finding assets by one word of their own names, as free text mentions them.

use lineage_model::{AssetId, AssetName, Bucket, fold, into_set, is_word_character};
use xxhash_rust::xxh3::xxh3_64;

use super::{BUCKETS, Graph, Records};

/// They lie beyond the buckets of whole names.
const WORD_BUCKETS: u64 = 1 << 16;

/// What a mention holds of the name, in lower case: the object, a path's last step, or what all shards start with.
pub fn object_stem(name: &AssetName) -> Option<String> {
    let object = name.parts().object;
    let steps = object.rsplit('/').map(|step| step.split('*').next().unwrap_or_default());
    steps.filter(|step| step.contains(is_word_character)).map(|step| fold(step).into_owned()).next()
}

fn longest_word(name: &AssetName) -> Option<String> {
    object_stem(name)?.split(|c| !is_word_character(c)).max_by_key(|word| word.len()).map(str::to_owned)
}

fn bucket(word: &str) -> Bucket {
    Bucket((BUCKETS + xxh3_64(word.as_bytes()) % WORD_BUCKETS) as u32)
}

pub(super) fn word_bucket(name: &AssetName) -> Option<Bucket> {
    longest_word(name).map(|word| bucket(&word))
}

impl Graph {
    /// The records with a name whose longest word this is, or whose shard it is. The word must be in lower case.
    pub fn named_by_word<'a>(&'a self, word: &str) -> impl Iterator<Item = (AssetId, &'a AssetName)> {
        let family = word.trim_end_matches(|c: char| c.is_ascii_digit());
        into_set([word, family]).into_iter().flat_map(move |key| {
            let ids = self.asset_names.get(bucket(key)).iter();
            let names = ids.flat_map(|id| self.asset(*id).names().map(|name| (*id, name)));
            names.filter(move |(_, name)| {
                (key == word || name.as_str().contains('*')) && longest_word(name).is_some_and(|own| own == key)
            })
        })
    }
}
