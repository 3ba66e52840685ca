//! The log of a child that is not live.

use crate::descriptor::{self, Descriptor};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive::{self, StoredLog};
use dsh_sdk::session::{Event, EventData, Header, format};

pub struct StoredChild(StoredLog);

impl StoredChild {
    pub async fn read(cx: &Context, id: &str) -> Result<Self> {
        archive::inspect(cx, id.into()).await.map(Self)
    }

    pub fn header(&self) -> &Header {
        &self.0.session.header
    }

    /// Returns the child's own descriptor, not one that it inherited through a fork. Fails for a damaged log, which
    /// can't be continued.
    pub fn descriptor(&self) -> Result<Descriptor> {
        if let Some(damage) = self.0.notices.iter().find(|notice| notice.code == "DAMAGED") {
            return Err(Error::new("CORRUPT_LOG", &damage.message));
        }
        for line in self.0.lines.lines().rev().filter(|line| line.contains(descriptor::EVENT)) {
            if let Event { seq, data: EventData::Other(event), .. } = format::decode(line)?
                && event.kind == descriptor::EVENT
                && seq >= self.header().seed_length.unwrap_or(0)
            {
                return Descriptor::parse(&event.data);
            }
        }
        Err(Error::new("CORRUPT_LOG", "its log has no descriptor"))
    }

    pub fn events_from(&self, start: u64) -> Result<Vec<Event>> {
        let newest_first = self.0.lines.lines().rev().map(format::decode);
        let own = newest_first.take_while(|event| !event.as_ref().is_ok_and(|event| event.seq < start));
        let mut events = own.collect::<Result<Vec<_>>>()?;
        events.reverse();
        Ok(events)
    }
}
