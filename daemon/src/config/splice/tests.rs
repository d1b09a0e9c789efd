use fastrand::Rng;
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
        (
            "# of all\n\n# why\nx = 1\n\n# next\ny = 2\n",
            "x",
            json!(null),
            "# of all\n\n# why\n\n# next\ny = 2\n",
        ),
        (
            "# servers\n\n# one\n[s.a]\n# its program\nc = 1\n\n# two\n[s.b]\nc = 2\n",
            "s.a",
            json!(null),
            "# servers\n\n# one\n# its program\n\n# two\n[s.b]\nc = 2\n",
        ),
        ("# top\n[a] # head\nx = 1\n[b]\n", "a", json!(null), "# top\n# head\n[b]\n"),
        ("x = [\n  'a', # A\n  'b', # B\n]", "x", json!(["a", "c"]), "x = [\n  'a', # A\n  \"c\",\n  # B\n]"),
        ("[a]\nx = 'same' # X\ny = 1\n", "a", json!({"x": "same", "z": 2}), "[a]\nx = 'same' # X\nz = 2\n"),
    ] {
        assert_eq!(edit(before, key, &value).unwrap(), after, "{key} = {value} in {before:?}");
    }
    assert_eq!(edit("a.b = [1]", "a.b.c", &json!(1)).unwrap_err().message, "`a.b` is not a table");
}

#[test]
fn the_tables_of_an_array_stay_tables_and_keep_their_comments() {
    let (one, two) = ("# first\n[[a]] # A\nx = 1 # one\n", "[[a]]\nx = 2 # two\n[a.sub]\ny = 0x1\n");
    let (first, second, new) = (json!({"x": 1}), json!({"x": 2, "sub": {"y": 1}}), json!({"z": 3}));
    for (value, after) in [
        (json!([first, second, new]), format!("{one}{two}\n[[a]]\nz = 3\n")),
        (json!([first, new, second]), format!("{one}\n[[a]]\nz = 3\n{two}")),
        (json!([new, first, second]), format!("[[a]]\nz = 3\n\n{one}{two}")),
        (json!([{"x": 5}, second]), format!("{}{two}", one.replace('1', "5"))),
        (json!([first]), format!("{one}# two\n")),
        (json!([second]), format!("# first\n# A\n# one\n{two}")),
        (json!([first, new]), format!("{one}# two\n\n[[a]]\nz = 3\n")),
    ] {
        assert_eq!(edit(&format!("{one}{two}[b]\n"), "a", &value).unwrap(), after + "[b]\n", "{value}");
    }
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

/// A random file, and the parts that it was made of.
struct Sample {
    random: Rng,
    line_ends: &'static [&'static str],
    /// The text, piece by piece: each with its key, or with none for a comment or an empty line.
    statements: Vec<(Option<Vec<String>>, String)>,
    /// Each `key = scalar` as it was written.
    leaves: Vec<(Vec<String>, String)>,
    comments: Vec<String>,
    /// The paths that are there, outside arrays.
    paths: Vec<Vec<String>>,
    count: usize,
}

