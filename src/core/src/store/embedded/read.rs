//! Reading the base with the memtable laid over it. If sled fails, the tree is rebuilt and the read goes on.

use std::ops::{Bound, ControlFlow};

use sled::IVec;

use super::layers::Layers;
use crate::store::{StoreError, Visit};

/// The memtable's entries are copied so many at a time, so that a visitor holds no lock.
const ENTRIES_PER_COPY: usize = 256;

impl Layers {
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let recent = self.memtable.read().0.get(key).map(|(_, value)| value.clone());
        let value = match recent {
            Some(value) => value,
            None => {
                let base = self.base();
                base.get(key).or_else(|error| self.heal(&base, &error)?.get(key))?
            }
        };
        Ok(value.map(|value| value.to_vec()))
    }

    pub fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError> {
        let mut start = IVec::from(from);
        while *start < *to {
            let mut recent: Vec<_> = (self.memtable.read().0)
                .range::<[u8], _>((Bound::Included(&*start), Bound::Excluded(to)))
                .take(ENTRIES_PER_COPY + 1)
                .map(|(key, (_, value))| (key.clone(), value.clone()))
                .collect();
            let first_left_out = if recent.len() > ENTRIES_PER_COPY { recent.pop() } else { None };
            let end = first_left_out.map_or_else(|| to.into(), |(key, _)| key);
            if self.scan_beneath(&start, &end, recent, visit)?.is_break() {
                break;
            }
            start = end;
        }
        Ok(())
    }

    /// The base's entries with these laid over them.
    fn scan_beneath(
        &self,
        from: &[u8],
        to: &[u8],
        recent: Vec<(IVec, Option<IVec>)>,
        visit: Visit<'_>,
    ) -> Result<ControlFlow<()>, StoreError> {
        let mut recent = recent.into_iter().peekable();
        let mut up_to = |key: &[u8], mut stored: Option<&[u8]>| {
            while let Some((next, value)) = recent.next_if(|(next, _)| **next <= *key) {
                stored = stored.filter(|_| *next != *key);
                if let Some(value) = value
                    && visit(&next, &value)?.is_break()
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
            stored.map_or(Ok(ControlFlow::Continue(())), |value| visit(key, value))
        };
        match self.scan_base(from, to, &mut |key, value| up_to(key, Some(value)))? {
            ControlFlow::Continue(()) => up_to(to, None),
            stopped => Ok(stopped),
        }
    }

    fn scan_base(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<ControlFlow<()>, StoreError> {
        let mut base = self.base();
        let mut entries = base.range(Bound::Included(from), to);
        let mut last_key = None;
        let mut has_healed = false;
        while let Some(entry) = entries.next() {
            match entry {
                Ok((key, value)) => {
                    if visit(&key, &value)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                    last_key = Some(key);
                }
                Err(error) if has_healed => return Err(error),
                Err(error) => {
                    let healed = self.heal(&base, &error)?;
                    entries = healed.range(last_key.as_deref().map_or(Bound::Included(from), Bound::Excluded), to);
                    base = healed;
                    has_healed = true;
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
