use crate::encoding::Encoding;
use crate::normalize::REPLACEMENT_CHAR;
use crate::window::{Bounds, Line, Window};
use crate::{Config, file, masks, missing};
use dsh_sdk::fs::{Seen, fs};
use dsh_sdk::host::file_types::{FileInfo, FilePart};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Output};
use std::fmt::Write;

pub const DESCRIPTION: &str = "Show a text file with line numbers, which are not part of its text. Use this rather \
    than cat, since edit and write go by what you have read here. A long file comes in parts, and the result \
    says where to continue; when you know the place, pass offset and limit. Very long lines are cut. It fails on \
    a folder (use glob), an image (use read_image) and other binary files.";

/// How much of a file's start decides whether it is text.
const SAMPLE_BYTES: usize = 8192;
/// Once the lines to show are known, the rest of the file is read to count its lines only if it is at most this long.
const MAX_BYTES_TO_COUNT: u64 = 64 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Absolute, or relative to the working folder.
    file_path: String,
    /// The first line to show, from 1.
    offset: Option<u64>,
    /// The most lines to show.
    limit: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadOutput {
    path: String,
    offset: u64,
    lines: Vec<Line>,
    /// Null for a file too large to count.
    total_lines: Option<u64>,
}

impl Output for ReadOutput {
    fn render(&self) -> String {
        self.render_with(|next| format!("offset={next}"))
    }
}

impl ReadOutput {
    /// `continue_at` formats the arguments with which the model can continue reading at a given line.
    pub fn render_with(&self, continue_at: impl Fn(u64) -> String) -> String {
        let mut text = String::new();
        for line in &self.lines {
            _ = writeln!(text, "{}: {}", line.number, line.text);
        }
        let Some(last) = self.lines.last().map(|line| line.number) else { return "(The file is empty.)".into() };
        let (first, next) = (self.offset, continue_at(last + 1));
        _ = match self.total_lines {
            Some(total) if total == last => write!(text, "\n(End of file at line {total}.)"),
            Some(total) => write!(text, "\n(Lines {first}-{last} of {total}. Continue with {next}.)"),
            None => write!(text, "\n(Lines {first}-{last} of a very large file. Continue with {next}.)"),
        };
        if text.contains(REPLACEMENT_CHAR) {
            _ = write!(
                text,
                "\n(A {REPLACEMENT_CHAR} may stand for bytes that are not UTF-8. Edits in ASCII keep them.)"
            );
        }
        text
    }

    fn seen(&self) -> Seen {
        let runs = self.lines.split(|line| line.is_cut);
        let lines = Vec::from_iter(runs.filter_map(|run| Some((run.first()?.number, run.last()?.number))));
        match self.total_lines {
            Some(total) if total == 0 || lines == [(1, total)] => Seen::All,
            total => Seen::Part { lines, total },
        }
    }
}

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<ReadOutput> {
    let config = Config::get();
    let path = file::locate(call, &arguments.file_path)?;
    let bounds = bounds(&arguments, config)?;
    let chunk_size = config.read_stream_min_size.get().max(SAMPLE_BYTES) as u64;

    let FilePart { info, bytes } = match fs::read(cx, path.clone(), 0, chunk_size).await {
        Err(error) if error.is("FS_NOT_FOUND") => {
            file::observe(cx, call, &fs::resolve(cx, path.clone()).await?, None, Seen::All).await?;
            return Err(missing::explain(cx, &path, error).await);
        }
        first => first?,
    };
    let mut bytes = bytes.to_vec();
    let encoding = Encoding::of(&bytes);
    if encoding.is_utf16() && info.size > chunk_size {
        bytes = read_whole(cx, &info).await?;
    }
    let mut is_last = (bytes.len() as u64) < chunk_size || encoding.is_utf16();
    let sample = encoding.decode(&info.path, &bytes)?;
    file::check_text(&info.path, &sample[..sample.len().min(SAMPLE_BYTES)])?;

    let (mut window, mut position) = (Window::new(bounds), 0);
    let reached_the_end = loop {
        if !is_last {
            // A chunk ends with a line if it can, so that no secret lies in two.
            bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(bytes.len(), |at| at + 1));
        }
        let content = if position == 0 { encoding.decode(&info.path, &bytes)? } else { bytes.as_slice().into() };
        if window.is_full() {
            window.feed(&content);
        } else {
            window.feed(&masks::shown(cx, &info.path, &content).await?);
        }
        position += bytes.len() as u64;
        if is_last || window.is_full() && info.size.saturating_sub(position) > MAX_BYTES_TO_COUNT {
            break is_last;
        }
        cx.check()?;
        bytes = fs::read(cx, info.path.clone(), position, chunk_size).await?.bytes.to_vec();
        is_last = (bytes.len() as u64) < chunk_size;
    };

    let (lines, count) = window.finish();
    let offset = bounds.first_line;
    if lines.is_empty() && offset > 1 {
        let message = format!("offset {offset} is past the end of {}, which has {count} lines", info.path);
        return Err(Error::new("FS_NOT_FOUND", message));
    }
    let output = ReadOutput { path: info.path, offset, lines, total_lines: reached_the_end.then_some(count) };
    // This is the version from before the first chunk was read. If the file has changed since, a later edit is refused.
    file::observe(cx, call, &output.path, Some(info.version), output.seen()).await?;
    Ok(output)
}

/// UTF-16 is decoded in one piece.
async fn read_whole(cx: &Context, FileInfo { path, size, .. }: &FileInfo) -> Result<Vec<u8>> {
    let max_bytes = Config::get().edit_max_bytes.get() as u64;
    if *size > max_bytes {
        let message = format!("{path} is UTF-16 of over {max_bytes} bytes; read it with a command such as iconv");
        return Err(Error::new("FS_TOO_LARGE", message));
    }
    Ok(fs::read(cx, path.clone(), 0, max_bytes).await?.bytes.to_vec())
}

fn bounds(arguments: &Arguments, config: &Config) -> Result<Bounds> {
    if arguments.offset == Some(0) || arguments.limit == Some(0) {
        return Err(Error::new("INVALID_ARGS", "offset and limit start at 1; leave them out to read from the top"));
    }
    Ok(Bounds {
        first_line: arguments.offset.unwrap_or(1),
        max_lines: arguments.limit.unwrap_or(u64::MAX).min(config.read_limit.get() as u64) as usize,
        max_line_chars: config.read_max_line_length.get(),
        max_bytes: config.read_max_bytes.get(),
    })
}
