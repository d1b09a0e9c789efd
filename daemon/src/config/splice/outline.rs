//! Where each table, key, value and comment is in a TOML text.

use std::{iter::Peekable, ops::Range, vec};

use toml_edit::Key;
use toml_parser::{
    Source,
    parser::{Event, EventKind, parse_document},
};

pub struct Outline {
    /// The first holds the keys above all headers.
    pub sections: Vec<Section>,
    pub comments: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Section {
    pub path: Vec<String>,
    pub header: Range<usize>,
    pub pairs: Vec<Item>,
}

/// A key with its value, or an element of an array.
pub struct Item {
    /// From the top of the file. An element has its array's.
    pub path: Vec<String>,
    pub span: Range<usize>,
    pub value: Range<usize>,
    pub shape: Shape,
    pub items: Vec<Item>,
    /// The comma that follows it.
    pub comma: Option<usize>,
}

#[derive(PartialEq)]
pub enum Shape {
    Scalar,
    Array,
    InlineTable,
}

struct Reader<'a> {
    text: &'a str,
    events: Peekable<vec::IntoIter<Event>>,
}

impl Outline {
    /// The text must be valid.
    pub fn of(text: &str) -> Self {
        let mut events: Vec<Event> = Vec::new();
        parse_document(&Source::new(text).lex().into_vec(), &mut events, &mut ());
        let comments = events.iter().filter(|event| event.kind() == EventKind::Comment).map(range).collect();
        events.retain(|event| {
            !matches!(
                event.kind(),
                EventKind::Comment | EventKind::Whitespace | EventKind::Newline | EventKind::KeySep
            )
        });
        let mut reader = Reader { text, events: events.into_iter().peekable() };
        let mut sections = vec![Section { pairs: reader.pairs(&[]), ..Section::default() }];
        while let Some(open) = reader.events.next() {
            let path = reader.key(&[]);
            let header = open.span().start()..reader.events.next().unwrap_or(open).span().end();
            sections.push(Section { pairs: reader.pairs(&path), path, header });
        }
        Self { sections, comments }
    }

    /// Every key with its value, outer ones first, each with the items that it is one of.
    pub fn pairs(&self) -> Vec<(&Item, &[Item])> {
        fn each(items: &[Item]) -> impl Iterator<Item = (&Item, &[Item])> {
            items.iter().map(move |item| (item, items))
        }
        let mut pairs: Vec<_> = self.sections.iter().flat_map(|section| each(&section.pairs)).collect();
        let mut visited = 0;
        while let Some(&(item, _)) = pairs.get(visited) {
            visited += 1;
            if item.shape == Shape::InlineTable {
                pairs.extend(each(&item.items));
            }
        }
        pairs
    }

    pub fn pair(&self, path: &[String]) -> Option<&Item> {
        self.pairs().into_iter().map(|(item, _)| item).find(|item| item.path == path)
    }
}

impl Reader<'_> {
    fn take(&mut self, kind: EventKind) -> Option<Range<usize>> {
        self.events.next_if(|event| event.kind() == kind).as_ref().map(range)
    }

    fn key(&mut self, table: &[String]) -> Vec<String> {
        let mut path = table.to_vec();
        while let Some(part) = self.take(EventKind::SimpleKey) {
            path.extend(Key::parse(&self.text[part]).into_iter().flatten().map(|key| key.get().to_owned()));
        }
        path
    }

    fn pairs(&mut self, table: &[String]) -> Vec<Item> {
        let mut pairs = Vec::new();
        while let Some(first) =
            self.events.peek().filter(|event| event.kind() == EventKind::SimpleKey).map(range)
        {
            let path = self.key(table);
            self.take(EventKind::KeyValSep);
            pairs.extend(self.value(&path).map(|item| Item { span: first.start..item.span.end, ..item }));
        }
        pairs
    }

    fn value(&mut self, path: &[String]) -> Option<Item> {
        let (value, shape, items) = if let Some(open) = self.take(EventKind::ArrayOpen) {
            let items = std::iter::from_fn(|| self.value(path)).collect();
            (open.start..self.take(EventKind::ArrayClose)?.end, Shape::Array, items)
        } else if let Some(open) = self.take(EventKind::InlineTableOpen) {
            let items = self.pairs(path);
            (open.start..self.take(EventKind::InlineTableClose)?.end, Shape::InlineTable, items)
        } else {
            (self.take(EventKind::Scalar)?, Shape::Scalar, Vec::new())
        };
        let comma = self.take(EventKind::ValueSep).map(|comma| comma.start);
        Some(Item { path: path.to_vec(), span: value.clone(), value, shape, items, comma })
    }
}

fn range(event: &Event) -> Range<usize> {
    event.span().start()..event.span().end()
}
