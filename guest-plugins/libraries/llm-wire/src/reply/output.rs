use dsh_sdk::llm::{BlockStart, CallDeltas, Chunk, Deltas};

/// The chunks that are ready. Consecutive deltas of one block are packed into one chunk.
#[derive(Default)]
pub struct Output {
    pub chunks: Vec<Chunk>,
    /// How many blocks the reply has.
    pub opened: u32,
}

impl Output {
    /// Starts a block and returns its index.
    pub fn open(&mut self, block_type: &str) -> u32 {
        self.chunks.push(Chunk::BlockStart(BlockStart { index: self.opened, block_type: block_type.into() }));
        self.opened += 1;
        self.opened - 1
    }

    /// Adds a delta of text or of reasoning. `chunk` builds the chunk of the right kind.
    pub fn push_text(&mut self, index: u32, delta: &str, chunk: fn(Deltas) -> Chunk) {
        match self.chunks.last_mut() {
            Some(Chunk::TextDeltas(run) | Chunk::ReasoningDeltas(run)) if run.index == index => run.push(delta),
            _ => self.chunks.push(chunk(Deltas::new(index, delta))),
        }
    }

    /// Adds a delta of a tool call's arguments. `name` is empty until the tool's name is known.
    pub fn push_arguments(&mut self, index: u32, id: &str, name: &str, delta: &str) {
        let name = Some(name).filter(|name| !name.is_empty());
        match self.chunks.last_mut() {
            Some(Chunk::ToolCallDeltas(run)) if run.arguments.index == index && run.name.as_deref() == name => {
                run.arguments.push(delta);
            }
            _ => {
                let (id, name, arguments) = (id.into(), name.map(String::from), Deltas::new(index, delta));
                self.chunks.push(Chunk::ToolCallDeltas(CallDeltas { id, name, arguments }));
            }
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        matches!(self.chunks.last(), Some(Chunk::Finish(_)))
    }
}
