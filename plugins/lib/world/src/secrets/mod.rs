//! Files such as `.env`, as the model and its commands get them: with a placeholder for each secret value.

mod find;
mod looks;
mod mask;

use std::{
    collections::HashMap,
    fs,
    io::{self, ErrorKind},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

pub use mask::Mask;
use memchr::memmem;

use crate::{git, rules::TEMPLATES, sys::read_real};

/// How each placeholder starts. It needs no quotes in a shell or a URL.
pub const PLACEHOLDER: &str = "dshd-placeholder-";

/// A larger file is not one of settings, and is hidden whole.
const MAX_BYTES: u64 = 1 << 20;

/// By path and session.
type Loaded = HashMap<(PathBuf, PathBuf), Arc<SecretFile>>;

/// Asking git what it tracks would cost more than a command.
static LOADED: LazyLock<Mutex<Loaded>> = LazyLock::new(Mutex::default);
const MAX_LOADED: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    name: String,
    value: Vec<u8>,
    placeholder: String,
}

impl Secret {
    pub fn new(name: &str, value: &[u8]) -> Self {
        let name: String =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(64).collect();
        Self { placeholder: format!("{PLACEHOLDER}{name}"), name, value: value.to_vec() }
    }

    /// The password of a URL, or else the whole value.
    pub fn in_variable(name: &str, value: &str) -> Vec<Self> {
        let parts = values(format!("URL={value}").as_bytes());
        let parts = if parts.is_empty() || !value.contains("://") { vec![value.into()] } else { parts };
        parts.iter().map(|part| Self::new(name, part)).collect()
    }

    /// The text with the value in the place of the placeholder, if it has that.
    fn put_into(&self, text: &[u8]) -> Option<Vec<u8>> {
        let ends_name =
            |next: Option<&u8>| next.is_none_or(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
        replace(text, self.placeholder.as_bytes(), &self.value, ends_name)
    }
}

/// The values that the model wrote itself. They are no secret from it, and a commit must get them as they are.
/// Each is an empty file, named by its hash, so that `fs` and `subprocess` share them.
pub struct Known(pub PathBuf);

impl Known {
    /// Notes the values in `text` that `is_written` accepts. If that fails, they only get placeholders.
    pub fn add(&self, text: &[u8], is_written: impl Fn(&[u8]) -> bool) {
        for (_, range) in places(text).into_iter().filter(|(_, range)| is_written(&text[range.clone()])) {
            _ = fs::create_dir_all(&self.0).and_then(|()| fs::write(self.mark(&text[range]), ""));
        }
    }

    pub fn has(&self, value: &[u8]) -> bool {
        self.mark(value).exists()
    }

    fn mark(&self, value: &[u8]) -> PathBuf {
        self.0.join(&blake3::hash(value).to_hex()[..24])
    }
}

#[derive(Debug, PartialEq)]
pub struct SecretFile {
    pub real: Vec<u8>,
    /// With placeholders.
    pub shown: Vec<u8>,
    pub secrets: Vec<Secret>,
}

impl SecretFile {
    /// It fails with `InvalidData` for a file in which secrets cannot be found, such as one in UTF-16.
    pub fn load(path: &Path, known: &Known) -> io::Result<Arc<Self>> {
        let real = Self::read(path)?;
        let key = (path.to_owned(), known.0.clone());
        let loaded = || LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = loaded().get(&key).filter(|file| file.real == real) {
            return Ok(file.clone());
        }
        // What git or a template has, the model can read there.
        let public = std::cell::LazyCell::new(|| {
            let templates =
                TEMPLATES.map(|ending| read_real(&path.with_file_name(format!(".env{ending}")), MAX_BYTES));
            let texts = templates.into_iter().flatten().chain([git::committed(path, MAX_BYTES)]);
            texts.flat_map(|text| values(&text)).collect::<Vec<_>>()
        });
        let is_secret = |value: &[u8]| !known.has(value) && !public.iter().any(|other| other == value);
        let file = Arc::new(Self::new(real, is_secret));
        let mut loaded = loaded();
        if loaded.len() >= MAX_LOADED {
            loaded.clear();
        }
        loaded.insert(key, file.clone());
        Ok(file)
    }

    pub fn read(path: &Path) -> io::Result<Vec<u8>> {
        let unfit = |why| {
            io::Error::new(
                ErrorKind::InvalidData,
                format!("it is hidden, since it may hold secrets and {why}"),
            )
        };
        match read_real(path, MAX_BYTES) {
            Ok(text) if text.contains(&0) => Err(unfit("is binary or in UTF-16. Save it as UTF-8")),
            Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(unfit("is over 1 MiB")),
            outcome => outcome,
        }
    }

