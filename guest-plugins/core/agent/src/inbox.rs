//! An agent's pending input. Every change is logged before it is made, so the log can rebuild it.

use dsh_sdk::Changes;
use dsh_sdk::agent::{self as api, InboxNotice};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, InboxQueue, InboxSplice};
use dsh_sdk::task::Mutex;
use std::cell::RefCell;

const QUEUES: [InboxQueue; 2] = [InboxQueue::NextStep, InboxQueue::NextTurn];

pub struct Inbox {
    cx: Context,
    agent: String,
    queues: RefCell<Queues>,
    /// Held from working out a change until it is made.
    change_lock: Mutex<()>,
    pushes: Changes,
}

#[derive(Default)]
struct Queues {
    next_turn: Vec<Message>,
    next_step: Vec<Message>,
}

impl Queues {
    fn get(&mut self, queue: InboxQueue) -> &mut Vec<Message> {
        match queue {
            InboxQueue::NextTurn => &mut self.next_turn,
            InboxQueue::NextStep => &mut self.next_step,
        }
    }

    /// Returns the messages that it removed. A range past the end, as a foreign log may hold, is clipped.
    fn apply(&mut self, splice: InboxSplice) -> Vec<Message> {
        let queue = self.get(splice.target);
        let start = queue.len().min(splice.start as usize);
        let end = queue.len().min(start.saturating_add(splice.removed_count as usize));
        queue.splice(start..end, splice.inserted).collect()
    }
}

impl Inbox {
    pub fn new(cx: Context, agent: String) -> Self {
        Self { cx, agent, queues: RefCell::default(), change_lock: Mutex::new(()), pushes: Changes::default() }
    }

    /// Replays the splices from seq `start` on.
    pub async fn restore(&self, start: u64) -> Result<()> {
        for event in session::read_all(&self.cx, &self.agent, start, &["agent/inbox/spliced"]).await? {
            if let EventData::InboxSpliced(splice) = event.data {
                self.queues.borrow_mut().apply(splice);
            }
        }
        Ok(())
    }

    fn len(&self, queue: InboxQueue) -> u32 {
        self.queues.borrow_mut().get(queue).len() as u32
    }

    pub fn has_messages(&self, queue: InboxQueue) -> bool {
        self.len(queue) > 0
    }

    pub fn is_empty(&self) -> bool {
        !QUEUES.into_iter().any(|queue| self.has_messages(queue))
    }

    pub async fn push(&self, target: InboxQueue, message: Message) -> Result<()> {
        let _guard = self.change_lock.lock().await;
        if QUEUES
            .into_iter()
            .any(|queue| self.queues.borrow_mut().get(queue).iter().any(|other| other.id == message.id))
        {
            return Err(Error::new("DUPLICATE_MESSAGE", format!("the message {} is pending already", message.id)));
        }
        self.pushes.notify();
        let inserted = vec![message.clone()];
        self.splice(InboxSplice { target, start: self.len(target), removed_count: 0, inserted, canceled: false })
            .await?;
        self.notify("inserted", target, &message, None).await
    }

    pub async fn claim(&self, cx: &Context, turn: u32, first_step: bool) -> Result<Vec<Message>> {
        let _guard = self.change_lock.lock().await;
        let mut claimed = self.take(InboxQueue::NextStep, u32::MAX, Some(turn)).await?;
        claimed.extend(self.take(InboxQueue::NextTurn, first_step.into(), Some(turn)).await?);
        if claimed.is_empty() {
            self.pushes.track(cx)?;
            cx.allow_caching(None);
        }
        Ok(claimed)
    }

    pub async fn discard(&self) -> Result<()> {
        let _guard = self.change_lock.lock().await;
        for queue in QUEUES {
            self.take(queue, u32::MAX, None).await?;
        }
        Ok(())
    }

    pub async fn withdraw(&self, id: &str) -> Result<Option<Message>> {
        let _guard = self.change_lock.lock().await;
        let place = |queue| Some((queue, self.queues.borrow_mut().get(queue).iter().position(|other| other.id == id)?));
        let Some((target, start)) = QUEUES.into_iter().find_map(place) else { return Ok(None) };
        let splice =
            InboxSplice { target, start: start as u32, removed_count: 1, inserted: Vec::new(), canceled: true };
        let message = self.splice(splice).await?.remove(0);
        self.notify("discarded", target, &message, None).await.map(|()| Some(message))
    }

    /// Removes up to `limit` messages from the front: claimed by `turn` if there is one, and otherwise discarded.
    async fn take(&self, target: InboxQueue, limit: u32, turn: Option<u32>) -> Result<Vec<Message>> {
        let removed_count = self.len(target).min(limit);
        if removed_count == 0 {
            return Ok(Vec::new());
        }
        let splice = InboxSplice { target, start: 0, removed_count, inserted: Vec::new(), canceled: turn.is_none() };
        let taken = self.splice(splice).await?;
        for message in &taken {
            self.notify(if turn.is_some() { "claimed" } else { "discarded" }, target, message, turn).await?;
        }
        Ok(taken)
    }

    async fn splice(&self, splice: InboxSplice) -> Result<Vec<Message>> {
        session::append(&self.cx, &self.agent, EventData::InboxSpliced(splice.clone())).await?;
        Ok(self.queues.borrow_mut().apply(splice))
    }

    async fn notify(&self, topic: &str, queue: InboxQueue, message: &Message, turn: Option<u32>) -> Result<()> {
        let notice = || InboxNotice { agent: self.agent.clone(), queue, message: message.clone(), turn, extra: None };
        api::inbox::dispatch(&self.cx, Some(topic), notice).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{Role, Source};

    fn splice(start: u32, removed_count: u32, ids: &[&str]) -> InboxSplice {
        let message = |id: &&str| Message {
            id: id.to_string(),
            role: Role::User,
            content: vec![],
            source: Source::User,
            extra: None,
        };
        let inserted = ids.iter().map(message).collect();
        InboxSplice { target: InboxQueue::NextTurn, start, removed_count, inserted, canceled: false }
    }

    #[test]
    fn splices_rebuild_a_queue_even_if_they_pass_its_end() {
        let ids = |messages: &[Message]| messages.iter().map(|message| message.id.clone()).collect::<Vec<_>>();
        let mut queues = Queues::default();
        queues.apply(splice(0, 0, &["a", "b", "c"]));
        assert_eq!(ids(&queues.apply(splice(1, 1, &["x"]))), ["b"]);
        assert_eq!(ids(&queues.apply(splice(2, u32::MAX, &[]))), ["c"]);
        queues.apply(splice(9, 9, &["z"]));
        assert_eq!((ids(&queues.next_turn), queues.next_step.len()), (vec!["a".into(), "x".into(), "z".into()], 0));
    }
}
