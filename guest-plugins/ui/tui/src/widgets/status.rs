//! The last row: the model, the mode, the context and the cost.

use crate::text::{ACCENT, BAD, DIM, Line, Span, span};
use dsh_sdk::SandboxMode;
use dsh_sdk::llm::CallConfig;

/// From this share of the context on, it stands out.
const CROWDED_PERCENT: u64 = 80;

pub struct Status<'a> {
    pub model: Option<&'a CallConfig>,
    pub mode: Option<&'a str>,
    pub is_planning: bool,
    pub context_used: u64,
    pub context_window: Option<u64>,
    pub cost_usd: Option<f64>,
}

pub fn dollars(usd: f64) -> String {
    format!("${usd:.*}", if usd < 1.0 { 4 } else { 2 })
}

impl Status<'_> {
    /// A narrow terminal gets shorter words, and then a second row.
    pub fn view(&self, width: usize) -> Vec<Line> {
        let Some(model) = self.model else { return vec![span("  Starting…", DIM).into()] };
        let mut rows = self.rows(model, false, width);
        if rows.len() > 1 {
            rows = self.rows(model, true, width);
        }
        rows
    }

    fn rows(&self, model: &CallConfig, is_short: bool, width: usize) -> Vec<Line> {
        let effort = model.reasoning_effort.as_ref().map(|effort| format!(" {effort}")).unwrap_or_default();
        let mode = match self.mode {
            _ if self.is_planning => Some(span("plan mode", ACCENT)),
            Some(mode) if mode == SandboxMode::DangerFullAccess.name() => Some(span(mode, BAD)),
            mode => mode.map(|mode| span(mode, DIM)),
        };
        let context = self.context_window.filter(|window| *window > 0).map(|window| {
            let percent = self.context_used.saturating_mul(100) / window;
            let text = format!("{percent}%{}", if is_short { "" } else { " of context" });
            span(&text, if percent >= CROWDED_PERCENT { BAD } else { DIM })
        });
        let cost = self.cost_usd.map(|usd| span(&dollars(usd), DIM));
        let mut rows: Vec<Line> = Vec::new();
        for part in [Some(span(&format!("{}{effort}", model.model), DIM)), mode, context, cost].into_iter().flatten() {
            match rows.last_mut().filter(|row| row.width() + 3 + part.width() <= width) {
                Some(row) => row.extend([Span::styled(" · ", DIM), part]),
                None => rows.push(Line::from_iter(["  ".into(), part])),
            }
        }
        rows
    }
}
