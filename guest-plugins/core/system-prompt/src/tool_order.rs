//! The `toolOrder` config.

use serde_json::Value;

const REST: &str = "<unlisted-tools>";

pub fn check(order: &[String]) -> Result<(), String> {
    match order.iter().enumerate().find(|(place, name)| order[..*place].contains(name)) {
        Some((_, name)) => Err(format!("`toolOrder` lists `{name}` twice")),
        None if order.iter().any(|name| name == REST) => Ok(()),
        None => Err(format!("`toolOrder` must say where the other tools go; add `{REST}` to it")),
    }
}

pub fn apply(order: &[String], tools: &str) -> Result<String, String> {
    let mut tools: Vec<Value> =
        serde_json::from_str(tools).map_err(|error| format!("the tools are no list: {error}"))?;
    if let Some(unknown) = order.iter().find(|name| *name != REST && !tools.iter().any(|tool| tool["name"] == **name)) {
        return Err(format!("`toolOrder` lists `{unknown}`, which is not a tool; remove it"));
    }
    let place = |name: &str| order.iter().position(|listed| listed == name);
    tools.sort_by_key(|tool| tool["name"].as_str().and_then(place).or(place(REST)));
    Ok(Value::Array(tools).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(order: &[&str]) -> Result<String, String> {
        let order: Vec<_> = order.iter().map(|name| name.to_string()).collect();
        let tools = Value::from_iter(["a", "b", "c", "d"].map(|name| serde_json::json!({"name": name})));
        check(&order)?;
        let tools: Vec<Value> = serde_json::from_str(&apply(&order, &tools.to_string())?).unwrap();
        Ok(tools.iter().filter_map(|tool| tool["name"].as_str()).collect())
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
