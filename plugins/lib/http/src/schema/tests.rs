use super::*;

/// Each case is a name, a schema, and what it becomes.
#[track_caller]
fn check(rewrite: fn(&Value) -> Value, cases: Value) {
    for case in cases.as_array().unwrap() {
        assert_eq!(rewrite(&case[1]), case[2], "{}", case[0]);
    }
}

/// The same for the schema of one argument.
#[track_caller]
fn check_argument(rewrite: fn(&Value) -> Value, cases: Value) {
    let tool = |argument: &Value| json!({"type": "object", "properties": {"a": argument}});
    let cases = cases.as_array().unwrap().iter().map(|case| json!([case[0], tool(&case[1]), tool(&case[2])]));
    check(rewrite, cases.collect());
}

#[test]
fn a_schema_that_servers_take_keeps_its_bytes() {
    let schema = json!({
        "properties": {
            "anyOf": {"oneOf": [{"const": 1}, {"$ref": "#/$defs/node"}], "default": null},
            "$ref": {"type": "array", "items": {"type": "string", "minLength": 1}, "default": [{"items": true}]},
        },
        "additionalProperties": false,
        "type": "object",
        "$defs": {"node": {"properties": {"next": {"$ref": "#/$defs/node"}}}},
    });
    assert_eq!(portable(&schema).to_string(), schema.to_string());
}

#[test]
fn the_top_becomes_one_object_that_shows_every_argument() {
    let (text, empty) = (json!({"type": "string"}), json!({"type": "object", "properties": {}}));
    let one = |name: &str| json!({"type": "object", "properties": {name: text}, "required": [name]});
    let tagged = |tag: &str, name: &str| json!({"properties": {"kind": {"const": tag}, name: text}, "required": ["kind"]});
    let either = json!({"type": "object", "properties": {"id": text, "title": text}, "description": "Use one of these forms: {id}; {title}."});
    let both =
        json!({"type": "object", "properties": {"id": text, "title": text}, "required": ["id", "title"]});
    let cases = json!([
        ["true", true, empty],
        ["no type", {}, empty],
        ["nullable", {"type": ["object", "null"], "required": null, "not": {"required": ["a"]}}, empty],
        ["anyOf", {"anyOf": [one("id"), one("title"), {"type": "null"}]}, either],
        ["only the required names differ", {"properties": {"id": text, "title": text}, "oneOf": [{"required": ["id"]}, {"required": ["title"]}]}, either],
        ["allOf", {"allOf": [one("id"), {"allOf": [one("title")]}]}, both],
        ["a reference", {"$ref": "#/definitions/A%3CB%3E", "definitions": {"A<B>": one("id")}}, one("id")],
        ["choices by reference", {"oneOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}], "$defs": {"a": one("id"), "b": one("title")}}, either],
        ["a reference to itself", {"$ref": "#"}, empty],
        ["tagged choices", {"oneOf": [tagged("page", "id"), tagged("search", "words")]}, {
            "type": "object",
            "description": "Use one of these forms: {kind: \"page\", id?}; {kind: \"search\", words?}.",
            "properties": {"kind": {"anyOf": [{"const": "page"}, {"const": "search"}]}, "id": text, "words": text},
            "required": ["kind"],
        }],
        ["a reference into a choice", {"anyOf": [one("id"), {"properties": {"title": {"$ref": "#/anyOf/0/properties/id"}}, "required": ["title"]}]}, either],
        ["a forbidden argument", {"properties": {"no": false}}, empty],
    ]);
    check(portable, cases);
}

#[test]
fn malformed_parts_are_repaired() {
    let cases = json!([
        ["true", true, {}],
        ["no items", {"type": ["array", "null"]}, {"type": ["array", "null"], "items": {}}],
        ["any items", {"type": "array", "items": true}, {"type": "array", "items": {}}],
        ["a tuple", {"items": [{"type": "string"}, true]}, {"items": {"anyOf": [{"type": "string"}, {}]}}],
        ["old drafts", {"required": true, "minimum": 0, "exclusiveMinimum": true, "title": null}, {"minimum": 0}],
        ["a broken reference", {"$ref": "#/$defs/gone", "description": "It"}, {"description": "It"}],
        ["a remote reference", {"$ref": "other.json#/a"}, {}],
    ]);
    check_argument(portable, cases);
}

#[test]
fn a_plain_schema_says_in_words_what_it_leaves_out() {
    let text = json!({"type": "string"});
    let cases = json!([
        ["true", true, {"type": "string", "description": "Any JSON value."}],
        ["const", {"const": "x"}, {"type": "string", "enum": ["x"]}],
        ["numbers", {"enum": [1, 2]}, {"type": "number", "description": "One of [1,2]."}],
        ["a slash", {"enum": ["a/b", null]}, {"type": "string", "description": "One of [\"a/b\"]."}],
        ["optional", {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": null}, {"type": "integer"}],
        ["several types", {"type": ["null", "string", "number"]}, {"type": "string", "description": "Also takes: number."}],
        ["choices of type", {"description": "Paths.", "anyOf": [text, {"type": "array"}]}, {"type": "string", "description": "Paths. Also takes: array."}],
        ["described choices", {"oneOf": [{"const": "a", "description": "First."}, {"enum": ["b", "c"]}]}, {"type": "string", "description": "\"a\": First.", "enum": ["a", "b", "c"]}],
        ["limits", {"type": "string", "title": "A", "format": "uri", "maxLength": 9}, {"type": "string", "description": "(format: \"uri\", maxLength: 9)"}],
        ["a tuple", {"type": "array", "prefixItems": [text, text]}, {"type": "array", "items": text}],
        ["a map", {"type": "object", "additionalProperties": text, "required": ["x"]}, {"type": "object", "description": "Takes any keys, with values of type string."}],
    ]);
    check_argument(plain, cases);
}

#[test]
fn a_cycle_is_shown_once() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
    let schema =
        json!({"properties": {"a": {"$ref": "#/$defs/node", "description": "It"}}, "$defs": {"node": node}});
    let shown = json!({"type": "object", "description": "It", "properties": {"next": {"type": "object"}}});
    assert_eq!(plain(&schema)["properties"]["a"], shown);
}

#[test]
fn references_that_double_at_each_link_grow_within_a_bound() {
    let link = |at: usize| {
        let next = json!({"$ref": format!("#/all/{}", at + 1)});
        json!({"type": "object", "properties": {"left": next, "right": next}})
    };
    let schema = json!({"$ref": "#/all/0", "all": (0..200).map(link).collect::<Value>()});
    for rewrite in [portable, plain] {
        let rewritten = rewrite(&schema);
        assert!(rewritten.pointer("/properties/left/properties/right/type").is_some());
        assert!(rewritten.to_string().len() < 7 * schema.to_string().len());
    }
}
