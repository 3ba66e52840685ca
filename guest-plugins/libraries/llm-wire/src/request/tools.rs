//! Caches the encoded tools of a request, which are usually the same as those of the previous request.

use super::{Encoding, Json, schema};
use dsh_sdk::Result;
use dsh_sdk::llm::ToolSchema;
use memchr::arch::all::is_equal;
use std::rc::Rc;

/// A list of tools as one protocol writes it.
#[derive(Clone, Default)]
pub struct Tools(Option<Rc<(String, Json)>>);

impl Tools {
    pub(crate) fn set<E: Encoding>(&mut self, list: &str) -> Result<()> {
        // On this target, `==` goes byte by byte.
        if self.0.as_ref().is_some_and(|known| is_equal(known.0.as_bytes(), list.as_bytes())) {
            return Ok(());
        }
        let (tools, mut field) = (ToolSchema::list(list)?, Json::default());
        if !tools.is_empty() {
            field.raw(r#","tools":["#);
            for tool in tools {
                let plain = schema::without_root_union(tool.parameters);
                E::tool(&mut field, &ToolSchema { parameters: plain.as_deref().unwrap_or(tool.parameters), ..tool });
            }
            field.end_list();
        }
        self.0 = Some(Rc::new((list.into(), field)));
        Ok(())
    }

    /// Returns the body's `tools` field with its leading comma, or nothing if there are no tools.
    pub fn field(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |known| &known.1.bytes)
    }
}
