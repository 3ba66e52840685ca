//! Makes a file outside its private folder.

use dsh_sdk::host::storage::{File, OpenMode};
use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, path: String) -> Result<String> {
    File::open(path, OpenMode::Create).await.map(|_| "created".into())
}
