//! Provides the lab's `journal` to all.

use dsh_sdk::prelude::*;
use std::cell::RefCell;
use test_guests_lab::journalist::{self, exports::acme::lab::journal};

#[derive(Default)]
struct Journal(RefCell<Vec<String>>);

impl State for Journal {}
export!(Journal: journalist);

impl Plugin for Journal {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(test_guests_lab::JOURNAL, "journal").open(test_guests_lab::JOURNAL);
    }
}

impl journal::Guest for Journal {
    async fn note(cx: &Context, entry: journal::Entry) -> Result<()> {
        assert_eq!(entry.weight, Some(1));
        Self::get().0.borrow_mut().push(format!(
            "{}{}: {}",
            cx.caller(),
            cx.intercept().unwrap_or_default(),
            entry.text
        ));
        Ok(())
    }

    async fn take(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().0.take())
    }

    async fn crash(_: &Context) -> Result<()> {
        panic!("as asked")
    }
}
