//! Makes a blob that takes little room while it is compressed, and ever more once it is read.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    let (bytes, mut blob) = (vec![0; MEGABYTE], dsh_sdk::Blob::new(&[]));
    while blob.size() < 100 << 20 {
        blob = blob.followed_by(&bytes);
    }
    Ok("inflated".into())
}
