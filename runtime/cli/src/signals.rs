use dsh_host::StopSignal;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signals that end a run. While this exists, they no longer kill the process by themselves.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: signal(SignalKind::hangup())?,
        })
    }

    /// The next signal, and the exit code that reports it.
    pub async fn next(&mut self) -> (StopSignal, u8) {
        tokio::select! {
            _ = self.interrupt.recv() => (StopSignal::Interrupt, 130),
            _ = self.terminate.recv() => (StopSignal::Terminate, 143),
            _ = self.hang_up.recv() => (StopSignal::Terminate, 129),
        }
    }
}
