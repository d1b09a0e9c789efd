//! Which changes to an entry's config may allow more than before, by the marks in its schema.

use serde_json::Value;

use super::restrictions::{self, Kind};

/// The keys of the config. Both versions have their defaults, and their restrictions added up.
pub fn widened(schema: Option<&Value>, before: &Value, after: &Value) -> Vec<String> {
    let marked = restrictions::marked(schema);
    let widens = |(key, property): &(&String, &Value)| {
        let (old, new) = (&before[*key], &after[*key]);
        let kind = marked.iter().find(|(other, _)| *other == key.as_str()).map(|(_, kind)| *kind);
        old != new
            && match (kind, &property["x-widens"]) {
                (_, Value::Array(order)) => {
                    let rank = |value| order.iter().position(|known| known == value);
                    rank(new).is_none_or(|new| new > rank(old).unwrap_or(0))
                }
                (Some(Kind::Adds), _) => has_more(old, new),
                (Some(Kind::When(strict)), _) => *old == strict,
                (Some(Kind::Only), _) => !old.is_null() && (new.is_null() || has_more(new, old)),
                (Some(Kind::Allows), _) | (_, Value::Bool(true)) => {
                    (new.is_null() && !old.is_array()) || has_more(new, old)
                }
                (None, _) => property["x-confines"] == true && *old == true,
            }
    };
    let properties = schema.and_then(|schema| schema["properties"].as_object()).into_iter().flatten();
    properties.filter(widens).map(|(key, _)| key.clone()).collect()
}

/// Whether `one` has an item or a value that `other` lacks.
fn has_more(one: &Value, other: &Value) -> bool {
    match one {
        Value::Null => false,
        Value::Array(items) => {
            items.iter().any(|item| other.as_array().is_none_or(|all| !all.contains(item)))
        }
        Value::Object(table) => table.iter().any(|(key, value)| has_more(value, &other[key])),
        _ => one != other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_widens_if_it_drops_a_restriction_or_adds_an_exception() {
        let restriction = |kind: &str| json!({"x-restriction": kind});
        let order = json!({"x-widens": ["low", "middle", "high"]});
        for (property, old, new, expected) in [
            (json!({}), json!(1), json!(2), false),
            (restriction("adds"), json!(["a"]), json!(["b", "a"]), false),
            (restriction("adds"), json!(["a", "b"]), json!(["b", "c"]), true),
            (restriction("adds"), json!({"x": [1]}), json!({"y": [1]}), true),
            (restriction("when-false"), json!(false), json!(true), true),
            (restriction("when-false"), json!(true), json!(false), false),
            (restriction("only"), json!(null), json!(["a"]), false),
            (restriction("only"), json!(["a"]), json!([]), false),
            (restriction("only"), json!(["a"]), json!(["a", "b"]), true),
            (restriction("only"), json!([]), json!(null), true),
            (restriction("allows"), json!(["a"]), json!(null), false),
            (restriction("allows"), json!([]), json!(["a"]), true),
            (restriction("allows"), json!("read-only"), json!(null), true),
            (json!({"x-confines": true}), json!(true), json!(false), true),
            (json!({"x-confines": true}), json!(false), json!(true), false),
            (json!({"x-widens": true}), json!({"level": 5}), json!({"level": 0}), true),
            (order.clone(), json!("middle"), json!("high"), true),
            (order.clone(), json!("high"), json!("middle"), false),
            (order.clone(), json!("high"), json!("unknown"), true),
            (order, json!("unknown"), json!("low"), false),
        ] {
            let schema = json!({"properties": {"key": property}});
            let keys = widened(Some(&schema), &json!({"key": old}), &json!({"key": new}));
            assert_eq!(keys == ["key"], expected, "{property}: {old} to {new}");
        }
    }
}
