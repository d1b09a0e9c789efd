//! Replacing known secrets with their placeholders, in a text or in a stream.

use std::borrow::Cow;

use super::{Secret, replace};

/// A shorter value would be found inside ordinary words.
const SHORTEST: usize = 6;

/// Longest first, so that a secret which contains another is replaced whole.
#[derive(Clone, Default)]
pub struct Mask(Vec<Secret>);

impl Mask {
    /// Of a value with several lines, each line may be printed alone.
    pub fn add(&mut self, secret: &Secret) {
        let lines = secret.value.split(|byte| *byte == b'\n').flat_map(split_escaped);
        for value in [&secret.value[..]].into_iter().chain(lines.map(<[u8]>::trim_ascii)) {
            let is_frame = value.starts_with(b"-----") && value.len() < secret.value.len();
            if value.len() >= SHORTEST && !is_frame && self.0.iter().all(|known| known.value != value) {
                let at = self.0.partition_point(|known| known.value.len() > value.len());
                // Two values with one placeholder would be mixed up when a file is written back.
                let numbered = (2..).map(|number| format!("{}__v{number}", secret.placeholder));
                let mut names = [secret.placeholder.clone()].into_iter().chain(numbered);
                let placeholder = names
                    .find(|name| self.0.iter().all(|known| known.placeholder != *name))
                    .unwrap_or_default();
                self.0.insert(at, Secret { name: secret.name.clone(), value: value.to_vec(), placeholder });
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With stars in the place of placeholders, for a protocol whose messages state their length.
    pub fn keeping_length(mut self) -> Self {
        self.0.iter_mut().for_each(|secret| secret.placeholder = "*".repeat(secret.value.len()));
        self
    }

    pub fn apply<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let apply = |text: Cow<'a, [u8]>, secret: &Secret| {
            replace(&text, &secret.value, secret.placeholder.as_bytes(), |_| true).map_or(text, Cow::Owned)
        };
        self.0.iter().fold(Cow::Borrowed(text), apply)
    }

    /// Puts back the values that `old` has, where `new` has their placeholders.
    pub fn restore(&self, old: &[u8], new: &[u8]) -> Vec<u8> {
        let held = self.0.iter().filter(|secret| super::contains(old, &secret.value));
        held.fold(new.to_vec(), |text, secret| secret.put_into(&text).unwrap_or(text))
    }

    /// Masks the next chunk of a stream. An end that may be the start of a secret stays in `held`.
    pub fn push<'a>(&self, held: &mut Vec<u8>, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_empty() {
            return Cow::Borrowed(chunk);
        }
        held.extend_from_slice(chunk);
        let longest = self.0[0].value.len();
        let mut cut = (held.len().saturating_sub(longest)..held.len())
            .find(|at| {
                self.0.iter().any(|secret| {
                    secret.value.len() > held.len() - at && secret.value.starts_with(&held[*at..])
                })
            })
            .unwrap_or(held.len());
        // The end of a whole secret may look like the start of another.
        let spans = |at: &usize, cut: usize| {
            self.0
                .iter()
                .any(|secret| at + secret.value.len() > cut && held[*at..].starts_with(&secret.value))
        };
        if let Some(start) = (cut.saturating_sub(longest)..cut).find(|at| spans(at, cut)) {
            cut = start;
        }
        let ready: Vec<u8> = held.drain(..cut).collect();
        Cow::Owned(self.apply(&ready).into_owned())
    }
}

/// dotenv reads `\n` in a quoted value as the end of a line.
fn split_escaped(line: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(line, br"\n").chain([line.len()]);
    ends.map(|end| &line[std::mem::replace(&mut start, end + 2)..end]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_one_name_come_back_to_their_own_places() {
        let mut mask = Mask::default();
        ["for-tests", "for-production", "first-line\nsecond-line"]
            .iter()
            .for_each(|value| mask.add(&Secret::new("KEY", value.as_bytes())));
        let text = b"for-production for-tests\n  first-line\n  second-line";
        assert_eq!(mask.restore(text, &mask.apply(text)), text);
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_cut() {
        let mut mask = Mask::default();
        for (name, value) in
            [("A", "sesame-s"), ("B", "sesame-street"), ("PEM", "-----BEGIN\\nabcdefgh\\n-----END")]
        {
            mask.add(&Secret::new(name, value.as_bytes()));
        }
        let text = b"a sesame-s, sesame-street, sesam\n-----BEGIN\nabcdefgh\nsesame-s";
        let expected = "a dshd-placeholder-A, dshd-placeholder-B, sesam\n-----BEGIN\ndshd-placeholder-PEM__v2\ndshd-placeholder-A";
        for size in 1..=text.len() {
            let (mut held, mut masked) = (Vec::new(), Vec::new());
            text.chunks(size).for_each(|chunk| masked.extend_from_slice(&mask.push(&mut held, chunk)));
            masked.extend_from_slice(&mask.apply(&held));
            assert_eq!(String::from_utf8(masked).unwrap(), expected, "in chunks of {size}");
        }
    }
}
