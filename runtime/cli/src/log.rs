//! Writes `tracing` events to stderr by row, and audit events and calls to their files.

use crate::audit::Audit;
use crate::trace::Trace;
use anyhow::{Context, Result};
use serde_json::{Map, Value};
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

const AUDIT: &str = "audit";
const CALL: &str = "call";

/// `filter` is `DSH_LOG`: a level, `row=level`, or several of those with commas between.
pub fn install(verbosity: u8, filter: Option<&str>, audit: Option<&Path>, trace: Option<&Path>) -> Result<()> {
    let open = |what: &str, path: &Path| {
        let file = File::options().create(true).append(true).mode(0o600).open(path);
        file.with_context(|| format!("can't open the {what} {}", path.display()))
    };
    let log = Log {
        filter: Filter::parse(verbosity, filter)?,
        audit: audit.map(|path| open("audit log", path).map(Audit::new)).transpose()?,
        trace: trace
            .map(|path| open("trace", path))
            .transpose()?
            .map(Trace::new)
            .transpose()
            .context("can't write the trace")?,
        began: Instant::now(),
    };
    Ok(tracing::subscriber::set_global_default(log)?)
}

/// Prints a message of the launcher's own.
pub fn show(message: &str) {
    dsh_host::stdio::print_error(&format!("dsh: {}\n", escape_controls(message)));
}

/// Escapes the characters that could control a terminal or reorder its text.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(c.escape_default())
            }
            _ => shown.push(c),
        }
    }
    shown
}

#[derive(Debug, PartialEq)]
struct Filter {
    default: LevelFilter,
    rows: Vec<(String, LevelFilter)>,
}

impl Filter {
    fn parse(verbosity: u8, text: Option<&str>) -> Result<Self> {
        let default = [LevelFilter::WARN, LevelFilter::DEBUG, LevelFilter::TRACE][usize::from(verbosity).min(2)];
        let mut filter = Self { default, rows: Vec::new() };
        for directive in text.unwrap_or_default().split(',').map(str::trim).filter(|directive| !directive.is_empty()) {
            let level = |name: &str| {
                name.parse().ok().with_context(|| {
                    format!("DSH_LOG has `{directive}`; write a level such as `debug`, or `row=debug`")
                })
            };
            match directive.split_once('=') {
                Some((row, name)) => filter.rows.push((row.into(), level(name)?)),
                None => filter.default = level(directive)?,
            }
        }
        Ok(filter)
    }

    fn level(&self, row: Option<&str>) -> LevelFilter {
        self.rows.iter().rfind(|(id, _)| Some(id.as_str()) == row).map_or(self.default, |(_, level)| *level)
    }

    fn max_level(&self) -> LevelFilter {
        self.rows.iter().map(|(_, level)| *level).fold(self.default, LevelFilter::max)
    }
}

struct Log {
    filter: Filter,
    audit: Option<Audit<File>>,
    trace: Option<Trace>,
    began: Instant,
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        match metadata.target() {
            AUDIT => self.audit.is_some(),
            CALL => self.trace.is_some(),
            target => metadata.is_event() && target.starts_with("dsh") && *metadata.level() <= self.filter.max_level(),
        }
    }

    fn event(&self, event: &Event) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        if let (AUDIT, Some(audit)) = (event.metadata().target(), &self.audit) {
            return audit.add(fields.0);
        }
        if let (CALL, Some(trace)) = (event.metadata().target(), &self.trace) {
            return trace.add(&fields.0, self.began.elapsed().as_micros() as u64);
        }
        let (level, row) = (*event.metadata().level(), fields.0.get("row").and_then(Value::as_str));
        if level > self.filter.level(row) {
            return;
        }
        // Later lines are indented, so that a plugin can't forge a line from another row.
        let message = fields.0.get("message").and_then(Value::as_str).unwrap_or_default().replace('\n', "\n  ");
        let row = row.map(|row| format!("{row}: ")).unwrap_or_default();
        match level {
            Level::ERROR => show(&format!("error: {row}{message}")),
            // A notice has the level of a warning so that it is shown by default, but nothing is wrong.
            Level::WARN if fields.0.contains_key("notice") => show(&message),
            Level::WARN => show(&format!("warning: {row}{message}")),
            _ => show(&format!("{:9.3} ms {level} {row}{message}", self.began.elapsed().as_secs_f64() * 1000.0)),
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_may_have_a_level_of_its_own() {
        let filter = Filter::parse(0, Some("Error, tools=trace")).unwrap();
        assert_eq!([filter.level(Some("tools")), filter.level(None)], [LevelFilter::TRACE, LevelFilter::ERROR]);
        assert!(Filter::parse(0, Some("loud")).unwrap_err().to_string().contains("DSH_LOG has `loud`"));
    }
}
