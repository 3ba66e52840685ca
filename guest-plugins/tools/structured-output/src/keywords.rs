//! JSON Schema ignores a keyword that it does not know, so a typo would quietly check nothing.

use serde_json::Value;

/// Their value is a schema, or a list of them.
const OF_SCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not oneOf \
                          prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// Their value maps names to schemas.
const OF_NAMED_SCHEMAS: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
const OF_VALUES: &str = "$dynamicRef $recursiveRef $ref const dependentRequired enum exclusiveMaximum \
                         exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties minContains \
                         minimum minItems minLength minProperties multipleOf pattern required type uniqueItems";
const ANNOTATIONS: &str = "$anchor $comment $dynamicAnchor $id $recursiveAnchor $schema $vocabulary contentEncoding \
                           contentMediaType contentSchema default deprecated description discriminator example \
                           examples id readOnly title writeOnly";

fn is_among(list: &str, keyword: &str) -> bool {
    list.split(' ').any(|known| known == keyword)
}

pub fn constrains(keyword: &str) -> bool {
    [OF_SCHEMAS, OF_NAMED_SCHEMAS, OF_VALUES].into_iter().any(|list| is_among(list, keyword))
}

/// Each with the place where it stands. Those that start with `x-` are meant as extensions.
pub fn unknown(schema: &Value) -> Vec<(&str, String)> {
    let (mut found, mut unvisited) = (Vec::new(), vec![(schema, "#".to_string())]);
    while let Some((schema, place)) = unvisited.pop() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let inner = format!("{place}/{keyword}");
            match value {
                Value::Object(named) if is_among(OF_NAMED_SCHEMAS, keyword) => {
                    unvisited.extend(named.iter().map(|(name, schema)| (schema, format!("{inner}/{name}"))));
                }
                Value::Array(listed) if is_among(OF_SCHEMAS, keyword) => {
                    unvisited
                        .extend(listed.iter().zip(0..).map(|(schema, index)| (schema, format!("{inner}/{index}"))));
                }
                _ if is_among(OF_SCHEMAS, keyword) => unvisited.push((value, inner)),
                _ if constrains(keyword) || is_among(ANNOTATIONS, keyword) || keyword.starts_with("x-") => {}
                _ => found.push((keyword.as_str(), place.clone())),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn names_and_values_are_not_taken_for_keywords() {
        let schema = json!({
            "requird": ["a"],
            "x-order": 1,
            "default": {"b": 1},
            "properties": {"a": {"anyOf": [{"const": {"c": 1}}, {"items": {"minlength": 1}}]}},
        });
        let expected = [("requird", "#".into()), ("minlength", "#/properties/a/anyOf/1/items".into())];
        assert_eq!(super::unknown(&schema), expected);
    }
}
