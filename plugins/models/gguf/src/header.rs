//! Reads the start of a GGUF file.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

/// Bounds the work on a damaged file. A vocabulary, which may come before the window, takes some megabytes.
const HEADER_BYTES: u64 = 64 << 20;

const STRING: u64 = 8;
const ARRAY: u64 = 9;

/// The window that the model was trained for, if the file says. It fails if the file is not GGUF.
pub fn window(path: &Path) -> io::Result<Option<u64>> {
    read_window(&mut BufReader::new(File::open(path)?).take(HEADER_BYTES))
}

fn read_window(file: &mut impl Read) -> io::Result<Option<u64>> {
    if number(file, 4).ok() != Some(u32::from_le_bytes(*b"GGUF").into()) {
        return Err(io::Error::other("it is not a GGUF file"));
    }
    // The version and the number of tensors.
    skip(file, 12)?;
    for _ in 0..number(file, 8)? {
        let (length, mut key) = (number(file, 8)?, Vec::new());
        file.by_ref().take(length).read_to_end(&mut key)?;
        let kind = number(file, 4)?;
        // The key is `ARCHITECTURE.context_length`.
        if key.splitn(2, |byte| *byte == b'.').nth(1) == Some(&b"context_length"[..]) {
            return Ok(Some(number(file, width(kind)?)?).filter(|window| *window > 0));
        }
        let (kind, count) = if kind == ARRAY { (number(file, 4)?, number(file, 8)?) } else { (kind, 1) };
        if kind == STRING {
            (0..count).try_for_each(|_| number(file, 8).and_then(|length| skip(file, length)))?;
        } else {
            skip(file, count.saturating_mul(width(kind)? as u64))?;
        }
    }
    Ok(None)
}

fn width(kind: u64) -> io::Result<usize> {
    match kind {
        0 | 1 | 7 => Ok(1),
        2 | 3 => Ok(2),
        4..=6 => Ok(4),
        10..=12 => Ok(8),
        _ => Err(io::Error::other("its GGUF header has a value of an unknown type")),
    }
}

fn number(file: &mut impl Read, width: usize) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes[..width])?;
    Ok(u64::from_le_bytes(bytes))
}

fn skip(file: &mut impl Read, bytes: u64) -> io::Result<()> {
    io::copy(&mut file.by_ref().take(bytes), &mut io::sink()).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_found_behind_other_values_and_a_cut_header_is_an_error() {
        let text = |text: &str| [&(text.len() as u64).to_le_bytes()[..], text.as_bytes()].concat();
        let (small, large) = (|n: u32| n.to_le_bytes().to_vec(), |n: u64| n.to_le_bytes().to_vec());
        let file = [
            [b"GGUF".to_vec(), small(3), large(0), large(3)].concat(),
            [text("general.tags"), small(9), small(8), large(2), text("a"), text("bc")].concat(),
            [text("made.rope.context_length"), small(4), small(7)].concat(),
            [text("made.context_length"), small(4), small(9000)].concat(),
        ]
        .concat();
        assert_eq!(read_window(&mut &file[..]).unwrap(), Some(9000));
        assert!((0..file.len()).all(|end| read_window(&mut &file[..end]).is_err()));
    }
}
