//! The values of flags: numbers, durations and files. A wrong one is refused with the nearest right one.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use clap::builder::{PathBufValueParser, TypedValueParser};
use dshd_sdk::{Code, Error, Result, did_you_mean, home::expand_tilde};
use jiff::SignedDuration;

/// For a flag that only the daemon can find wrong. `run` exits with 2. It never crosses the wire.
pub const WRONG_FLAG: Code = Code(2);

const FILE_BYTES: u64 = 1 << 20;
const LONGEST: Duration = Duration::from_hours(24 * 365);

const STDIN: [&str; 4] = ["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];

/// A parser for clap.
pub fn path<T: Clone + Send + Sync + 'static>(
    read: fn(PathBuf) -> Result<T>,
) -> impl TypedValueParser<Value = T> {
    PathBufValueParser::new().try_map(move |path| read(path).map_err(|error| error.message))
}

pub fn count(text: &str) -> Result<u32, String> {
    let read = |text: &str| text.parse().ok().filter(|count: &u32| *count > 0);
    read(text).ok_or_else(|| {
        let (number, unit) = number_and_unit(text);
        let near = match number.split_once([',', '.']) {
            Some((_, decimals)) if decimals.len() == 3 => number.replace([',', '.'], ""),
            Some((whole, _)) => whole.to_owned(),
            None if unit == "k" => format!("{number}000"),
            None => number,
        };
        wrong("a whole number above 0", read(&near).map(|_| near), "20")
    })
}

pub fn amount(text: &str) -> Result<f64, String> {
    let read = |text: &str| text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    read(text).ok_or_else(|| {
        let (number, unit) = number_and_unit(text);
        let is_grouped =
            number.contains('.') || number.rsplit(',').next().is_some_and(|last| last.len() == 3);
        let near = number.replace(',', if is_grouped && !number.starts_with("0,") { "" } else { "." });
        let near =
            read(&near).map(|amount| if unit.starts_with(['c', '¢']) { amount / 100.0 } else { amount });
        wrong("US dollars as a plain number above 0", near.map(|near| near.to_string()), "1.5")
    })
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let read = |text: &str| {
        // In `1,500s` the comma could mean either.
        let parsed = text.parse::<SignedDuration>().ok().filter(|_| !text.contains([',', ':']));
        Duration::try_from(parsed?).ok().filter(|it| (Duration::from_millis(1)..=LONGEST).contains(it))
    };
    read(text).ok_or_else(|| {
        let (number, unit) = number_and_unit(text);
        let number = number.replace(',', ".");
        let near = match unit.chars().next() {
            None => format!("{number}s"),
            Some('d') => format!("{}h", number.parse().unwrap_or(0.0_f64) * 24.0),
            Some(_) if unit.starts_with("ms") || unit.starts_with("mil") => format!("{number}ms"),
            Some(first) => format!("{number}{first}"),
        };
        wrong("a time above 0 with its unit", read(&near).map(|_| near), "90s, 10m or 1h30m")
    })
}

/// The first number in a text, and what follows it in lower case.
fn number_and_unit(text: &str) -> (String, String) {
    let is_part = |c: char| c.is_ascii_digit() || ".,_".contains(c);
    let rest = text.trim_start_matches(|c| !is_part(c));
    let (number, unit) = rest.split_at(rest.find(|c| !is_part(c)).unwrap_or(rest.len()));
    (number.replace('_', ""), unit.trim().to_lowercase())
}

fn wrong(expected: &str, near: Option<String>, example: &str) -> String {
    match near {
        Some(near) => format!("expected {expected}; did you mean `{near}`?"),
        None => format!("expected {expected}, such as {example}"),
    }
}

/// A file, a pipe or standard input, in UTF-8 or with a BOM.
pub fn text_of_file(path: PathBuf) -> Result<String> {
    // A pipe gives its text only once, and a command line may be parsed twice.
    static READ: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());
    let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(text) = read.get(&path) {
        return Ok(text.clone());
    }
    // Opened by its name, a redirected file would be read again as the task.
    let source: Box<dyn Read> = match is_stdin(&path) {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(expand_tilde(&path)).map_err(|error| not_opened(&path, &error))?),
    };
    let mut bytes = Vec::new();
    source.take(FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_BYTES {
        return Err(Error::invalid(format!("it is larger than {} MiB", FILE_BYTES >> 20)));
    }
    let text = match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => text.replace("\r\n", "\n"),
        _ => return Err(Error::invalid("it is not UTF-8 text; convert it with iconv")),
    };
    if text.trim().is_empty() {
        return Err(Error::invalid("it is empty"));
    }
    Ok(read.entry(path).or_insert(text).clone())
}

/// One from a pipe is read at once, so that a fault in it is that of a flag.
pub fn patch(path: PathBuf) -> Result<PathBuf> {
    if is_piped(&path) {
        text_of_file(path.clone())?;
    }
    Ok(path)
}

/// No other process can read it by this name.
pub fn is_piped(path: &Path) -> bool {
    let is_pipe = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    path != Path::new("/dev/null") && (is_pipe || is_descriptor(path) || is_stdin(path))
}

fn is_stdin(path: &Path) -> bool {
    STDIN.iter().any(|name| path == Path::new(name))
}

/// It names something that this process has open.
pub fn is_descriptor(path: &Path) -> bool {
    ["/dev/fd", "/proc/self/fd", "/dev/stdout", "/dev/stderr"].iter().any(|start| path.starts_with(start))
}

/// With the nearest name in the same directory.
pub fn not_opened(path: &Path, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::invalid(format!("{}: {error}", path.display()));
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let names = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().into_string().ok());
    let near = did_you_mean(&path.file_name().unwrap_or_default().to_string_lossy(), names);
    Error::invalid(format!("{} does not exist{near}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A case is a text, and then its value, `?` and the suggestion, or `!` if there is none.
    fn check<T: std::fmt::Debug>(read: fn(&str) -> Result<T, String>, cases: &[(&str, &str)]) {
        for (text, expected) in cases {
            let found = match read(text) {
                Ok(value) => format!("{value:?}"),
                Err(why) => why.split('`').nth(1).map_or("!".to_owned(), |near| format!("?{near}")),
            };
            assert_eq!(found, *expected, "{text}");
        }
    }

    #[test]
    fn a_wrong_number_or_duration_is_refused_with_the_nearest_right_one() {
        check(
            count,
            &[("20", "20"), ("1,000", "?1000"), ("2.5", "?2"), ("5k", "?5000"), ("-3", "?3"), ("0", "!")],
        );
        check(amount, &[("0.5", "0.5"), ("1,5", "?1.5"), ("$2", "?2"), ("2 USD", "?2"), ("1,000", "?1000")]);
        check(
            amount,
            &[("0,125", "?0.125"), ("50c", "?0.5"), ("0", "!"), ("nan", "!"), ("inf", "!"), ("", "!")],
        );
        check(duration, &[("90s", "90s"), ("1h30m", "5400s"), ("1.5m", "90s"), ("2 minutes", "120s")]);
        check(
            duration,
            &[("90", "?90s"), ("1,5h", "?1.5h"), ("10mn", "?10m"), ("2d", "?48h"), ("5S", "?5s")],
        );
        check(duration, &[("0s", "!"), ("1:30", "!"), ("soon", "!"), ("99999999999h", "!")]);
    }
}
