//! A delta's `content`, which is a string, or at Mistral a list of text and thinking.

use dsh_llm_wire::reply::Text;
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::Value;
use std::fmt;

#[derive(Default)]
pub struct Content<'a> {
    pub text: Text<'a>,
    pub thinking: String,
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(Content::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Content { text: Text(bytes.into()), thinking: String::new() })
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Content { text: Text(bytes.to_vec().into()), thinking: String::new() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
        let mut content = Content::default();
        while let Some(part) = parts.next_element::<Value>()? {
            content.text.0.to_mut().extend(part["text"].as_str().unwrap_or_default().bytes());
            let thoughts = part["thinking"].as_array().into_iter().flatten().map(|thought| &thought["text"]);
            content.thinking.extend(thoughts.chain([&part["thinking"]]).filter_map(Value::as_str));
        }
        Ok(content)
    }
}
