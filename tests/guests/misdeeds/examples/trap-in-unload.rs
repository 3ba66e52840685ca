//! Traps while it unloads.

use test_guests_misdeeds::*;

struct Guest;
export!(Guest);

impl Plugin for Guest {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }

    async fn unload() {
        trap()
    }
}
