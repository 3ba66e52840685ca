//! Bindings for `wit/lab.wit`, made as any third party would make them. Each example is one guest.

use dsh_sdk::prelude::*;

macro_rules! bind {
    ($module:ident, $world:literal, $path:literal) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: ["../../../wit", "wit"],
                world: $world,
                with: { "dsh:kernel/types@1.1.0": dsh_sdk::wit::kernel::types },
                runtime_path: "dsh_sdk::wit::rt",
                pub_export_macro: true,
                default_bindings_module: $path,
            });
        }
    };
}

bind!(imports, "acme:lab/imports", "$crate::imports");
bind!(journalist, "acme:lab/journalist", "$crate::journalist");
bind!(controlled, "acme:lab/controlled", "$crate::controlled");
bind!(listening, "acme:lab/listening", "$crate::listening");

pub const JOURNAL: &str = "acme:lab/journal";

/// Exports every event of the lab.
pub struct Events;

macro_rules! events {
    ($($mode:ident $name:ident => $output:ty),*) => {$(
        pub mod $name {
            dsh_sdk::event!(
                $mode: concat!("acme:lab/", stringify!($name)), crate::imports::acme::lab::$name::on, String => $output;
                impl crate::listening::exports::acme::lab::$name::Guest for crate::Events
            );
        }
    )*};
}

events!(
    Emit notice => (), Parallel gather => (), Serial vote => Option<String>, Serial veto => Option<String>,
    Waterfall shape => String
);

pub async fn note(cx: &Context, text: impl Into<String>) -> Result<()> {
    use imports::acme::lab::journal;
    journal::note(cx, journal::Entry { text: text.into(), weight: Some(1) }).await
}
