use serde_json::json;

use super::*;

fn edit(text: &str, key: &str, value: &Value) -> Result<String> {
    edited("file", text, &key.split('.').map(String::from).collect::<Vec<_>>(), value, true)
}

#[test]
fn an_edit_follows_the_style_of_the_file() {
    for (before, key, value, after) in [
        ("", "a.b.c", json!(1), "[a.b]\nc = 1\n"),
        ("# mine\r\n", "a.b", json!("x"), "# mine\r\n\r\n[a]\r\nb = \"x\"\r\n"),
        (
            "[a]\n  x = 1 # one\n# about b\n[b]",
            "a.y",
            json!(2),
            "[a]\n  x = 1 # one\n  y = 2\n# about b\n[b]",
        ),
        ("a.x = 1\nb = 2\na . 'y' = 0x10", "a.x", json!(3), "a.x = 3\nb = 2\na . 'y' = 0x10"),
        ("[a]\nb.x = 1", "a.b.y", json!(2), "[a]\nb.x = 1\nb.y = 2"),
        ("a = { x = '${env:X}' }", "a.y.z", json!(true), "a = { x = '${env:X}', y.z = true }"),
        ("a = { x = 1, y = 2 }", "a.y", json!(null), "a = { x = 1 }"),
        ("a = { x = 1, y = 2 }", "a.x", json!(null), "a = { y = 2 }"),
        ("# why\nx = 1 # one\ny = 2\n", "x", json!(null), "# why\n# one\ny = 2\n"),
        ("# top\n[a] # head\nx = 1\n[b]\n", "a", json!(null), "# top\n# head\n[b]\n"),
        ("x = [\n  'a', # A\n  'b', # B\n]", "x", json!(["a", "c"]), "x = [\n  'a', # A\n  \"c\",\n  # B\n]"),
        ("[a]\nx = 'same' # X\ny = 1\n", "a", json!({"x": "same", "z": 2}), "[a]\nx = 'same' # X\nz = 2\n"),
    ] {
        assert_eq!(edit(before, key, &value).unwrap(), after, "{key} = {value} in {before:?}");
    }
    assert_eq!(edit("a.b = [1]", "a.b.c", &json!(1)).unwrap_err().message, "`a.b` is not a table");
}

#[test]
fn setting_a_new_key_and_removing_it_leaves_the_file_as_it_was() {
    for text in ["", "# mine", "\u{feff}x = 1\r\n", "[a]\nx = 1", "[a] # empty\n\n[z]\n", "a = { x = 1 }\n"] {
        for key in ["a.y", "a.b.c", "q.r"] {
            let set = edit(text, key, &json!("two\nlines")).unwrap();
            assert_eq!(edit(&set, key, &Value::Null).unwrap(), text, "{key} in {set:?}");
        }
    }
}
