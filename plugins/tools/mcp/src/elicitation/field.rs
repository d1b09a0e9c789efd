//! One field of a server's form.

use dshd_sdk::api::approval::{Answer, Choice};
use serde_json::{Value, json};

const KEEP: &str = "keep";
const LEAVE_OUT: &str = "leave-out";

/// The keywords that the user is shown, since they say what a valid answer is.
const LIMITS: [&str; 8] =
    ["format", "pattern", "minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems"];

pub struct Field<'a> {
    pub name: &'a str,
    schema: &'a Value,
    is_required: bool,
    /// The values to choose from, each with its label.
    options: Vec<(Value, String)>,
}

impl<'a> Field<'a> {
    pub fn all_of(form: &'a Value) -> Vec<Self> {
        let field = |(name, schema): (&'a String, &'a Value)| {
            let is_required = form["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            Self { name, schema, is_required, options: options(schema.get("items").unwrap_or(schema)) }
        };
        form["properties"].as_object().into_iter().flatten().map(field).collect()
    }

    pub fn label(&self) -> &str {
        self.schema["title"].as_str().unwrap_or(self.name)
    }

    pub fn default_value(&self) -> Option<Value> {
        self.schema.get("default").filter(|value| !value.is_null() && self.check(value).is_ok()).cloned()
    }

    pub fn is_list(&self) -> bool {
        self.schema["type"] == "array" && !self.is_typed()
    }

    pub fn is_typed(&self) -> bool {
        self.options.is_empty()
    }

    pub fn describe(&self) -> String {
        let kind = self.schema["type"].as_str().filter(|kind| self.is_typed() && *kind != "string");
        let limits = LIMITS.iter().filter_map(|key| Some(format!("{key} {}", plain(self.schema.get(key)?))));
        let limits = kind.map(str::to_owned).into_iter().chain(limits).collect::<Vec<_>>().join(", ");
        let limits = if limits.is_empty() { limits } else { format!(" ({limits})") };
        let description = self.schema["description"].as_str().map(|text| format!("\n{text}"));
        format!("{}{limits}{}", self.label(), description.unwrap_or_default())
    }

    pub fn show(&self, value: &Value) -> String {
        match (value, self.options.iter().find(|(option, _)| option == value)) {
            (_, Some((_, label))) => label.clone(),
            (Value::Array(items), _) => {
                items.iter().map(|item| self.show(item)).collect::<Vec<_>>().join(", ")
            }
            _ => plain(value),
        }
    }

    /// `present` is its default, or the user's earlier answer.
    pub fn choices(&self, present: Option<&Value>) -> Vec<Choice> {
        let keep = present.map(|value| Choice::new(KEEP, format!("Keep: {}", self.show(value))));
        let options = self
            .options
            .iter()
            .enumerate()
            .map(|(at, (_, label))| Choice::new(format!("option-{at}"), label));
        let leave_out = match self.is_required {
            true => self.is_list().then(|| Choice::new(LEAVE_OUT, "None")),
            false => Some(Choice::new(LEAVE_OUT, "Leave out")),
        };
        keep.into_iter().chain(options).chain(leave_out).collect()
    }

    /// The field's value, or why the answer is not valid.
    pub fn read(&self, answer: &Answer, present: Option<&Value>) -> Result<Option<Value>, String> {
        let option = |id: &String| self.options.get(id.strip_prefix("option-")?.parse::<usize>().ok()?);
        let mut picked = answer.chosen.iter().filter_map(option).map(|(value, _)| value.clone());
        let value = match &answer.text {
            // A field may take a number or a string, so the schema decides what the text is.
            Some(text) if self.check(&json!(text)).is_ok() => json!(text),
            Some(text) if self.schema["type"] == "string" => json!(text),
            Some(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
            None if answer.is(KEEP) => return Ok(present.cloned()),
            None if answer.is(LEAVE_OUT) && !self.is_required => return Ok(None),
            None if answer.chosen.iter().any(|id| id == KEEP) => {
                return Err("pick `Keep` alone, or not at all".into());
            }
            None if self.is_list() => picked.collect(),
            None => picked.next().unwrap_or_default(),
        };
        self.check(&value).map(|()| Some(value))
    }

    /// With a schema that cannot be compiled, the server is left to check the value.
    fn check(&self, value: &Value) -> Result<(), String> {
        let Ok(validator) = jsonschema::options().should_validate_formats(true).build(self.schema) else {
            return Ok(());
        };
        validator.validate(value).map_err(|error| error.to_string())
    }
}

fn options(schema: &Value) -> Vec<(Value, String)> {
    if schema["type"] == "boolean" {
        return vec![(json!(true), "Yes".into()), (json!(false), "No".into())];
    }
    let labelled = |value: &Value, label: &Value| {
        (value.clone(), label.as_str().map_or_else(|| plain(value), Into::into))
    };
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let bare = list("enum").enumerate().map(|(at, value)| labelled(value, &schema["enumNames"][at]));
    let titled =
        list("oneOf").chain(list("anyOf")).filter_map(|it| Some(labelled(it.get("const")?, &it["title"])));
    bare.chain(titled).collect()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
