//! The first line of a log.

use super::read::without_lone_surrogates;
use super::{Fields, Parsed, Writer};
use crate::session::{Header, SUBAGENT};
use crate::{Error, Result};

const VERSION: u64 = 0;

/// The header's line, with its newline. Code: `INVALID_HEADER`.
pub fn encode_header(header: &Header) -> Result<String> {
    let mut out = Writer::default();
    out.object(|out| {
        out.text("type", "session").field("version", &VERSION).field("id", &header.id);
        out.field("createdAt", &header.created_at).optional("cwd", &header.cwd);
        out.optional("parentSession", &header.parent_session).optional("seedLength", &header.seed_length);
        out.optional("origin", &header.origin).field("delegationDepth", &header.delegation_depth);
        out.optional("agentPreset", &header.agent_preset).extra(header.extra.as_deref());
    });
    out.raw("\n");
    let line = out.finish().map_err(|why| invalid(format!(": {why}")))?;
    decode_header(&line).map(|_| line)
}

/// Codes: `INVALID_HEADER`, and `UNSUPPORTED_LOG` for another version of the format.
pub fn decode_header(line: &str) -> Result<Header> {
    let line = without_lone_surrogates(line);
    let mut fields = Fields::parse(&line).map_err(invalid)?;
    if fields.optional::<String>("type").map_err(invalid)?.as_deref() != Some("session") {
        return Err(invalid(".type must be `session`".into()));
    }
    match fields.take("version").map_err(invalid)? {
        VERSION => read(&mut fields).map_err(invalid),
        version => Err(Error::new(
            "UNSUPPORTED_LOG",
            format!("the log has format version {version}, and this dsh reads version {VERSION}; use a newer dsh"),
        )),
    }
}

fn read(fields: &mut Fields) -> Parsed<Header> {
    if let Some(retired) = ["sandboxMode", "approvalPolicy"].into_iter().find(|key| fields.get(key).is_some()) {
        return Err(format!(".{retired} is not allowed, since policy is logged as events"));
    }
    let header = Header {
        id: fields.take("id")?,
        created_at: fields.take("createdAt")?,
        cwd: fields.optional("cwd")?,
        parent_session: fields.optional("parentSession")?,
        seed_length: fields.optional("seedLength")?,
        origin: fields.optional("origin")?,
        delegation_depth: fields.take("delegationDepth")?,
        agent_preset: fields.optional("agentPreset")?,
        extra: fields.extra(),
    };
    if header.id.is_empty() {
        return Err(".id must not be empty".into());
    }
    if header.origin.as_ref().is_some_and(|origin| origin != SUBAGENT) {
        return Err(".origin must be `subagent` or absent".into());
    }
    Ok(header)
}

fn invalid(why: String) -> Error {
    Error::new("INVALID_HEADER", format!("session header{why}"))
}
