//! A command's arguments, split as git and the GNU tools do: options may come anywhere before `--`.

use dshd_shell::Word;

#[derive(Default)]
pub struct Arguments<'a> {
    /// Each without its dashes, with its value.
    options: Vec<(Name<'a>, Option<&'a str>)>,
    pub operands: Vec<&'a Word>,
    /// How many of the operands came before `--`, if there is one.
    pub dashes: Option<usize>,
}

#[derive(Clone, Copy)]
enum Name<'a> {
    Short(&'a str),
    Long(&'a str),
}

impl Name<'_> {
    /// A long option may be cut short.
    fn is_in(self, names: &str) -> bool {
        names.split(' ').any(|name| match self {
            Self::Short(letter) => name == letter,
            Self::Long(start) => name.len() > 1 && name.starts_with(start),
        })
    }
}

impl<'a> Arguments<'a> {
    /// `valued` names the options that take a value. Such a list is like `e exclude`.
    pub fn split(words: &'a [Word], valued: &str) -> Self {
        let (mut this, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let mut next = || words.next().map(|word| word.text.as_str());
            match word.text.strip_prefix('-').filter(|rest| !rest.is_empty() && this.dashes.is_none()) {
                None => this.operands.push(word),
                Some("-") => this.dashes = Some(this.operands.len()),
                Some(rest) if let Some(long) = rest.strip_prefix('-') => {
                    this.options.push(match long.split_once('=') {
                        Some((name, value)) => (Name::Long(name), Some(value)),
                        None => (Name::Long(long), Name::Long(long).is_in(valued).then(next).flatten()),
                    });
                }
                Some(letters) => {
                    for (at, letter) in letters.char_indices() {
                        let (name, rest) = letters[at..].split_at(letter.len_utf8());
                        if Name::Short(name).is_in(valued) {
                            this.options
                                .push((Name::Short(name), if rest.is_empty() { next() } else { Some(rest) }));
                            break;
                        }
                        this.options.push((Name::Short(name), None));
                    }
                }
            }
        }
        this
    }

    pub fn has(&self, names: &str) -> bool {
        self.count(names) > 0
    }

    pub fn count(&self, names: &str) -> usize {
        self.options.iter().filter(|(name, _)| name.is_in(names)).count()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| name.is_in(names)).filter_map(|(_, value)| *value)
    }

    /// As it is written.
    pub fn operand(&self, index: usize) -> Option<&'a str> {
        self.operands.get(index).map(|word| word.text.as_str())
    }

    /// The operands from an index on, without those that are known only when the command runs.
    pub fn known(&self, from: usize) -> Vec<String> {
        self.operands.iter().skip(from).filter(|word| word.is_known()).map(|word| word.text.clone()).collect()
    }
}
