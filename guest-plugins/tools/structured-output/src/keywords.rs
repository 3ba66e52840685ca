//! Finds unknown keywords. JSON Schema ignores a keyword that it does not know, so a typo would silently check nothing.

use serde_json::Value;

/// Keywords whose value is a schema or a list of schemas.
const SUBSCHEMA_KEYWORDS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not oneOf \
                          prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// Keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
const VALUE_KEYWORDS: &str = "$dynamicRef $recursiveRef $ref const dependentRequired enum exclusiveMaximum \
                         exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties minContains \
                         minimum minItems minLength minProperties multipleOf pattern required type uniqueItems";
const ANNOTATIONS: &str = "$anchor $comment $dynamicAnchor $id $recursiveAnchor $schema $vocabulary contentEncoding \
                           contentMediaType contentSchema default deprecated description discriminator example \
                           examples id readOnly title writeOnly";

fn is_among(list: &str, keyword: &str) -> bool {
    list.split(' ').any(|known| known == keyword)
}

pub fn constrains(keyword: &str) -> bool {
    [SUBSCHEMA_KEYWORDS, SCHEMA_MAP_KEYWORDS, VALUE_KEYWORDS].into_iter().any(|list| is_among(list, keyword))
}

/// Returns each unknown keyword with its location. Keywords that start with `x-` are extensions, and are not reported.
pub fn unknown(schema: &Value) -> Vec<(&str, String)> {
    let (mut found, mut unvisited) = (Vec::new(), vec![(schema, "#".to_string())]);
    while let Some((schema, place)) = unvisited.pop() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let inner = format!("{place}/{keyword}");
            match value {
                Value::Object(named) if is_among(SCHEMA_MAP_KEYWORDS, keyword) => {
                    unvisited.extend(named.iter().map(|(name, schema)| (schema, format!("{inner}/{name}"))));
                }
                Value::Array(listed) if is_among(SUBSCHEMA_KEYWORDS, keyword) => {
                    unvisited
                        .extend(listed.iter().zip(0..).map(|(schema, index)| (schema, format!("{inner}/{index}"))));
                }
                _ if is_among(SUBSCHEMA_KEYWORDS, keyword) => unvisited.push((value, inner)),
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
