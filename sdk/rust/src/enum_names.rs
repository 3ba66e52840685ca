//! Serde and schema support for the WIT enums that appear in config and logs, under their WIT names.

use crate::SandboxMode;
use crate::approval::{Duration, Policy};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

impl Policy {
    pub const ALL: [Self; 2] = [Self::Ask, Self::Never];

    /// The policy's name in config and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Never => "never",
        }
    }
}

macro_rules! serde_by_name {
    ($($type:ident),+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let name = String::deserialize(deserializer)?;
                Self::ALL.into_iter().find(|case| case.name() == name).ok_or_else(|| {
                    D::Error::custom(format_args!("`{name}` is not one of {}", Self::ALL.map(Self::name).join(", ")))
                })
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "enum": Self::ALL.map(Self::name)})
            }
        }
    )+};
}

serde_by_name!(SandboxMode, Policy, Duration);

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn names_round_trip_and_a_wrong_one_lists_the_right_ones() {
        assert_eq!(SandboxMode::ALL.map(|mode| from_value::<SandboxMode>(json!(mode)).unwrap()), SandboxMode::ALL);
        assert_eq!(from_value::<Policy>(json!("always")).unwrap_err().to_string(), "`always` is not one of ask, never");
    }
}
