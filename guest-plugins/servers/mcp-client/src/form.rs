//! The fields of a server's form as questions, and the answers as values that fit its schema.

use dsh_sdk::questions::{Answer, Choice, Question};
use dsh_sdk::text;
use serde_json::{Value, json};

/// The seam takes no more choices. With more, the person types one.
const MAX_CHOICES: usize = 50;
const MAX_TEXT_BYTES: usize = 1000;

pub struct Field {
    name: String,
    schema: Value,
    is_required: bool,
    /// Each has a label of its own.
    options: Vec<(String, Value)>,
    /// The default, or what the person has answered. An error says why the answer does not fit.
    value: Result<Option<Value>, String>,
}

impl Field {
    pub fn all(form: &Value) -> Vec<Self> {
        let field = |(name, schema): (&String, &Value)| Self {
            name: name.clone(),
            schema: schema.clone(),
            is_required: list(&form["required"]).any(|required| required == name),
            options: options_of(schema),
            value: Ok(schema.get("default").filter(|default| !default.is_null()).cloned()),
        };
        form["properties"].as_object().into_iter().flatten().map(field).collect()
    }

    fn title(&self) -> &str {
        text::head(self.schema["title"].as_str().unwrap_or(&self.name), MAX_TEXT_BYTES)
    }

    fn is_list(&self) -> bool {
        self.schema["type"] == "array"
    }

    pub fn question(&self) -> Question {
        let description = self.schema["description"].as_str().map(|it| format!(": {}", text::head(it, MAX_TEXT_BYTES)));
        let hint = match &self.value {
            Ok(Some(value)) => format!("no answer keeps {}", self.shown(value)),
            _ if self.is_required => "required".into(),
            _ => "optional".into(),
        };
        let labels = self.options.iter().filter(|_| self.options.len() <= MAX_CHOICES).map(|(label, _)| label.clone());
        Question {
            id: self.name.clone(),
            header: None,
            text: format!("{}{} ({hint})", self.title(), description.unwrap_or_default()),
            detail: None,
            choices: labels.map(|label| Choice { label, description: None }).collect(),
            multi_select: self.is_list(),
            extra: None,
        }
    }

    pub fn take(&mut self, Answer { mut selected, custom, .. }: Answer) {
        match custom.as_deref().map(str::trim).filter(|typed| !typed.is_empty()) {
            Some(typed) if self.is_list() => selected.extend(typed.split(',').map(|word| word.trim().into())),
            Some(typed) => selected = vec![typed.into()],
            None => {}
        }
        let values = selected.iter().map(|word| self.read(word)).collect::<Result<Vec<_>, _>>();
        self.value = match values {
            Ok(values) if values.is_empty() => Ok(self.value.clone().unwrap_or_default()),
            Ok(values) if self.is_list() => {
                self.check(values.len() as f64, "minItems", "maxItems", " choices").map(|()| Some(values.into()))
            }
            values => values.map(|mut values| values.pop()),
        };
    }

    fn read(&self, word: &str) -> Result<Value, String> {
        if !self.options.is_empty() {
            let is_meant = |(label, value): &&(String, Value)| label.eq_ignore_ascii_case(word) || value == word;
            let option = self.options.iter().find(|(label, _)| label == word).or(self.options.iter().find(is_meant));
            return option.map(|(_, value)| value.clone()).ok_or(format!("{word:?} is not one of the choices"));
        }
        let number: Value = match self.schema["type"].as_str() {
            Some("integer") => word.parse::<i64>().map_err(|_| "it must be a whole number")?.into(),
            Some("number") => word.parse::<serde_json::Number>().map_err(|_| "it must be a number")?.into(),
            _ => {
                return self
                    .check(word.chars().count() as f64, "minLength", "maxLength", " characters")
                    .map(|()| word.into());
            }
        };
        self.check(number.as_f64().unwrap_or_default(), "minimum", "maximum", "").map(|()| number)
    }

