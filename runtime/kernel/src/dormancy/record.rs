//! A row's start, as it is stored.

use super::Step;
use crate::call::QueuedCall;
use serde::{Deserialize, Serialize};
use wasmtime::component::Val;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Record {
    /// A hash of the row's settings, which may hold secrets.
    pub key: String,
    pub stages: Vec<Stage>,
    /// How many of the stages may be replayed. The others used randomness, and wait for a second start to agree.
    pub confirmed: usize,
    /// The guest once did something else, so it is not recorded again.
    pub is_broken: bool,
}

/// One call of the kernel's, which succeeded, and the steps that the guest took in it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Stage {
    pub entry: Entry,
    pub steps: Vec<(RecordedStep, Answer)>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Entry {
    Apply,
    Enter(u32),
    Unload,
}

impl Entry {
    pub fn of(call: &QueuedCall) -> Option<Self> {
        match (call.function.is_entry_point().then_some(call.function.name.as_str())?, call.arguments.values()) {
            ("apply", _) => Some(Self::Apply),
            ("enter", [_, Val::U32(token)]) => Some(Self::Enter(*token)),
            ("unload", _) => Some(Self::Unload),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum RecordedStep {
    Local(Step, Option<Origin>),
    /// One for the embedder.
    Question(String),
    Call {
        service: String,
        function: String,
        values: Vec<Data>,
        handles: Vec<(Passed, bool)>,
        size: usize,
    },
}

/// Which of the kernel's contexts a step used.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Origin {
    Apply,
    /// That of the `enter` that is running.
    Enter,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Passed {
    Context(Origin),
    /// One of the guest's own, by its token.
    Callback(u32),
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Answer {
    Done,
    Flag(bool),
    /// A replay only compares a service's reply or the embedder's, so its hash will do.
    Reply(String),
}

macro_rules! data {
    ($($plain:ident($type:ty)),+) => {
        /// A component value that can be stored. A float is kept as its bits.
        #[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
        pub enum Data {
            $($plain($type),)+
            Float32(u32),
            Float64(u64),
            List(Vec<Data>),
            Tuple(Vec<Data>),
            Record(Vec<(String, Data)>),
            Variant(String, Option<Box<Data>>),
            Option(Option<Box<Data>>),
            Ok(Option<Box<Data>>),
            Err(Option<Box<Data>>),
        }

        impl Data {
            pub fn of(value: &Val) -> Option<Self> {
                let inner = |value: &Option<Box<Val>>| match value {
                    Some(value) => Some(Some(Box::new(Self::of(value)?))),
                    None => Some(None),
                };
                let field = |(name, value): &(String, Val)| Some((name.clone(), Self::of(value)?));
                Some(match value {
                    $(Val::$plain(value) => Self::$plain(Clone::clone(value)),)+
                    Val::Float32(value) => Self::Float32(value.to_bits()),
                    Val::Float64(value) => Self::Float64(value.to_bits()),
                    Val::List(items) => Self::List(Self::of_all(items)?),
                    Val::Tuple(items) => Self::Tuple(Self::of_all(items)?),
                    Val::Record(fields) => Self::Record(fields.iter().map(field).collect::<Option<_>>()?),
                    Val::Variant(case, value) => Self::Variant(case.clone(), inner(value)?),
                    Val::Option(value) => Self::Option(inner(value)?),
                    Val::Result(Ok(value)) => Self::Ok(inner(value)?),
                    Val::Result(Err(value)) => Self::Err(inner(value)?),
                    _ => return None,
                })
            }

            pub fn to_val(&self) -> Val {
                let inner = |value: &Option<Box<Self>>| value.as_ref().map(|value| Box::new(value.to_val()));
                let field = |(name, value): &(String, Self)| (name.clone(), value.to_val());
                match self {
                    $(Self::$plain(value) => Val::$plain(Clone::clone(value)),)+
                    Self::Float32(bits) => Val::Float32(f32::from_bits(*bits)),
                    Self::Float64(bits) => Val::Float64(f64::from_bits(*bits)),
                    Self::List(items) => Val::List(items.iter().map(Self::to_val).collect()),
                    Self::Tuple(items) => Val::Tuple(items.iter().map(Self::to_val).collect()),
                    Self::Record(fields) => Val::Record(fields.iter().map(field).collect()),
                    Self::Variant(case, value) => Val::Variant(case.clone(), inner(value)),
                    Self::Option(value) => Val::Option(inner(value)),
                    Self::Ok(value) => Val::Result(Ok(inner(value))),
                    Self::Err(value) => Val::Result(Err(inner(value))),
                }
            }
        }
    };
}

data! {
    Bool(bool), S8(i8), U8(u8), S16(i16), U16(u16), S32(i32), U32(u32), S64(i64), U64(u64), Char(char), String(String),
    Enum(String), Flags(Vec<String>)
}

impl Data {
    pub fn of_all(values: &[Val]) -> Option<Vec<Self>> {
        values.iter().map(Self::of).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_back_from_storage_as_it_was() {
        let boxed = |value| Some(Box::new(value));
        let value = Val::Record(vec![
            ("numbers".into(), Val::Tuple(vec![Val::U64(u64::MAX), Val::Float64(f64::INFINITY), Val::S8(-1)])),
            ("nested".into(), Val::Option(boxed(Val::Option(None)))),
            ("case".into(), Val::Result(Err(boxed(Val::Variant("a".into(), boxed(Val::Char('é'))))))),
            ("empty".into(), Val::List(vec![Val::Result(Ok(None)), Val::Tuple(Vec::new())])),
        ]);
        let stored = serde_json::to_string(&Data::of(&value).unwrap()).unwrap();
        assert_eq!(serde_json::from_str::<Data>(&stored).unwrap().to_val(), value);
    }
}
