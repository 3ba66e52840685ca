//! Messages and their parts.

use super::{Fields, Object, Parsed, Writer, names};
use crate::llm::{
    Block, Content, Image, Message, ModelSource, PluginSource, Role, Source, ToolCallBlock, ToolResultBlock,
};

names!(Role { System = "system", User = "user", Assistant = "assistant" });

impl Object for Message {
    fn write_fields(&self, out: &mut Writer) {
        out.field("id", &self.id).field("role", &self.role).field("source", &self.source);
        out.field("content", &self.content).extra(self.extra.as_deref());
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self {
            id: fields.take("id")?,
            role: fields.take("role")?,
            source: fields.take("source")?,
            content: fields.take("content")?,
            extra: fields.extra(),
        })
    }
}

impl Object for Source {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::User => out.text("kind", "user"),
            Self::Model(ModelSource { provider, model, replay_state, extra }) => {
                out.text("kind", "model").field("provider", provider).field("model", model);
                out.json("replayState", replay_state.as_deref()).extra(extra.as_deref())
            }
            Self::Tool(call_id) => out.text("kind", "tool").field("callId", call_id),
            Self::Plugin(PluginSource { plugin, form, extra }) => {
                out.text("kind", "plugin").field("plugin", plugin).optional("form", form).extra(extra.as_deref())
            }
            Self::Other(other) => out.other("kind", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(match fields.take::<String>("kind")?.as_str() {
            "user" => Self::User,
            "model" => Self::Model(ModelSource {
                provider: fields.take("provider")?,
                model: fields.take("model")?,
                replay_state: fields.json("replayState"),
                extra: fields.extra(),
            }),
            "tool" => Self::Tool(fields.take("callId")?),
            "plugin" => Self::Plugin(PluginSource {
                plugin: fields.take("plugin")?,
                form: fields.optional("form")?,
                extra: fields.extra(),
            }),
            kind => Self::Other(fields.other(kind)),
        })
    }
}

impl Object for Block {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::Text(text) => out.text("type", "text").field("text", text),
            Self::Reasoning(text) => out.text("type", "reasoning").field("text", text),
            Self::ToolCall(ToolCallBlock { id, name, arguments }) => {
                out.text("type", "tool-call").field("id", id).field("name", name).field("arguments", arguments)
            }
            Self::ToolResult(ToolResultBlock { call_id, content, is_error }) => {
                out.text("type", "tool-result").field("toolCallId", call_id);
                out.field("content", content).field("isError", is_error)
            }
            Self::Image(image) => out.text("type", "image").field("attachment", image),
            Self::Other(other) => out.other("type", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(match fields.take::<String>("type")?.as_str() {
            "text" => Self::Text(fields.take("text")?),
            "reasoning" => Self::Reasoning(fields.take("text")?),
            "tool-call" => Self::ToolCall(ToolCallBlock {
                id: fields.take("id")?,
                name: fields.take("name")?,
                arguments: fields.take("arguments")?,
            }),
            "tool-result" => Self::ToolResult(ToolResultBlock {
                call_id: fields.take("toolCallId")?,
                content: fields.take("content")?,
                is_error: fields.or_default("isError")?,
            }),
            "image" => Self::Image(fields.take("attachment")?),
            kind => Self::Other(fields.other(kind)),
        })
    }
}

/// The JSON array that a log has for `content`, for events that plugins own.
pub fn encode_content(content: &[Content]) -> crate::Result<String> {
    let mut out = Writer::default();
    out.list(content, |out, part| super::Json::write(part, out));
    out.finish().map_err(super::line::invalid)
}

impl Object for Content {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::Text(text) => out.text("type", "text").field("text", text),
            Self::Image(image) => out.text("type", "image").field("attachment", image),
            Self::Other(other) => out.other("type", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(match fields.take::<String>("type")?.as_str() {
            "text" => Self::Text(fields.take("text")?),
            "image" => Self::Image(fields.take("attachment")?),
            kind => Self::Other(fields.other(kind)),
        })
    }
}

impl Object for Image {
    fn write_fields(&self, out: &mut Writer) {
        out.field("attachmentId", &self.attachment_id).field("mediaType", &self.media_type);
        out.field("bytes", &self.bytes).field("width", &self.width).field("height", &self.height);
        out.optional("name", &self.name).extra(self.extra.as_deref());
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self {
            attachment_id: fields.take("attachmentId")?,
            media_type: fields.take("mediaType")?,
            bytes: fields.take("bytes")?,
            width: fields.take("width")?,
            height: fields.take("height")?,
            name: fields.optional("name")?,
            extra: fields.extra(),
        })
    }
}
