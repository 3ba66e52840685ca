//! The JSON encoding in which the types of `dsh:fs` and `dsh:subprocess` travel between two machines. Each function of
//! those seams is a JSON-RPC method with the same name and the same parameters.

use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_sdk::host::file_types::*;
use dsh_sdk::subprocess::{Command, ExitStatus, Output, TerminalSize};
use dsh_sdk::{Blob, Error, Result};
use serde_json::{Value, json};

/// The protocol version, which must be the same on both machines.
pub const VERSION: u32 = 1;

pub trait Wire: Sized {
    fn pack(self) -> Value;
    fn unpack(value: Value) -> Option<Self>;
}

pub fn decode<T: Wire>(value: Value) -> Result<T> {
    T::unpack(value).ok_or_else(|| Error::new("INVALID", "the other machine sent a malformed message"))
}

macro_rules! scalars {
    ($($type:ty),+) => {$(
        impl Wire for $type {
            fn pack(self) -> Value {
                self.into()
            }

            fn unpack(value: Value) -> Option<Self> {
                serde_json::from_value(value).ok()
            }
        }
    )+};
}
scalars!((), bool, i32, u16, u32, u64, String);

/// A record or a tuple is encoded as the list of its fields.
macro_rules! lists {
    ($([$($generic:ident),*] $type:ty = $shape:tt $(as $name:ident)?: $($field:ident),+;)+) => {$(
        impl<$($generic: Wire),*> Wire for $type {
            fn pack(self) -> Value {
                let $($name)? $shape = self;
                Value::Array(vec![$($field.pack()),+])
            }

            fn unpack(value: Value) -> Option<Self> {
                let Value::Array(items) = value else { return None };
                let mut items = items.into_iter();
                $(let $field = Wire::unpack(items.next()?)?;)+
                Some($($name)? $shape)
            }
        }
    )+};
}

macro_rules! records {
    ($($type:ident: $($field:ident),+;)+) => {
        lists!($([] $type = {$($field),+} as $type: $($field),+;)+);
    };
}

lists! {
    [A, B] (A, B) = (a, b): a, b;
    [A, B, C] (A, B, C) = (a, b, c): a, b, c;
}

records! {
    FileInfo: path, kind, size, modified_ms, version, extra;
    FilePart: info, bytes;
    DirEntry: name, kind;
    WalkQuery: root, glob, skips_ignored, limit, extra;
    WalkResult: paths, total, extra;
    SearchQuery: root, pattern, include, limit, max_line_bytes, extra;
    MatchedLine: number, text;
    MatchedFile: path, lines;
    SearchResult: files, truncated, extra;
    TerminalSize: columns, rows;
    Command: argv, cwd, env, pipe_stdin, terminal, extra;
}

/// A variant's case is encoded as its name, followed by its content if it has any.
macro_rules! variants {
    ($($type:ident: $($case:ident $(($content:ident))?),+;)+) => {$(
        impl Wire for $type {
            fn pack(self) -> Value {
                match self {
                    $(Self::$case $(($content))? => json!([stringify!($case) $(, $content.pack())?]),)+
                }
            }

            fn unpack(value: Value) -> Option<Self> {
                let Value::Array(items) = value else { return None };
                let mut items = items.into_iter();
                match items.next()?.as_str()? {
                    $(stringify!($case) => {
                        $(let $content = Wire::unpack(items.next()?)?;)?
                        Some(Self::$case $(($content))?)
                    })+
                    _ => None,
                }
            }
        }
    )+};
}

variants! {
    FileKind: File, Directory, Symlink, Other;
    Precondition: Any, Absent, Version(version);
    ExitStatus: Code(code), Signal(name);
    Output: Stdout(bytes), Stderr(bytes), Exit(status);
}

impl<T: Wire> Wire for Option<T> {
    fn pack(self) -> Value {
        self.map_or(Value::Null, T::pack)
    }

    fn unpack(value: Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::unpack(value).map(Some) }
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn pack(self) -> Value {
        self.into_iter().map(T::pack).collect()
    }

    fn unpack(value: Value) -> Option<Self> {
        let Value::Array(items) = value else { return None };
        items.into_iter().map(T::unpack).collect()
    }
}

impl Wire for Blob {
    fn pack(self) -> Value {
        BASE64_STANDARD.encode(self.to_vec()).into()
    }

    fn unpack(value: Value) -> Option<Self> {
        Some(Self::new(&BASE64_STANDARD.decode(value.as_str()?).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_round_trips_and_a_malformed_one_is_rejected() {
        let command =
            Command { terminal: Some(TerminalSize { columns: 1, rows: 2 }), ..Command::new(["é"], "/").unattended() };
        let sent = (command, vec![Precondition::Absent, Precondition::Version("v".into())], ExitStatus::Code(-1));
        assert_eq!(decode(sent.clone().pack()), Ok(sent));
        assert!(
            [json!(7), json!([]), json!(["Code", "x"]), json!(["Other"])]
                .into_iter()
                .all(|junk| ExitStatus::unpack(junk).is_none())
        );
    }
}
