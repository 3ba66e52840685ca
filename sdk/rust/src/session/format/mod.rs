//! The lines of a session log (version 0), to and from the WIT types.
//!
//! Nothing is lost either way. An unknown case becomes `other`. An unknown field goes into the `extra` of the nearest
//! record that has one, under its path from there: a message's may be `{"source": {"rpcId": "7"}}`. An event's `extra`
//! holds the unknown fields of its `data`.

mod event;
mod header;
mod line;
mod message;
mod node;
mod read;
mod run;
mod start;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub use header::{decode_header, encode_header};
pub use line::{Line, decode, encode, encode_unpacked, is_known_type};
pub use message::encode_content;
pub use node::Node;
pub use read::without_lone_surrogates;
pub use run::{DeltaRun, unpack};
pub use start::LineStart;

use read::{Fields, Parsed};
use write::Writer;

/// The JSON that a log has for one part of an event, such as a message or a call's config.
pub fn encode_value(value: &impl Json) -> crate::Result<String> {
    let mut out = Writer::default();
    value.write(&mut out);
    out.finish().map_err(line::invalid)
}

/// The reverse of [`encode_value`]. Unknown fields that the type has no `extra` for are left out.
pub fn decode_value<T: Json>(json: &str) -> crate::Result<T> {
    let json = without_lone_surrogates(json);
    let read = T::read(serde_json::from_str(&json)?);
    read.map(|(value, _)| value).map_err(|why| line::invalid(format!("the value{why}")))
}

/// A value in a log line.
pub trait Json: Sized {
    #[doc(hidden)]
    fn write(&self, out: &mut Writer);

    /// Also returns the unknown fields that the type has no place for.
    #[doc(hidden)]
    fn read(value: Node) -> Parsed<(Self, Option<Node>)>;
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

            fn read(value: super::Node) -> Parsed<(Self, Option<super::Node>)> {
                match value.text() {
                    $(Some($name) => Ok((Self::$case, None)),)+
                    _ => Err(concat!(" must be one of" $(, " `", $name, "`")+).into()),
                }
            }
        }
    };
}
use names;
