//! JSON without silent changes: serde_json alone writes NaN as `null`, keeps the last of two equal
//! keys and rounds long integers.

mod finite;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Result};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
const MAX_LEVELS: usize = 64;

/// With some of its features on, serde_json reads an object with such a key as another value.
const RESERVED_KEY: &str = "$serde_json::private::";

/// Writes any value, and refuses NaN and the infinities.
pub fn write(value: &(impl Serialize + ?Sized)) -> Result<String> {
    value.serialize(finite::Check)?;
    Ok(serde_json::to_string(value)?)
}

/// Writes arguments or facts. `()`, `None` and `Value::Null` mean `{}`.
pub fn write_object(value: &(impl Serialize + ?Sized)) -> Result<String> {
    write(value).map(|text| if text == "null" { "{}".to_owned() } else { text })
}

/// Parses arguments or facts by the sidecar's rules. Empty text means `{}`.
pub fn parse_object(text: &str) -> Result<Value> {
    if text.is_empty() {
        return Ok(Value::Object(Map::new()));
    }
    let value: Value = serde_json::from_str(text)?;
    let written_keys = scan(text)?;
    if !value.is_object() {
        return Err(invalid("the value must be an object"));
    }
    if written_keys != count_keys(&value) {
        return Err(invalid("an object has the same key twice"));
    }
    Ok(value)
}

/// Checks the depth, keys and numbers of well-formed JSON, and returns how many keys it spells out.
fn scan(text: &str) -> Result<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut keys, mut levels, mut last_string) = (0, 0, 0, "");
    while let Some(byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                while bytes[at] != b'"' {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                last_string = &text[start..at];
            }
            b':' if serde_json::from_str::<String>(last_string)?.starts_with(RESERVED_KEY) => {
                return Err(invalid("a key is reserved by serde_json"));
            }
            b':' => keys += 1,
            b'{' | b'[' if levels == MAX_LEVELS => return Err(invalid("more than 64 levels")),
            b'{' | b'[' => levels += 1,
            b'}' | b']' => levels -= 1,
            b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|b| b"0123456789.eE+-".contains(b)).count();
                check_number(&text[start..at])?;
            }
            _ => {}
        }
    }
    Ok(keys)
}

fn check_number(written: &str) -> Result<()> {
    let number: f64 = serde_json::from_str(written)?;
    // Two texts of one double have the same value if they have the same significant digits.
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        mantissa.replace('.', "").trim_matches('0').to_owned()
    };
    if number < MAX_SAFE_INTEGER {
        return Ok(());
    }
    let order = digits(written).cmp(&digits(&serde_json_canonicalizer::to_string(&number)?));
    if order.is_gt() || (order.is_lt() && number > MAX_SAFE_INTEGER) {
        return Err(invalid("a number beyond 2^53 would be rounded: send it as a string"));
    }
    Ok(())
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.values().map(|member| 1 + count_keys(member)).sum(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}

fn invalid(cause: &str) -> Error {
    Error::InvalidJson(cause.to_owned())
}
