//! The `toolOrder` config.

use dsh_sdk::llm::ToolSchema;

const REST: &str = "<unlisted-tools>";

pub fn check(order: &[String]) -> Result<(), String> {
    match order.iter().enumerate().find(|(place, name)| order[..*place].contains(name)) {
        Some((_, name)) => Err(format!("`toolOrder` lists `{name}` twice")),
        None if order.iter().any(|name| name == REST) => Ok(()),
        None => Err(format!("`toolOrder` must say where the other tools go; add `{REST}` to it")),
    }
}

pub fn apply(order: &[String], mut tools: Vec<ToolSchema>) -> Result<Vec<ToolSchema>, String> {
    if let Some(unknown) = order.iter().find(|name| *name != REST && !tools.iter().any(|tool| tool.name == **name)) {
        return Err(format!("`toolOrder` lists `{unknown}`, which is not a tool; remove it"));
    }
    let place = |name: &str| order.iter().position(|listed| listed == name);
    tools.sort_by_key(|tool| place(&tool.name).or(place(REST)));
    Ok(tools)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(order: &[&str]) -> Result<String, String> {
        let order: Vec<_> = order.iter().map(|name| name.to_string()).collect();
        let tool = |name: &str| ToolSchema { name: name.into(), description: "".into(), parameters: "".into() };
        check(&order)?;
        Ok(apply(&order, ["a", "b", "c", "d"].map(tool).into())?.into_iter().map(|tool| tool.name).collect())
    }

    #[test]
    fn unlisted_tools_keep_their_order_in_their_slot() {
        assert_eq!(ordered(&["c", REST, "a"]).as_deref(), Ok("cbda"));
        for (order, why) in [(&["a"][..], "must say where"), (&["a", REST, "a"], "twice"), (&["x", REST], "not a tool")]
        {
            assert!(ordered(order).unwrap_err().contains(why));
        }
    }
}
