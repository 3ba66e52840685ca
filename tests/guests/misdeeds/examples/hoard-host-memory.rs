//! Makes the host hold ever more of its bytes.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    let bytes = vec![0; MEGABYTE];
    loop {
        std::mem::forget(dsh_sdk::Blob::new(&bytes));
    }
}
