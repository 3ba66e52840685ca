//! Runs with or without the journal, and records what the kernel reports about the other rows.

use dsh_sdk::prelude::*;
use dsh_sdk::{ListenOptions, injection, internal, task};
use std::cell::RefCell;
use std::time::Duration;
use test_guests_lab::controlled::{self, exports::acme::lab::control};
use test_guests_lab::{Events, JOURNAL, listening, note, shape};

#[derive(Default)]
struct Follower(RefCell<Vec<String>>);

impl State for Follower {}
export!(Follower: controlled, injection, internal::plugin, internal::status, internal::service, internal::dispatch);
listening::export!(Events);

fn keep(line: String) -> Result<()> {
    Follower::get().0.borrow_mut().push(line);
    Ok(())
}

impl Plugin for Follower {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        let about = |topic| ListenOptions::topics([topic]);
        internal::plugin::listen_with(&cx, about("journal"), async |_, change| {
            keep(format!("mounted {}", change.mounted))
        })?;
        internal::status::listen_with(&cx, about("journal"), async |_, change| keep(format!("{:?}", change.state)))?;
        internal::service::listen_with(&cx, about(JOURNAL), async |_, change| {
            keep(format!("provided {}", change.provided))
        })?;
        internal::dispatch::listen(&cx, async |_, notice| match notice.topic.as_deref() {
            Some("forbidden") => {
                Err(Error::new("BLOCKED", format!("{} {} by {}", notice.mode, notice.event, notice.row)))
            }
            _ => Ok(()),
        })?;
        injection::inject(&cx, &[JOURNAL], async |cx| {
            shape::listen(&cx, async |cx, event, next| next.run(cx, event + "+follower").await)?;
            let own = cx.clone();
            task::after(&cx, Duration::ZERO, async move { _ = note(&own, "timer").await });
            task::after(&cx, Duration::ZERO, async { panic!("this timer was cancelled") }).cancel();
            note(&cx, "entered").await
        })?;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(JOURNAL);
    }
}

impl control::Guest for Follower {
    async fn act(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().0.take())
    }

    async fn crash(_: &Context) -> Result<()> {
        panic!("as asked")
    }
}
