//! Holds command lines against the user's rules. The parser is large, so this plugin is mounted only if there are
//! rules.

mod rule;
mod rules;
mod script;
#[cfg(test)]
mod tests;
mod word;
mod wrappers;

use dsh_sdk::prelude::*;
use dsh_sdk::shell::matcher::{self, Verdict};
use rules::Rules;

struct CommandMatcher;
export!(CommandMatcher: matcher);

impl Plugin for CommandMatcher {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl matcher::Guest for CommandMatcher {
    async fn judge(_: &Context, rules: matcher::Rules, line: String) -> Result<Verdict> {
        Ok(Rules::parse(&rules).map_err(|why| Error::new("INVALID_RULE", why))?.judge(&line))
    }
}
