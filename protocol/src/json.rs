use std::{borrow::Cow, fmt, sync::Arc};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Code, Error, Result};

/// JSON that is passed on as text, without being built into a tree. Cheap to clone.
///
/// serde cannot read it inside a flattened field or an internally tagged enum: use `Value` there.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Arc<RawValue>);

impl Json {
    /// # Panics
    /// If JSON cannot express the value, as with a map whose keys are not strings. No value that
    /// was read from the wire is of that kind.
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("the value has a JSON form").into())
    }

    pub fn null() -> Self {
        Self::of(&())
    }

    pub fn empty() -> Self {
        Self::of(&serde_json::Map::new())
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(self.text()).map_err(|error| Error::new(Code::INVALID_PARAMS, error))
    }

    /// As [`parse`](Self::parse), but a list loses the elements that `T` cannot hold, such as variants from a
    /// newer peer. `None` if that leaves nothing.
    pub fn parse_known<T: DeserializeOwned>(&self) -> Option<T> {
        self.parse().ok().or_else(|| {
            let mut elements: Vec<&RawValue> = self.parse().ok()?;
            elements.retain(|element| Self::of(&[element]).parse::<T>().is_ok());
            Self::of(&elements).parse().ok().filter(|_| !elements.is_empty())
        })
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    /// The members of an object, one level deep.
    pub fn fields(&self) -> Option<IndexMap<String, &RawValue>> {
        self.parse().ok()
    }

    /// Whether arrays and objects nest deeper than `limit`.
    pub fn is_deeper_than(&self, limit: usize) -> bool {
        let (mut depth, mut quoted) = (0, false);
        let mut bytes = self.text().bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => drop(bytes.next()),
                b'"' => quoted = !quoted,
                b'[' | b'{' if !quoted && depth == limit => return true,
                b'[' | b'{' if !quoted => depth += 1,
                b']' | b'}' if !quoted => depth -= 1,
                _ => {}
            }
        }
        false
    }
}

impl From<&RawValue> for Json {
    fn from(raw: &RawValue) -> Self {
        Self(raw.to_owned().into())
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::null()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_loses_only_the_elements_that_are_not_known() {
        for (text, known) in [
            ("[1, 2]", Some(vec![1, 2])),
            (r#"[1, {"new": 0}, 2, "new"]"#, Some(vec![1, 2])),
            ("[]", Some(vec![])),
            (r#"["new"]"#, None),
            ("1", None),
        ] {
            assert_eq!(serde_json::from_str::<Json>(text).unwrap().parse_known::<Vec<u8>>(), known, "{text}");
        }
    }
}
