//! A response's body, read ahead by a bounded amount so that a fast stream reaches the guest in large batches.

use super::secret::Redactor;
use super::{root_cause, with_idle_timeout};
use dsh_kernel::Error;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Reading from the server pauses once this many bytes are buffered.
pub const READ_AHEAD_BYTES: usize = 256 << 10;
/// A guest that has seen its protocol's last message may drop the response just before the HTTP body ends. Waiting this
/// long for that end keeps the connection usable for the next request.
const LINGER: Duration = Duration::from_millis(100);

pub struct Body {
    shared: Arc<Shared>,
    url: String,
    idle_limit: Option<Duration>,
    _dropped: DropGuard,
}

#[derive(Default)]
struct Shared {
    buffer: Mutex<Buffer>,
    filled: Notify,
    drained: Notify,
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    end: Option<Result<(), Error>>,
}

impl Body {
    /// Starts reading the body. Also returns the reader task, which closes the connection at once if it is aborted.
    /// `url` is for messages.
    pub fn start(
        response: reqwest::Response,
        redactor: Redactor,
        url: String,
        idle_limit: Option<Duration>,
    ) -> (Self, tokio::task::JoinHandle<()>) {
        let (shared, dropped) = (Arc::<Shared>::default(), CancellationToken::new());
        let reader = tokio::spawn({
            let (shared, dropped, url, mut response) = (shared.clone(), dropped.clone(), url.clone(), response);
            async move {
                if dropped.run_until_cancelled(shared.fill(&mut response, redactor, &url)).await.is_none() {
                    _ = tokio::time::timeout(LINGER, response.chunk()).await;
                }
            }
        });
        (Self { shared, url, idle_limit, _dropped: dropped.drop_guard() }, reader)
    }

    /// Waits for bytes and returns all that are buffered. An empty result means a clean end.
    pub async fn read(&self) -> Result<Vec<u8>, Error> {
        loop {
            let filled = self.shared.filled.notified();
            {
                let mut buffer = self.shared.buffer.lock();
                if !buffer.bytes.is_empty() {
                    self.shared.drained.notify_one();
                    return Ok(std::mem::take(&mut buffer.bytes));
                }
                if let Some(end) = &buffer.end {
                    return end.clone().map(|()| Vec::new());
                }
            }
            with_idle_timeout(self.idle_limit, &self.url, filled).await?;
        }
    }
}

impl Shared {
    async fn fill(&self, response: &mut reqwest::Response, mut redactor: Redactor, url: &str) {
        let (rest, end) = loop {
            match response.chunk().await {
                Ok(Some(chunk)) => redactor.push_to(&chunk, &mut self.buffer.lock().bytes),
                Ok(None) => break (redactor.finish(), Ok(())),
                Err(error) => {
                    let cause = redactor.text(root_cause(&error).to_string().as_bytes());
                    let message = format!("the connection to {url} broke before the response ended: {cause}");
                    break (Vec::new(), Err(Error::new("TRANSPORT", message)));
                }
            }
            self.filled.notify_waiters();
            while self.buffer.lock().bytes.len() >= READ_AHEAD_BYTES {
                self.drained.notified().await;
            }
        };
        let mut buffer = self.buffer.lock();
        buffer.bytes.extend(rest);
        buffer.end = Some(end);
        drop(buffer);
        self.filled.notify_waiters();
    }
}
