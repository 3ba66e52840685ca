//! Keeps a process running and a file locked, and traps when told to.

use dsh_sdk::host::process;
use dsh_sdk::host::storage::{File, OpenMode};
use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, with: String) -> Result<String> {
    if with == "trap" {
        trap()
    }
    let locked = match File::open("lock".into(), OpenMode::Create).await {
        Ok(file) => file,
        Err(_) => File::open("lock".into(), OpenMode::Append).await?,
    };
    let child = process::spawn(cx, command(&["sh", "-c", "echo $$ > pid; echo up; exec sleep 600"], cx)).await?;
    child.next(cx).await?;
    std::mem::forget((locked, child));
    Ok("opened".into())
}
