//! Lines that are not messages, but were meant as one. Their calls must end all the same.

use std::fmt;

use dshd_protocol::Id;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

/// What can be read of a line before its syntax error, such as a `NaN` or a byte that is not UTF-8.
#[derive(Default)]
pub(crate) struct Malformed {
    id: Option<Id>,
    has_method: bool,
    has_outcome: bool,
}

impl Malformed {
    pub fn read(line: &[u8]) -> Self {
        let mut malformed = Self::default();
        // It is known to fail. What was read until then stays.
        _ = serde_json::Deserializer::from_slice(line).deserialize_map(&mut malformed);
        malformed
    }

    /// Its id, if it is a request.
    pub fn request_id(&self) -> Option<Id> {
        self.id.clone().filter(|_| self.has_method)
    }

    /// Its id, if it is a reply.
    pub fn response_id(&self) -> Option<Id> {
        self.id.clone().filter(|_| self.has_outcome && !self.has_method)
    }
}

impl<'de> Visitor<'de> for &mut Malformed {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            self.has_method |= key == "method";
            self.has_outcome |= key == "result" || key == "error";
            if key == "id" {
                self.id = members.next_value()?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
