//! Writes four megabytes to its private folder.

use dsh_sdk::host::storage::{File, OpenMode};
use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    let file = File::open("hoard".into(), OpenMode::Create).await?;
    for _ in 0..16 {
        file.append(vec![0; MEGABYTE / 4]).await?;
    }
    Ok("filled".into())
}