    fn check(&self, size: f64, least: &str, most: &str, unit: &str) -> Result<(), String> {
        match (self.schema[least].as_f64(), self.schema[most].as_f64()) {
            (Some(least), _) if size < least => Err(format!("give at least {least}{unit}")),
            (_, Some(most)) if size > most => Err(format!("give at most {most}{unit}")),
            _ => Ok(()),
        }
    }

    fn shown(&self, value: &Value) -> String {
        match (self.options.iter().find(|(_, option)| option == value), value) {
            (Some((label, _)), _) => label.clone(),
            (_, Value::Array(items)) => Vec::from_iter(items.iter().map(|item| self.shown(item))).join(", "),
            _ => value.to_string(),
        }
    }

    pub fn is_valid(&self) -> bool {
        self.value.as_ref().is_ok_and(|value| value.is_some() || !self.is_required)
    }

    /// One line that says what would be sent, or what is wrong.
    pub fn summary(&self) -> String {
        let state = match &self.value {
            Ok(Some(value)) => self.shown(value),
            Ok(None) if self.is_required => "(it needs an answer)".into(),
            Ok(None) => "(nothing)".into(),
            Err(why) => format!("({why})"),
        };
        format!("{}: {state}", self.title())
    }

    pub fn into_entry(self) -> Option<(String, Value)> {
        Some((self.name, self.value.ok()??))
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn options_of(schema: &Value) -> Vec<(String, Value)> {
    if schema["type"] == "boolean" {
        return vec![("Yes".into(), json!(true)), ("No".into(), json!(false))];
    }
    let schema = schema.get("items").unwrap_or(schema);
    let plain = list(&schema["enum"]).enumerate().map(|(index, value)| (&schema["enumNames"][index], value));
    let titled =
        list(&schema["oneOf"]).chain(list(&schema["anyOf"])).filter_map(|it| Some((&it["title"], it.get("const")?)));
    let mut seen = std::collections::BTreeSet::new();
    let labelled = (1..).zip(plain.chain(titled)).map(|(number, (title, value))| {
        let label = title.as_str().or(value.as_str()).map_or(value.to_string(), |label| label.trim().into());
        let is_new = !label.is_empty() && seen.insert(label.clone());
        (if is_new { label } else { format!("{label} ({number})") }, value.clone())
    });
    labelled.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_becomes_a_value_that_fits_or_is_refused() {
        let colours = json!([{"const": "#f00", "title": "Red"}, {"const": "#0f0", "title": "Green"}]);
        let several = json!({"type": "array", "maxItems": 1, "items": {"anyOf": colours}});
        for (schema, typed, expected) in [
            (json!({"type": "string", "default": "x"}), "", Ok(json!("x"))),
            (json!({"type": "string"}), " 7 ", Ok(json!("7"))),
            (json!({"type": "string"}), "", Err("needs an answer")),
            (json!({"type": "string", "minLength": 2}), "é", Err("at least 2 characters")),
            (json!({"type": "integer"}), "1.5", Err("whole number")),
            (json!({"type": "number", "maximum": 2}), "1.5", Ok(json!(1.5))),
            (json!({"type": "number", "maximum": 2}), "3", Err("at most 2")),
            (json!({"type": "number"}), "NaN", Err("a number")),
            (json!({"type": "boolean", "default": true}), "no", Ok(json!(false))),
            (json!({"type": "string", "oneOf": colours}), "green", Ok(json!("#0f0"))),
            (json!({"enum": ["a", "b"], "enumNames": ["X", "X"]}), "X (2)", Ok(json!("b"))),
            (json!({"enum": ["a"]}), "b", Err("not one of")),
            (several.clone(), "Red", Ok(json!(["#f00"]))),
            (several, "Red, Green", Err("at most 1")),
        ] {
            let mut field = Field::all(&json!({"properties": {"f": schema}, "required": ["f"]})).remove(0);
            field.take(Answer { id: "f".into(), selected: Vec::new(), custom: Some(typed.into()) });
            match expected {
                Ok(value) => assert_eq!(field.into_entry(), Some(("f".into(), value))),
                Err(why) => assert!(!field.is_valid() && field.summary().contains(why), "{}", field.summary()),
            }
        }
    }
}