impl Sample {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let line_ends = random.choice([&["\n"][..], &["\r\n"], &["\n", "\r\n"]]).unwrap();
        let (statements, leaves, comments, paths) = Default::default();
        let mut sample = Self { random, line_ends, statements, leaves, comments, paths, count: 0 };
        sample.section(&[]);
        sample
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.random.choice(choices).unwrap()
    }

    fn name(&mut self) -> String {
        self.count += 1;
        format!("{}{}", self.pick(&["k", "k", "key-", "é ", "a.b"]), self.count)
    }

    fn key(&mut self, parts: &[String]) -> String {
        let mut spell = |part: &String| match self.random.u8(..4) {
            0 => format!("'{part}'"),
            1 => format!("\"{part}\""),
            _ => Key::new(part).to_string(),
        };
        let spelt: Vec<String> = parts.iter().map(&mut spell).collect();
        spelt.join(self.pick(&[".", ".", " . "]))
    }

    /// Perhaps a comment, and then a line end.
    fn line_end(&mut self) -> String {
        let end = self.pick(self.line_ends);
        if self.random.bool() {
            return end.to_owned();
        }
        let comment =
            format!("# <{}> {}", self.comments.len(), self.pick(&["", "x = 1", "[é], \"", "# }  "]));
        self.comments.push(comment.clone());
        format!("{}{comment}{end}", self.pick(&["", " ", "\t"]))
    }

    fn scalar(&mut self) -> String {
        let plain = [
            "0x1F",
            "1_000",
            "+1e3",
            "true",
            "1979-05-27 07:32:00",
            "'${env:A} # no'",
            r#""\u00e9\t${file:~/k}""#,
        ];
        match self.random.u8(..6) {
            0 => format!("'''{}# text{}[x]'''", self.pick(self.line_ends), self.pick(self.line_ends)),
            _ => self.pick(&plain).to_owned(),
        }
    }

    /// `is_free` is false within an array, where a key has no path of its own.
    fn pair(&mut self, table: &[String], parts: &[String], is_free: bool) -> String {
        let path = [table, parts].concat();
        let key = self.key(parts) + self.pick(&[" = ", "=", "   =\t"]);
        if is_free {
            self.paths.extend((table.len()..path.len()).map(|last| path[..=last].to_vec()));
        }
        match self.random.u8(..if path.len() < 5 { 5 } else { 3 }) {
            3 => key + &self.container(['[', ']'], &path, false),
            4 => key + &self.container(['{', '}'], &path, is_free),
            _ => {
                let leaf = key + &self.scalar();
                self.leaves.push((path, leaf.clone()));
                leaf
            }
        }
    }

    fn container(&mut self, [open, close]: [char; 2], path: &[String], is_free: bool) -> String {
        let (mut text, is_tall, count) = (open.to_string(), self.random.bool(), self.random.usize(..4));
        let gap =
            |this: &mut Self| if is_tall { this.line_end() + "  " } else { this.pick(&["", " "]).into() };
        let group = self.name();
        for at in 0..count {
            text += &gap(self);
            text += &match (open, self.random.u8(..3)) {
                ('[', 0) => self.container(['{', '}'], path, false),
                ('[', _) => self.scalar(),
                (_, style) => {
                    let parts = [group.clone(), self.name()];
                    self.pair(path, &parts[usize::from(style != 0)..], is_free)
                }
            };
            if at + 1 < count || (is_tall && self.random.bool()) {
                text += &if self.random.u8(..8) == 0 { gap(self) + "," } else { ",".into() };
            }
        }
        format!("{text}{}{close}", gap(self))
    }

    fn statement(&mut self, path: Vec<String>, text: String) {
        let text = format!("{}{text}{}", self.pick(&["", "", "  "]), self.line_end());
        self.statements.push((Some(path), text));
        if self.random.u8(..3) == 0 {
            let between = self.line_end();
            self.statements.push((None, between));
        }
    }

    fn pairs(&mut self, table: &[String], is_free: bool) {
        // Dotted keys of two groups come in any order.
        let groups = [self.name(), self.name()];
        for _ in 0..self.random.u8(..5) {
            let parts: Vec<String> =
                groups.get(self.random.usize(..4)).cloned().into_iter().chain([self.name()]).collect();
            let pair = self.pair(table, &parts, is_free);
            self.statement([table, &parts].concat(), pair);
        }
    }

    fn section(&mut self, table: &[String]) {
        self.pairs(table, true);
        for _ in 0..self.random.usize(..4_usize.saturating_sub(table.len()).max(1)) {
            let mut path = table.to_vec();
            for _ in 0..self.random.u8(1..3) {
                path.push(self.name());
                self.paths.push(path.clone());
            }
            let (key, is_array) = (self.key(&path), self.random.u8(..5) == 0);
            for _ in 0..if is_array { 2 } else { 0 } {
                self.statement(path.clone(), format!("[[{key}]]"));
                self.pairs(&path, false);
            }
            if !is_array {
                self.statement(path.clone(), format!("[ {key}]"));
                self.section(&path);
            }
        }
    }

    /// A new value, which may share parts with the old one.
    fn value(&mut self, old: Option<&Value>) -> Value {
        let text = json!(self.pick(&["", "# no", "a\nb", "a\r\nb", "'\"\\", "${env:B}"]));
        match (self.random.u8(..8), old) {
            (0 | 1, _) => Value::Null,
            (2..6, Some(Value::Array(old))) => {
                let mut items: Vec<Value> = old.iter().filter(|_| self.random.bool()).cloned().collect();
                let item = if self.random.bool() { text } else { json!({"x": text, "y": {"z": 1}}) };
                items.insert(self.random.usize(..=items.len()), item);
                items.into()
            }
            (2..6, Some(Value::Object(old))) => {
                let mut table = old.clone();
                table.retain(|_, _| self.random.bool());
                table.insert(self.name(), text);
                table.into()
            }
            (2, _) => json!({"x": {"y z": [1, text]}}),
            (3, _) => json!([{"x": 1.5}, []]),
            (4, _) => json!({}),
            _ => text,
        }
    }
}

