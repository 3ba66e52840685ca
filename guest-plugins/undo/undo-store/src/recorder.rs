//! Follows the agents of this process, and keeps a span open while one of a session's agents is in a turn that wrote.
//! What a subagent does counts for the latest turn of the session that it works for.

use crate::activity::Activity;
use crate::span::{self, Running};
use crate::workspace::{Place, Workspace};
use crate::{eviction, session};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{EventData, ProposedEvent, appending};
use dsh_sdk::task::Mutex;
use dsh_sdk::text::escape_controls;
use dsh_sdk::{ListenOptions, PerAgent, SandboxMode, debug, now, warn};
use serde_json::json;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The log event through which a page learns of a warning.
const WARNING: &str = "undo/warning";

pub struct Recorder {
    cx: Context,
    /// The agents whose running turn has made a call that can write.
    writers: RefCell<BTreeMap<String, Rc<Work>>>,
    /// The warnings that each session has had in this run.
    warned: PerAgent<BTreeSet<String>>,
}
impl State for Recorder {}

/// What a session and its subagents share while any of them is among the writers.
struct Work {
    session: String,
    workspace: Place,
    span: Mutex<Option<Span>>,
    activity: RefCell<Activity>,
}

struct Span {
    turn: u32,
    /// Absent if the turn is not covered.
    running: Option<Running>,
}

impl Recorder {
    pub fn start(cx: Context) -> Result<()> {
        let this = Self { cx, writers: RefCell::default(), warned: PerAgent::default() }.install();
        this.warned.forget_closed_sessions(&this.cx)?;
        // Unlike `turn-stopping`, this event also comes for a turn that failed or was aborted.
        let on_end = async move |_: &Context, event: ProposedEvent| {
            match event.draft.data {
                EventData::TurnEnd(_) => this.end_turn(&event.session).await,
                _ => this.work_of(&event.session).iter().for_each(|work| {
                    work.activity.borrow_mut().end_step(&event.session, now());
                }),
            }
            Ok(())
        };
        appending::listen_with(&this.cx, ListenOptions::topics(["step/end", "turn/end"]), on_end).map(drop)
    }

    fn work_of(&self, agent: &str) -> Option<Rc<Work>> {
        self.writers.borrow().get(agent).cloned()
    }

    fn work_for(&self, session: &str) -> Option<Rc<Work>> {
        self.writers.borrow().values().find(|work| work.session == session).cloned()
    }

    pub async fn before_write(&self, cx: &Context, agent: &str) -> Result<()> {
        let work = match self.work_of(agent) {
            Some(work) if work.span.lock().await.is_some() => Some(work),
            _ => self.add_writer(cx, agent).await?,
        };
        work.iter().for_each(|work| work.activity.borrow_mut().begin_call(agent, now()));
        Ok(())
    }

    /// The result is absent for a call outside any turn.
    async fn add_writer(&self, cx: &Context, agent: &str) -> Result<Option<Rc<Work>>> {
        let header = session::top_level(cx, agent).await?;
        let confinement = cx.confinement();
        let mut roots = confinement.as_ref().map_or(Vec::new(), |confinement| confinement.roots.clone());
        let root = header.cwd.or(roots.first().cloned());
        let Some((turn, root)) = session::latest_turn(cx, &header.id).await?.zip(root) else { return Ok(None) };
        let workspace = Place::new(root, confinement.as_ref());
        let work = self.work_for(&header.id).unwrap_or_else(|| {
            Rc::new(Work { session: header.id, workspace, span: Mutex::new(None), activity: RefCell::default() })
        });
        self.writers.borrow_mut().insert(agent.into(), work.clone());

        let (mut span, mut warnings) = (work.span.lock().await, Vec::new());
        if let Some(earlier) = span.take_if(|span| span.turn < turn) {
            self.end_span(&work, earlier).await;
        }
        if span.is_none() {
            let running;
            (running, warnings) = match work.begin_span(cx, turn).await {
                Ok((running, warnings)) => (Some(running), warnings),
                Err(error) if cx.is_cancelled() => return Err(error),
                Err(error) => (None, vec![format!("Undo does not cover turn {turn}: {error}")]),
            };
            *span = Some(Span { turn, running });
        }
        // A turn's end waits for this lock, and the log takes no other event meanwhile.
        drop(span);
        self.tell(cx, &work.session, warnings).await;

        roots.retain(|root| *root != work.workspace.root);
        let elsewhere = match cx.sandbox_mode() {
            SandboxMode::DangerFullAccess => Some("anywhere".into()),
            _ => (!roots.is_empty()).then(|| format!("in {}", escape_controls(&roots.join(", ")))),
        };
        let note = |place: String| format!("The agent could also write {place}. Undo covers only the workspace.");
        work.activity.borrow_mut().notes.extend(elsewhere.map(note));
        Ok(Some(work))
    }

    async fn tell(&self, cx: &Context, session: &str, warnings: Vec<String>) {
        for text in warnings {
            if self.warned.with_or_default(session, |warned| warned.insert(text.clone())) {
                warn!("{text}");
                if let Ok(event) = EventData::other(WARNING, &json!({"text": text})) {
                    _ = dsh_sdk::session::append(cx, session, event).await.inspect_err(|error| debug!("{error}"));
                }
            }
        }
    }

    async fn end_turn(&self, agent: &str) {
        let Some(work) = self.work_of(agent) else { return };
        work.activity.borrow_mut().end_turn(agent, now());
        let jobs = session::jobs(&self.cx, agent).await.unwrap_or_default();
        let mut span = work.span.lock().await;
        self.writers.borrow_mut().remove(agent);
        // A job that never ends, such as a server, would claim all that the user does meanwhile.
        for (start, end) in jobs.iter().filter_map(|job| Some((job.started_at, job.ended_at?))) {
            work.activity.borrow_mut().add_period(start, end);
        }
        let Some(span) = span.take_if(|_| self.work_for(&work.session).is_none()) else { return };
        let running = jobs.iter().filter(|job| job.ended_at.is_none()).map(|job| {
            let (id, turn) = (escape_controls(&job.id), span.turn);
            format!("The job {id} ran on after turn {turn}. Undo does not cover what it changed between turns.")
        });
        work.activity.borrow_mut().notes.extend(running);
        self.end_span(&work, span).await;
    }

    /// It runs under the plugin's own context, since that of an aborted turn is cancelled.
    async fn end_span(&self, work: &Work, Span { turn, running }: Span) {
        let activity = work.activity.borrow_mut().split_off();
        let Some(running) = running else { return };
        let end = async { span::end(&Workspace::lock(&self.cx, &work.workspace).await?, running, activity).await };
        if let Err(error) = end.await {
            warn!("Undo could not record the end of turn {turn}: {error}");
        }
        if let Err(error) = eviction::run(&work.workspace.root).await {
            warn!("Undo could not drop its oldest records: {error}");
        }
    }
}

impl Work {
    async fn begin_span(&self, cx: &Context, turn: u32) -> Result<(Running, Vec<String>)> {
        let workspace = Workspace::lock(cx, &self.workspace).await?;
        let begin = async {
            workspace.require_local(cx).await?;
            span::begin(&workspace, &self.session, turn).await
        };
        let begun = begin.await;
        if let Some(error) = begun.as_ref().err().filter(|_| !cx.is_cancelled()) {
            // This fails too if the disk is full, and the warning is then all that the user gets.
            _ = span::note_not_covered(&workspace, &self.session, turn, error.message.clone()).await;
        }
        begun
    }
}
