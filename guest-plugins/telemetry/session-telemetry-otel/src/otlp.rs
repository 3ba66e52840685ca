//! Encodes records as OTLP logs in JSON.

use dsh_sdk::Result;
use dsh_sdk::session_telemetry::{Channel, Severity, TelemetryRecord};
use serde_json::{Map, Value, json};

pub fn export_request(records: &[TelemetryRecord]) -> Result<Value> {
    let mut scopes = Vec::new();
    for (channel, name) in [(Channel::Ledger, "dsh/session"), (Channel::Ops, "dsh/ops")] {
        let logs = records.iter().filter(|record| record.channel == channel).map(log_record);
        let logs = logs.collect::<Result<Vec<_>>>()?;
        scopes.extend((!logs.is_empty()).then(|| json!({"scope": {"name": name}, "logRecords": logs})));
    }
    let service = [("service.name", "dsh"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let resource = key_values(service.into_iter().map(|(key, value)| (key.into(), value.into())).collect());
    Ok(json!({"resourceLogs": [{"resource": {"attributes": resource}, "scopeLogs": scopes}]}))
}

fn log_record(record: &TelemetryRecord) -> Result<Value> {
    let (number, name) = match record.severity {
        Severity::Info => (9, "INFO"),
        Severity::Warn => (13, "WARN"),
        Severity::Error => (17, "ERROR"),
    };
    Ok(json!({
        "timeUnixNano": (u128::from(record.time) * 1_000_000).to_string(),
        "severityNumber": number,
        "severityText": name,
        "attributes": key_values(serde_json::from_str(&record.attributes)?),
        "body": any_value(serde_json::from_str(&record.body)?),
    }))
}

fn key_values(fields: Map<String, Value>) -> Value {
    fields.into_iter().map(|(key, value)| json!({"key": key, "value": any_value(value)})).collect()
}

fn any_value(value: Value) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Bool(flag) => json!({"boolValue": flag}),
        Value::Number(number) if number.is_i64() => json!({"intValue": number.to_string()}),
        Value::Number(number) => json!({"doubleValue": number}),
        Value::String(text) => json!({"stringValue": text}),
        Value::Array(items) => json!({"arrayValue": {"values": Value::from_iter(items.into_iter().map(any_value))}}),
        Value::Object(fields) => json!({"kvlistValue": {"values": key_values(fields)}}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_json_type_has_its_wrapper() {
        let values = json!([{}, {"boolValue": true}, {"intValue": "-1"}, {"doubleValue": 0.5}, {"stringValue": "s"}]);
        let expected = json!({"kvlistValue": {"values": [{"key": "k", "value": {"arrayValue": {"values": values}}}]}});
        assert_eq!(any_value(json!({"k": [null, true, -1, 0.5, "s"]})), expected);
    }
}
