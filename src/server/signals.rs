//! The signals that a server answers. Each is listened for from the call on, which must be made in a runtime.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGTERM and SIGINT.
pub struct StopSignals(#[cfg(unix)] [Signal; 2]);

#[cfg(unix)]
impl StopSignals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(not(unix))]
impl StopSignals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self())
    }

    pub async fn next(&mut self) {
        tokio::signal::ctrl_c().await.ok();
    }
}

/// Gives a message for each SIGHUP, and closes with the runtime.
pub fn hangups() -> std::io::Result<std::sync::mpsc::Receiver<()>> {
    let (sender, receiver) = std::sync::mpsc::sync_channel(1);
    #[cfg(unix)]
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        #[cfg(unix)]
        while hangups.recv().await.is_some() {
            sender.try_send(()).ok();
        }
        std::future::pending::<()>().await;
        drop(sender);
    });
    Ok(receiver)
}
