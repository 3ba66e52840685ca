//! Builds and reads JSON-RPC requests, responses and notifications.

use dsh_sdk::{Error, Result, text};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The error code for a method that the other side does not have.
pub const UNKNOWN_METHOD: &str = "RPC_UNKNOWN_METHOD";
pub const NOT_JSON: &str = "RPC_NOT_JSON";
pub const INVALID_REQUEST: &str = "RPC_INVALID_REQUEST";
pub const INVALID_PARAMS: &str = "RPC_INVALID_PARAMS";

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

/// Builds a response. An error's dsh code is sent as `data.code`.
pub fn response(id: &Value, result: Result<Value>) -> Value {
    match result {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(Error { code, message }) => {
            let number = match code.as_str() {
                NOT_JSON => -32700,
                INVALID_REQUEST => -32600,
                UNKNOWN_METHOD => -32601,
                INVALID_PARAMS => -32602,
                // The Agent Client Protocol has this number for "authentication required".
                "MISSING_CREDENTIAL" => -32000,
                _ => -32603,
            };
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": number, "message": message, "data": {"code": code}}})
        }
    }
}

/// If `line` is a response that can't be parsed, such as one that is nested too deeply, returns an error response in its
/// place. The request would otherwise wait for ever.
pub(crate) fn unreadable(line: &[u8], cause: &serde_json::Error) -> Option<Value> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(line).ok()?;
    let id = serde_json::from_str(fields.get("id").filter(|_| !fields.contains_key("method"))?.get()).ok()?;
    Some(response(&id, Err(Error::new(NOT_JSON, format!("its answer can't be read: {cause}")))))
}

pub fn unknown_method(method: &str) -> Error {
    Error::new(UNKNOWN_METHOD, format!("{method} is not supported"))
}

pub fn invalid_params(why: impl std::fmt::Display) -> Error {
    Error::new(INVALID_PARAMS, format!("invalid params: {why}"))
}

pub fn params<T: serde::de::DeserializeOwned>(params: Value) -> Result<T> {
    serde_json::from_value(params).map_err(invalid_params)
}

pub fn result_of(mut response: Value) -> Result<Value> {
    let error = response["error"].take();
    if error.is_null() {
        return Ok(response["result"].take());
    }
    let default_code = if error["code"] == -32601 { UNKNOWN_METHOD } else { "RPC_ERROR" };
    let message = text::head(error["message"].as_str().unwrap_or("it gave no reason"), 4096);
    Err(Error::new(error["data"]["code"].as_str().unwrap_or(default_code), message))
}
