//! The lines of a session log (version 0), to and from the WIT types.
//!
//! Nothing is lost either way. An unknown case becomes `other`. An unknown field goes into the `extra` of the nearest
//! record that has one, under its path from there: a message's may be `{"source": {"rpcId": "7"}}`. An event's `extra`
//! stands for its `data`.

mod event;
mod header;
mod line;
mod message;
mod read;
mod run;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub use header::{decode_header, encode_header};
pub use line::{Line, decode, encode, is_known_type};
pub use message::encode_content;
pub use run::{DeltaRun, unpack};

use read::{Fields, Parsed};
use serde_json::Value;
use write::Writer;

/// A value in a log line.
trait Json: Sized {
    fn write(&self, out: &mut Writer);

    /// Also gives what it has no place for.
    fn read(value: Value) -> Parsed<(Self, Option<Value>)>;
}

/// A value that is a JSON object.
trait Object: Sized {
    fn write_fields(&self, out: &mut Writer);

    fn read_fields(fields: &mut Fields) -> Parsed<Self>;
}

/// Implements [`Json`] for an enum whose cases are strings.
macro_rules! names {
    ($type:ty { $($case:ident = $name:literal),+ }) => {
        impl $crate::session::format::Json for $type {
            fn write(&self, out: &mut Writer) {
                out.string(match self { $(Self::$case => $name),+ });
            }

            fn read(value: serde_json::Value) -> Parsed<(Self, Option<serde_json::Value>)> {
                match value.as_str() {
                    $(Some($name) => Ok((Self::$case, None)),)+
                    _ => Err(concat!(" must be one of" $(, " `", $name, "`")+).into()),
                }
            }
        }
    };
}
use names;
