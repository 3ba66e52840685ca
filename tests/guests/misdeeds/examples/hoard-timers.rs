//! Starts a great many timers.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    join_all((0..100_000).map(|_| sleep(Duration::from_secs(3600)))).await;
    Ok("slept".into())
}
