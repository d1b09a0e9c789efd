//! Reads an entry's value as the type that its field has.

use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor, value::Error};
use serde_json::Value;

use crate::{
    entries::{Entry, field_of},
    list, one_line,
};

impl Entry<'_> {
    fn yaml<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // Blank lines stand in for what comes before, so that an error has the file's line number.
        let mut yaml = "\n".repeat(self.line - 1) + "- ";
        for line in self.value.lines() {
            let text = line.trim_start_matches('\t');
            yaml.extend([&"  ".repeat(line.len() - text.len()), text, "\n  "]);
        }
        let options = serde_saphyr::options! { strict_booleans: true };
        let (value,) = serde_saphyr::from_str_with_options(yaml.trim_end_matches(' '), options)
            .map_err(|error| self.error(format_args!("is not valid: {}", error.without_snippet())))?;
        Ok(value)
    }

    /// The lines without their comments. In a sentence, `#12` is no comment.
    fn lines(&self) -> impl Iterator<Item = &str> {
        let is_sentence = self.is_long_text() || field_of(self.key, &["argument-hint"]).is_some();
        let comment = if is_sentence { " # " } else { " #" };
        self.value.lines().map(move |line| line.split(comment).next().unwrap_or_default().trim())
    }

    fn plain(&self) -> String {
        one_line(&self.lines().collect::<Vec<_>>().join(" "))
    }

    fn text(&self) -> Result<String, Error> {
        let plain = self.plain();
        match plain.chars().next() {
            Some('|' | '>') => {
                self.yaml().or_else(|_| Ok(plain.trim_start_matches(['|', '>', '-', '+', ' ']).to_owned()))
            }
            Some(quote @ ('"' | '\'')) => self.yaml().or_else(|error| match plain[1..].strip_suffix(quote) {
                Some(inside) => Ok(inside.to_owned()),
                None if plain[1..].contains(quote) => Ok(plain.clone()),
                None => Err(error),
            }),
            Some('[') if self.is_long_text() && plain.ends_with(']') => {
                Err(self.error("is a list, and must be text; put it in quotes"))
            }
            _ => Ok(plain),
        }
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        let lines: Vec<&str> = self.lines().filter(|line| !line.is_empty()).collect();
        if lines.first().is_some_and(|line| line.starts_with('-')) {
            return Ok(lines.iter().flat_map(|line| list::items(line.trim_start_matches('-'))).collect());
        }
        let plain = self.plain();
        match plain.strip_prefix('[') {
            Some(rest) if !rest.contains(']') => Err(self.error("has no closing `]`")),
            Some(rest) if rest.ends_with(']') => Ok(list::items(&rest[..rest.len() - 1])),
            // Each item may have its own quotes, or all of them one pair.
            _ if plain.starts_with(['"', '\'']) && list::items(&plain).len() > 1 => Ok(list::items(&plain)),
            _ => Ok(list::items(&self.text()?.trim().replace('\n', ","))),
        }
    }

    fn any(&self) -> Result<Value, Error> {
        let on_first_line = self.lines().next().unwrap_or_default();
        if on_first_line.is_empty() || on_first_line.starts_with(['[', '{', '&']) {
            return self.yaml();
        }
        match self.yaml() {
            Ok(value @ (Value::Bool(_) | Value::Number(_) | Value::Null)) => Ok(value),
            _ => self.text().map(Value::String),
        }
    }

    fn checked<T>(&self, result: serde_json::Result<T>) -> Result<T, Error> {
        result.map_err(|error| self.error(format_args!("is not valid: {error}")))
    }
}

impl<'de> IntoDeserializer<'de, Error> for &Entry<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let number = self.text()?.parse().map_err(|_| self.error("must be a whole number"))?;
            self.checked(visitor.visit_i64(number))
        }
    )*};
}

impl<'de> Deserializer<'de> for &Entry<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.checked(self.any()?.deserialize_any(visitor))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.plain().as_str() {
            "" | "~" | "null" => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.checked(visitor.visit_string(self.text()?))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            _ => Err(self.error("must be `true` or `false`")),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        match name {
            "List" => visitor.visit_newtype_struct(self.list()?.into_deserializer()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let value = self.any()?;
        let variant = value.as_str().and_then(|text| field_of(text, variants));
        self.checked(variant.map_or(value, Value::from).deserialize_enum(name, variants, visitor))
    }

    whole_numbers! { deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 deserialize_i64 }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 f64 char str bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
        ignored_any
    }
}
