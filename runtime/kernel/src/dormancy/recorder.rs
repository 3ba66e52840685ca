//! Writes down what a guest does until somebody other than the kernel calls it.

use super::record::{Answer, Entry, Record, RecordedStep, Stage};

/// A longer start is left as it is.
const MAX_STEPS: usize = 1000;
/// A replay keeps the answers to questions until the guest runs, outside its memory limit.
const MAX_TOLD_BYTES: usize = 16 << 20;

pub struct Recorder {
    finished: Vec<Stage>,
    current: Option<Stage>,
    /// The step that has no answer yet.
    waiting: Option<RecordedStep>,
    injection: Option<u64>,
    told_bytes: usize,
    is_recording: bool,
    has_used_randomness: bool,
}

impl Recorder {
    /// What a guest does while it is instantiated counts as a part of `apply`.
    pub fn new() -> Self {
        Self {
            finished: Vec::new(),
            current: Some(Stage { entry: Entry::Apply, steps: Vec::new() }),
            waiting: None,
            injection: None,
            told_bytes: 0,
            is_recording: true,
            has_used_randomness: false,
        }
    }

    pub fn is_recording(&self) -> bool {
        self.is_recording
    }

    /// The group of the `enter` that is running.
    pub fn injection(&self) -> Option<u64> {
        self.injection
    }

    /// `entry` is `None` for a call that is no part of a start or an unload.
    pub fn begin(&mut self, entry: Option<Entry>, injection: Option<u64>) {
        if entry.is_some() {
            self.injection = injection;
        }
        match entry {
            Some(Entry::Apply) => {}
            Some(entry) if self.is_recording && self.current.is_none() => {
                self.current = Some(Stage { entry, steps: Vec::new() });
            }
            _ => self.stop(),
        }
    }

    /// `None` stands for a step that can't be recorded. Nor can two at once, since their order is a matter of timing.
    pub fn step(&mut self, step: Option<RecordedStep>) {
        let has_room = self.current.as_ref().is_some_and(|stage| stage.steps.len() < MAX_STEPS);
        match step.filter(|_| has_room && self.waiting.is_none()) {
            Some(step) => self.waiting = Some(step),
            None => self.abandon(),
        }
    }

    /// Counts the answer to a question.
    pub fn has_room_for(&mut self, bytes: usize) -> bool {
        self.told_bytes += bytes;
        self.told_bytes <= MAX_TOLD_BYTES
    }

    pub fn answer(&mut self, answer: Option<Answer>) {
        match (&mut self.current, self.waiting.take(), answer) {
            (Some(stage), Some(step), Some(answer)) => stage.steps.push((step, answer)),
            _ => self.abandon(),
        }
    }

    pub fn end(&mut self, is_ok: bool) {
        match self.current.take().filter(|_| is_ok && self.waiting.is_none()) {
            Some(stage) => self.finished.push(stage),
            None => self.stop(),
        }
    }

    pub fn note_randomness(&mut self) {
        self.has_used_randomness |= self.is_recording;
    }

    /// Gives up on the stage that is running. Between stages it gives up on all, since one of them left a task running.
    pub fn abandon(&mut self) {
        if self.is_recording && self.current.is_none() {
            self.finished.clear();
        }
        self.stop();
    }

    fn stop(&mut self) {
        (self.is_recording, self.current) = (false, None);
    }

    /// The record that should replace `former`, if there is more to say than that does.
    pub fn finish(self, former: Record) -> Option<Record> {
        let agreed = former.stages.iter().zip(&self.finished).take_while(|(then, now)| then == now).count();
        if agreed == self.finished.len() {
            return (agreed > former.confirmed).then_some(Record { confirmed: agreed, ..former });
        }
        let confirmed = if self.has_used_randomness { agreed } else { self.finished.len() };
        Some(Record { stages: self.finished, confirmed, ..former })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dormancy::Step;

    /// `(` begins an `enter`, `)` ends a stage, `s` is a step and `a` its answer, `c` is another plugin's call, `x` a
    /// side effect and `r` a use of randomness.
    fn record(script: &str, former: Option<Record>) -> Option<Record> {
        let mut recorder = Recorder::new();
        for event in script.chars() {
            match event {
                '(' => recorder.begin(Some(Entry::Enter(0)), None),
                ')' => recorder.end(true),
                's' => recorder.step(Some(RecordedStep::Local(Step::Available(String::new()), None))),
                'a' => recorder.answer(Some(Answer::Done)),
                'c' => recorder.begin(None, None),
                'x' => recorder.abandon(),
                _ => recorder.note_randomness(),
            }
        }
        recorder.finish(former.unwrap_or_default())
    }

    #[test]
    fn only_stages_that_follow_from_their_answers_are_kept() {
        for (script, steps) in [
            ("sasa)(sa)", &[2, 1][..]),
            ("sa)cxsa()", &[1]),
            ("sa)(sax)", &[1]),
            ("sa)(sac)", &[1]),
            ("sax)", &[]),
            ("ssaa)", &[]),
            ("s)a", &[]),
            ("sa)x", &[]),
            ("sa)()sa", &[]),
        ] {
            let stages = record(script, None).map(|record| record.stages).unwrap_or_default();
            assert_eq!(Vec::from_iter(stages.iter().map(|stage| stage.steps.len())), steps, "{script}");
        }
    }

    #[test]
    fn randomness_needs_a_second_start_that_agrees_and_a_shorter_run_replaces_nothing() {
        let after = |script, former| record(script, record(former, None)).map(|it| (it.confirmed, it.stages.len()));
        assert_eq!(after("rsa)", "x"), Some((0, 1)));
        assert_eq!(after("rsa)", "rsa)"), Some((1, 1)));
        assert_eq!(after("rsasa)", "rsa)"), Some((0, 1)));
        assert_eq!(after("rsa)c", "rsa)()"), Some((1, 2)));
        assert_eq!(after("rsa)()", "sa)c"), Some((1, 2)));
        assert_eq!(after("sa)c", "sa)()"), None);
    }
}
