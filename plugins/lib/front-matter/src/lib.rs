//! Markdown files that start with YAML, as people write them.
//!
//! Much of what people write is not valid YAML, and still has only one meaning. So the front matter is first
//! cut into entries, and the type of each field then decides how its value is read.

mod entries;
mod list;
mod value;

use dshd_sdk::{Error, Result};
pub use list::List;
use serde::de::{self, DeserializeOwned, Visitor, value::MapDeserializer};

use crate::entries::{Entry, field_of};

const FENCE: &str = "---";

pub struct Document<T> {
    /// `None` if the file has no front matter.
    pub front: Option<T>,
    /// Its lines end in LF.
    pub body: String,
    /// The keys that `T` has no field for, as they are written.
    pub unknown: Vec<String>,
}

/// `T` is a struct with no flattened field. A key matches a field whatever its letter case, `-` and `_`.
/// An error names the line of the file.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Document<T>> {
    let (text, false) = encoding_rs::UTF_8.decode_with_bom_removal(bytes) else {
        return Err(Error::invalid("it is not UTF-8; save it as that"));
    };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<&str> = text.lines().collect();
    let only_body = || Ok(Document { front: None, body: lines.join("\n"), unknown: Vec::new() });
    let first = lines.iter().position(|line| !line.trim().is_empty());
    let Some(start) = first.filter(|at| lines[*at].trim() == FENCE).map(|at| at + 1) else {
        return only_body();
    };
    let end = lines[start..].iter().position(|line| line.trim_end() == FENCE).map(|at| start + at);
    let block = &lines[start..end.unwrap_or(lines.len())];
    let fields = fields_of::<T>();
    if entries::is_prose(block, end.is_some(), fields) {
        return only_body();
    }
    let end = end.ok_or_else(|| {
        Error::invalid(format!("its front matter, which starts at line {start}, has no closing `---`"))
    })?;
    let broken = |cause| Error::invalid(format!("its front matter is broken: {cause}"));
    let entries = entries::split(block, start + 1, fields).map_err(broken)?;
    let (mut known, mut unknown) = (Vec::<(&str, &Entry)>::new(), Vec::new());
    for entry in &entries {
        let Some(field) = field_of(entry.key, fields) else {
            unknown.push(entry.key.to_owned());
            continue;
        };
        match known.iter().find(|(name, _)| *name == field) {
            None => known.push((field, entry)),
            Some((_, first)) if first.value.trim() == entry.value.trim() => {}
            Some(_) => return Err(broken(entry.error("is given twice; keep one"))),
        }
    }
    let front = T::deserialize(MapDeserializer::new(known.into_iter())).map_err(broken)?;
    Ok(Document { front: Some(front), body: lines[end + 1..].join("\n"), unknown })
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Serde tells a struct's fields only to a deserializer.
fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Probe<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the fields are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields = &[][..];
    let _ = T::deserialize(Probe(&mut fields));
    fields
}

#[cfg(test)]
mod tests;