    pub fn new(real: Vec<u8>, is_secret: impl Fn(&[u8]) -> bool) -> Self {
        let (mut secrets, mut shown, mut passed) = (Vec::<Secret>::new(), Vec::new(), 0);
        let mut uses: HashMap<String, usize> = HashMap::new();
        for (name, range) in places(&real).into_iter().filter(|(_, range)| is_secret(&real[range.clone()])) {
            let mut secret = Secret::new(&name, &real[range.clone()]);
            let count = uses.entry(secret.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                secret.placeholder += &format!("__{count}");
            }
            shown.extend([&real[passed..range.start], secret.placeholder.as_bytes()].concat());
            passed = range.end;
            secrets.push(secret);
        }
        shown.extend(&real[passed..]);
        Self { real, shown, secrets }
    }

    /// The logins in a repository's config: in the URL of a remote, or in a header that CI has put there.
    pub fn credentials(config: Vec<u8>) -> Vec<Secret> {
        let has_login =
            |line: &&[u8]| (contains(line, b"://") && line.contains(&b'@')) || contains(line, b"extraheader");
        let lines: Vec<&[u8]> = config.split(|byte| *byte == b'\n').filter(has_login).collect();
        Self::new(lines.join(&b'\n'), |_| true).secrets
    }

    /// The text with real values in the place of this file's placeholders.
    pub fn fill(&self, text: &[u8]) -> Vec<u8> {
        self.secrets.iter().fold(text.to_vec(), |text, secret| secret.put_into(&text).unwrap_or(text))
    }

    /// The name of a secret whose value the text lacks.
    pub fn lost_in(&self, text: &[u8]) -> Option<&str> {
        self.secrets.iter().find(|secret| !contains(text, &secret.value)).map(|secret| secret.name.as_str())
    }

    /// What to store for a new version of `shown`. The error says why it cannot be stored.
    pub fn restore(&self, edited: &[u8]) -> Result<Vec<u8>, String> {
        if let Some(lost) = self.secrets.iter().find(|secret| secret.put_into(edited).is_none()) {
            return Err(format!(
                "it would lose the real value of {}. Keep {} in its place",
                lost.name, lost.placeholder
            ));
        }
        self.fill_in_place(edited)
    }

    /// As [`Self::fill`], if each real value is still a secret where it lands.
    pub fn fill_in_place(&self, edited: &[u8]) -> Result<Vec<u8>, String> {
        let restored = self.fill(edited);
        // A placeholder under a name that is no secret's would be a way to read the value.
        let is_ours = |value: &[u8]| self.secrets.iter().any(|secret| secret.value == value);
        let count = |text: &[u8]| memmem::find_iter(text, PLACEHOLDER).count();
        if count(&Self::new(restored.clone(), is_ours).shown) < count(edited) {
            return Err("a placeholder has moved to where its real value would not count as a secret".into());
        }
        Ok(restored)
    }
}

/// Bytes that are not UTF-8 are searched as letters, so the ranges hold for the bytes.
fn places(bytes: &[u8]) -> Vec<(String, Range<usize>)> {
    let chunks = bytes.utf8_chunks();
    let text: String =
        chunks.map(|chunk| chunk.valid().to_owned() + &"x".repeat(chunk.invalid().len())).collect();
    find::places(&text).into_iter().map(|(name, range)| (name.to_owned(), range)).collect()
}

fn values(text: &[u8]) -> Vec<Vec<u8>> {
    places(text).into_iter().map(|(_, range)| text[range].to_vec()).collect()
}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    memmem::find(text, part).is_some()
}

/// `None` if there is nothing to replace. `may_follow` is asked about the byte after each match.
pub fn replace(
    text: &[u8],
    from: &[u8],
    to: &[u8],
    may_follow: impl Fn(Option<&u8>) -> bool,
) -> Option<Vec<u8>> {
    let (mut replaced, mut passed) = (Vec::new(), 0);
    for at in memmem::find_iter(text, from).filter(|at| may_follow(text.get(at + from.len()))) {
        replaced.extend([&text[passed..at], to].concat());
        passed = at + from.len();
    }
    (passed > 0).then(|| [&replaced, &text[passed..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_every_real_value_or_is_refused() {
        let real = b"A_KEY=one\xe9\n#A_KEY=two\nA_KEY_2=three\nURL=db://me:four@host\nPORT=1\n";
        let file = SecretFile::new(real.to_vec(), |_| true);
        let shown = String::from_utf8(file.shown.clone()).unwrap();
        assert_eq!(
            shown.replace(PLACEHOLDER, "@"),
            "A_KEY=@A_KEY\n#A_KEY=@A_KEY__2\nA_KEY_2=@A_KEY_2\nURL=db://me:@URL@host\nPORT=1\n"
        );
        assert_eq!(file.restore(format!("{shown}B=2").as_bytes()).unwrap(), [&real[..], b"B=2"].concat());
        for (from, to, why) in [
            ("dshd-placeholder-URL", "other", "real value of URL"),
            ("PORT=1", "PORT=dshd-placeholder-A_KEY", "has moved"),
            ("db://me:", "", "has moved"),
        ] {
            assert!(file.restore(shown.replace(from, to).as_bytes()).unwrap_err().contains(why), "{to}");
        }
    }
}
