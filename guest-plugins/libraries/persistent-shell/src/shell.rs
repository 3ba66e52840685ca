//! A shell that reads commands from a pipe, and prints a random marker and the exit code after each. Without a terminal
//! there is no echo, prompt or line length limit to work around.

use crate::output::Output;
use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{DeniedHosts, Remedy};
use dsh_sdk::shell::env;
use dsh_sdk::subprocess::{self, Command, ExitStatus, child};
use dsh_sdk::tools::{self, Call};
use dsh_sdk::{Blob, Confinement, available, uuid};

const GRACE_MS: u64 = 1000;

/// The markers go to a file descriptor of their own, so that a command may redirect stdout permanently.
const BASH: &str = r#"exec 9<&0 8>&1 0</dev/null 2>&1
while IFS= read -r -d '' __command <&9; do eval "$__command" 8>&- 9<&-; printf 'MARK%s\n' "$?" >&8; done"#;

const PWSH: &str = r#"while ($null -ne ($__line = [Console]::In.ReadLine())) {
    $global:LASTEXITCODE = 0
    try {
        $__text = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($__line))
        . ([scriptblock]::Create($__text)) *>&1 | Out-String -Stream -Width 200 | % { [Console]::Out.WriteLine($_) }
    } catch { [Console]::Out.WriteLine($_); $global:LASTEXITCODE = 1 }
    [Console]::Out.WriteLine("MARK$LASTEXITCODE")
}"#;

pub struct Shell {
    child: Callback,
    is_bash: bool,
    marker: String,
    denied_hosts: DeniedHosts,
    pub confinement: Option<Confinement>,
}

pub enum Exit {
    Command(i32),
    Shell(ExitStatus),
}

impl Shell {
    pub async fn start(cx: &Context, call: &Call) -> Result<Self> {
        let (is_bash, marker) = (call.name == "bash", format!("{}:", uuid()));
        let script = if is_bash { BASH } else { PWSH }.replace("MARK", &marker);
        let mut command = Command::script(&call.name, &script, call.absolute(".")?)?;
        if available(env::NAME) {
            command.env.extend(env::variables(cx, call.agent.clone()).await?);
        }
        let child = subprocess::spawn_confined(cx, Command { pipe_stdin: true, ..command }).await?;
        Ok(Self { child, is_bash, marker, denied_hosts: DeniedHosts::default(), confinement: cx.confinement() })
    }

    /// Returns false once the shell's agent is gone.
    pub fn is_alive(&self) -> bool {
        self.child.alive()
    }

    pub async fn run(&self, cx: &Context, call: &Call, command: &str, output: &mut Output) -> Result<Exit> {
        let framed = if self.is_bash { format!("{command}\0") } else { BASE64_STANDARD.encode(command) + "\n" };
        // The write fails if the shell has exited, and the read below then reports how it exited.
        _ = child::write(&self.child, cx, Some(Blob::new(framed.as_bytes()))).await;
        loop {
            cx.check()?;
            for next in child::next(&self.child, cx).await? {
                match next {
                    subprocess::Output::Exit(status) => return Ok(Exit::Shell(status)),
                    subprocess::Output::Stdout(bytes) | subprocess::Output::Stderr(bytes) => {
                        if let Some(code) = output.push(&bytes.to_vec(), &self.marker) {
                            return Ok(Exit::Command(code));
                        }
                        tools::report_progress(cx, call.agent()?, &call.id, &bytes).await;
                    }
                }
            }
        }
    }

    /// Names the hosts that the shell's commands were denied since the last call.
    pub async fn denial_notice(&self, cx: &Context) -> Option<String> {
        Some(self.denied_hosts.take(cx, &self.child).await?.notice(cx.sandbox_mode(), Remedy::AskInWords))
    }

    pub async fn stop(&self, cx: &Context) {
        _ = child::terminate(&self.child, &cx.detach(), GRACE_MS).await;
    }
}
