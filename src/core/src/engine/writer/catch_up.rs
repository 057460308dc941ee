//! Following what other servers commit to a shared store.

use super::Writer;
use crate::engine::news::News;
use crate::engine::refresh;
use crate::store::StoreError;

impl Writer {
    /// Takes in what other servers have committed.
    pub(super) fn catch_up(&mut self) -> Result<(), StoreError> {
        let Some(sharing) = self.shared.archive.store.sharing() else { return Ok(()) };
        let news = News::since(sharing, self.shared.replica.version())?;
        self.clock.raise(news.clock);
        if let Some(horizon) = news.horizon {
            self.shared.archive.advance_horizon(horizon);
            // Revisions were trimmed before this server saw them. Subscribers must learn that, not step over them.
            if horizon.revision > self.graph.revision {
                self.shared.topics.wake_all();
            }
        }
        if let Some(revision) = news.revision {
            let affected = self.affected_tasks(revision, &news.delta);
            self.graph.apply(&news.delta);
            self.graph.revision = revision;
            let tasks = news.delta.tasks.iter().map(|(id, _)| *id);
            self.publish(&news.revisions, tasks, refresh::stale_among(&self.graph, affected));
        }
        if news.webhooks_edited {
            self.shared.webhook_duty.send_replace(());
        }
        self.shared.replica.reached(news.version);
        Ok(())
    }
}
