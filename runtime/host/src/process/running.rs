//! A started program and its pipes. Nothing is read ahead, so a program that writes faster than its plugin reads
//! just waits.

use super::network::DeniedHosts;
use super::private_temp::PrivateTemp;
use crate::http::Redactor;
use crate::secrets::{Flow, MaskedStream, Secrets};
use dsh_sandbox::{Child, Exit, Output, Signal};
use futures::FutureExt;
use std::io::{self, ErrorKind};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// A program that writes nothing for this long is waiting, so the word that it has begun is shown.
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Running {
    child: Child,
    stdin: Mutex<Option<pipe::Sender>>,
    /// Stdout and stderr, each present until it ends. The pair is `None` once the exit has been reported.
    pipes: Mutex<Option<[Option<Output>; 2]>>,
    redactors: parking_lot::Mutex<[Redactor; 2]>,
    masking: Option<(Secrets, Mutex<Masking>)>,
    _private_temp: Option<PrivateTemp>,
    pub denied_hosts: DeniedHosts,
}

#[derive(Default)]
struct Masking {
    streams: [MaskedStream; 2],
    /// What has been read but not yet masked, so that a cancelled call loses nothing.
    unmasked: Option<(Progress, Flow)>,
    is_paused: bool,
}

/// What happened since the last call of `next`. All fields are empty once the exit has been reported.
#[derive(Default)]
pub(super) struct Progress {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub exit: Option<Exit>,
}

impl Progress {
    fn is_empty(&self) -> bool {
        self.stdout.is_empty() && self.stderr.is_empty()
    }
}

impl Running {
    pub fn new(mut child: Child, redactor: Redactor, private_temp: Option<PrivateTemp>) -> Self {
        let (stdin, pipes) = (child.stdin.take(), [child.stdout.take(), child.stderr.take()]);
        let redactors = [redactor.clone(), redactor].into();
        Self {
            child,
            stdin: Mutex::new(stdin),
            pipes: Mutex::new(Some(pipes)),
            redactors,
            masking: None,
            _private_temp: private_temp,
            denied_hosts: DeniedHosts::default(),
        }
    }

    pub fn masking(self, secrets: Option<Secrets>) -> Self {
        Self { masking: secrets.map(|secrets| (secrets, Mutex::default())), ..self }
    }

    /// Waits for output or the exit. Cancel-safe.
    pub async fn next(&self) -> io::Result<Progress> {
        let Some((secrets, masking)) = &self.masking else { return self.next_unmasked().await };
        let (masking, mut pause_at) = (&mut *masking.lock().await, Instant::now() + PAUSE);
        loop {
            if masking.unmasked.is_none() {
                let may_pause = !masking.is_paused && masking.streams.iter().any(MaskedStream::is_holding);
                masking.unmasked = Some(tokio::select! {
                    biased;
                    progress = self.next_unmasked() => {
                        let progress = progress?;
                        let is_over = progress.exit.is_some() || progress.is_empty();
                        (progress, if is_over { Flow::Ended } else { Flow::Running })
                    }
                    () = sleep_until(pause_at), if may_pause => (Progress::default(), Flow::Paused),
                });
            }
            let has_output = masking.unmasked.as_ref().is_some_and(|(progress, _)| !progress.is_empty());
            let table = match has_output || masking.streams.iter().any(MaskedStream::is_holding) {
                true => secrets.current().await.map_err(|error| io::Error::other(error.message))?,
                false => Default::default(),
            };
            let Some((mut progress, flow)) = masking.unmasked.take() else { continue };
            if masking.is_paused || !masking.streams.iter().any(MaskedStream::is_holding) {
                pause_at = Instant::now() + PAUSE;
            }
            for (stream, bytes) in masking.streams.iter_mut().zip([&mut progress.stdout, &mut progress.stderr]) {
                *bytes = stream.push(&table, bytes, flow);
            }
            masking.is_paused = flow == Flow::Paused;
            if flow == Flow::Ended || !progress.is_empty() {
                return Ok(progress);
            }
        }
    }

    async fn next_unmasked(&self) -> io::Result<Progress> {
        while let Some(mut progress) = self.read().await? {
            for (redactor, bytes) in self.redactors.lock().iter_mut().zip([&mut progress.stdout, &mut progress.stderr])
            {
                *bytes = redactor.push(bytes);
                bytes.extend(progress.exit.iter().flat_map(|_| std::mem::take(redactor).finish()));
            }
            if progress.exit.is_some() || !progress.is_empty() {
                return Ok(progress);
            }
        }
        Ok(Progress::default())
    }