#[test]
fn in_random_commented_files_only_the_edited_key_differs() {
    for seed in 0..1500 {
        let mut sample = Sample::new(seed);
        let mark = sample.pick(&["", BOM]);
        if let Some((_, last)) = sample.statements.last_mut().filter(|_| seed % 3 == 0) {
            last.truncate(last.trim_end_matches(['\r', '\n']).len());
        }
        let text = sample.statements.iter().fold(mark.to_owned(), |text, (_, more)| text + more);
        let read = |text: &str| Node::parse("file", text).map(|node| node.to_json());
        let before = read(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        let mut path = sample.random.choice(&sample.paths).cloned().unwrap_or_default();
        if path.is_empty() || (at(&before, &path).is_some_and(Value::is_object) && sample.random.bool()) {
            (0..sample.random.u8(1..3)).for_each(|_| path.push(sample.name()));
        }
        let value = sample.value(at(&before, &path));
        let case = format!("seed {seed}: {path:?} = {value} in\n{text}");
        let new =
            edited("file", &text, &path, &value, true).unwrap_or_else(|error| panic!("{case}\n{error}"));
        let case = format!("{case}\ngave\n{new}");

        let after = read(&new).unwrap();
        assert_eq!(at(&after, &path), Some(&value).filter(|value| !value.is_null()), "{case}");
        assert_eq!(new.starts_with(BOM), !mark.is_empty(), "{case}");
        for comment in &sample.comments {
            assert_eq!(new.matches(comment).count(), 1, "{comment} in {case}");
        }
        let is_other = |other: &[String]| !other.starts_with(&path) && !path.starts_with(other);
        for (_, leaf) in sample.leaves.iter().filter(|(other, _)| is_other(other)) {
            assert!(new.contains(leaf), "{leaf} in {case}");
        }
        for other in sample.paths.iter().filter(|other| is_other(other)) {
            assert_eq!(at(&after, other), at(&before, other), "{other:?} in {case}");
        }
        // The other statements keep their bytes and their order. Only the file's last line may gain or lose its end.
        let mut rest = new.as_str();
        for (_, statement) in
            sample.statements.iter().filter(|(key, _)| key.as_ref().is_none_or(|key| is_other(key)))
        {
            let bare = statement.trim_end_matches(['\r', '\n']);
            if !bare.is_empty() {
                let last = || rest.strip_suffix(bare).map(|_| "");
                let found = rest.split_once(statement.as_str()).map(|(_, rest)| rest).or_else(last);
                rest = found.unwrap_or_else(|| panic!("{statement:?} in {case}"));
            }
        }
    }
}