    /// Returns `None` once the exit has been reported.
    async fn read(&self) -> io::Result<Option<Progress>> {
        let mut progress = Progress::default();
        let mut pipes = self.pipes.lock().await;
        let Some([stdout, stderr]) = &mut *pipes else { return Ok(None) };
        tokio::select! {
            // The exit is checked first, or a descendant that keeps writing could delay it for ever.
            biased;
            exit = self.child.wait() => progress.exit = Some(exit),
            read = read_some(stdout, &mut progress.stdout) => read?,
            read = read_some(stderr, &mut progress.stderr) => read?,
        }
        for (pipe, bytes) in [(stdout, &mut progress.stdout), (stderr, &mut progress.stderr)] {
            pipe.as_mut().map_or(Ok(()), |pipe| pipe.read_buffered(bytes))?;
        }
        if progress.exit.is_some() {
            // A dropped pipe discards what descendants still write.
            *pipes = None;
        }
        Ok(Some(progress))
    }

    /// Writes to stdin. Empty `bytes` close it.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stdin = self.stdin.lock().await;
        if bytes.is_empty() {
            *stdin = None;
            return Ok(());
        }
        let pipe = stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        tokio::select! {
            biased;
            written = pipe.write_all(bytes) => written,
            // A descendant may hold the pipe without ever reading it.
            _ = self.child.wait() => Err(ErrorKind::BrokenPipe.into()),
        }
    }

    pub fn has_exited(&self) -> bool {
        // Without `unconstrained`, tokio would report "pending" to a task that has used up its budget.
        tokio::task::unconstrained(self.child.wait()).now_or_never().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        self.child.signal(signal);
    }

    pub async fn terminate(&self, grace: Duration) {
        self.child.terminate(grace).await;
    }

    pub async fn kill(&self) {
        self.terminate(Duration::ZERO).await;
    }
}

/// Waits for at least one byte. On a pipe that has ended, it waits for ever.
async fn read_some(pipe: &mut Option<Output>, into: &mut Vec<u8>) -> io::Result<()> {
    if let Some(open) = pipe
        && open.read_buf(into).await? > 0
    {
        return Ok(());
    }
    *pipe = None;
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sandbox::{Command, Confinement, Protected, Sandbox, Stdin};

    async fn start(script: &str) -> (Sandbox, Running) {
        let sandbox = Sandbox::new(Protected::default(), None);
        let argv = ["sh", "-c", script].map(Into::into).into();
        let command = Command { argv, cwd: "/".into(), env: Vec::new(), stdin: Stdin::Pipe };
        let running =
            Running::new(sandbox.spawn(command, &Confinement::default()).await.unwrap(), Redactor::default(), None);
        (sandbox, running)
    }

    async fn to_the_end(running: &Running) -> Progress {
        let mut all = Progress::default();
        while all.exit.is_none() {
            let progress = running.next().await.unwrap();
            all.stdout.extend(progress.stdout);
            all.stderr.extend(progress.stderr);
            all.exit = progress.exit;
        }
        all
    }

    #[tokio::test]
    async fn input_larger_than_a_pipe_comes_back_whole_before_the_exit() {
        let (_sandbox, running) = start("cat; echo done >&2; exit 3").await;
        let input = b"0123456789".repeat(50_000);
        let feed = async { running.write(&input).await.and(running.write(&[]).await) };
        let (fed, all) = tokio::join!(feed, to_the_end(&running));
        fed.unwrap();
        assert!(all.stdout == input);
        assert_eq!((all.stderr.as_slice(), all.exit), (b"done\n".as_slice(), Some(Exit::Code(3))));
        assert!(running.has_exited() && running.next().await.unwrap().exit.is_none());
    }

    #[tokio::test]
    async fn a_descendant_that_holds_the_pipes_delays_neither_side() {
        let (_sandbox, running) = start("exec 3<&0; yes <&3 & exit 0").await;
        let input = vec![0; 1 << 20];
        let (fed, all) = tokio::join!(running.write(&input), to_the_end(&running));
        assert_eq!((fed.unwrap_err().kind(), all.exit), (ErrorKind::BrokenPipe, Some(Exit::Code(0))));
    }

    #[tokio::test]
    async fn a_program_that_closed_its_output_is_still_awaited_and_signalled() {
        let (_sandbox, running) = start("echo up; exec sleep 1000 >&- 2>&-").await;
        assert_eq!(running.next().await.unwrap().stdout, b"up\n");
        assert!(!running.has_exited());
        running.signal(Signal::HUP);
        assert_eq!(to_the_end(&running).await.exit, Some(Exit::Signal(Signal::HUP.as_raw())));
    }
}
