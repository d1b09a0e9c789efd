use std::{fs, path::PathBuf};

use dshd_sdk::{
    Json, Result,
    api::{log::Event, sessions::DAMAGED},
};
use tempfile::TempDir;

use crate::file::LogFile;

/// A log of five writes, as its bytes and as (events, bytes) after each write.
struct Sample {
    path: PathBuf,
    bytes: Vec<u8>,
    writes: Vec<(u64, usize)>,
    _dir: TempDir,
}

fn sample() -> Sample {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.jsonl");
    let mut log = LogFile::open(&path, true).unwrap().unwrap();
    let writes = [1, 2, 1, 3, 1].map(|count| {
        log.append(&events(log.len()..log.len() + count)).unwrap();
        (log.len(), path.metadata().unwrap().len() as usize)
    });
    Sample { bytes: fs::read(&path).unwrap(), path, writes: writes.into(), _dir: dir }
}

fn events(positions: std::ops::Range<u64>) -> Vec<Event> {
    let data = Json::of(&["你好\n😀", "}"]);
    let event =
        |seq| Event { seq, kind: "x/y".into(), time: 7, data: data.clone(), key: Some(format!("k{seq}")) };
    positions.map(event).collect()
}

fn all(log: &LogFile) -> Result<Vec<Event>> {
    let (mut events, mut next) = (Vec::new(), Some(0));
    while let Some(from) = next {
        let page = log.page(from, 100)?;
        events.extend(page.events);
        next = page.next;
    }
    Ok(events)
}

/// Opens these bytes, appends an event, and gives what a fresh reader then sees.
fn carry_on(sample: &Sample, bytes: &[u8]) -> Result<Vec<Event>> {
    fs::write(&sample.path, bytes).unwrap();
    let mut log = LogFile::open(&sample.path, false)?.unwrap();
    log.append(&events(log.len()..log.len() + 1))?;
    let fresh = all(&LogFile::read(&sample.path)?.unwrap())?;
    assert_eq!(all(&log)?, fresh);
    Ok(fresh)
}

#[test]
fn a_log_cut_at_any_byte_opens_with_its_whole_writes() {
    let sample = sample();
    for cut in sample.writes[0].1..=sample.bytes.len() {
        let (whole, _) = sample.writes.iter().rfind(|(_, end)| end - 1 <= cut).unwrap();
        assert_eq!(carry_on(&sample, &sample.bytes[..cut]).unwrap(), events(0..whole + 1), "cut at {cut}");
    }
}

#[test]
fn a_torn_or_zeroed_end_is_kept_beside_the_log() {
    let sample = sample();
    let tail = b"{\"seq\":8,\"ty\0\0\0\0";
    assert_eq!(carry_on(&sample, &[&sample.bytes[..], tail].concat()).unwrap(), events(0..9));
    assert_eq!(fs::read(sample.path.with_extension("torn")).unwrap(), [&tail[..], b"\n"].concat());
}

#[test]
fn a_log_that_an_editor_saved_reads_as_a_clean_one() {
    let sample = sample();
    let text = String::from_utf8(sample.bytes.clone()).unwrap();
    let crlf = text.replace('\n', "\r\n");
    let saved = [format!("\u{feff}{crlf}"), crlf.trim_end().into(), text.replace('\n', " \n\n"), crlf];
    for text in saved {
        assert_eq!(carry_on(&sample, text.as_bytes()).unwrap(), events(0..9), "{text:?}");
    }
}

#[test]
fn damage_is_named_by_line_and_what_precedes_it_can_be_read() {
    let mut sample = sample();
    sample.bytes[sample.writes[1].1] = b'#';
    let error = carry_on(&sample, &sample.bytes).unwrap_err();
    assert!(error.message.contains("a.jsonl, line 4") && error.message.ends_with("--position 2`"), "{error}");
    assert_eq!(LogFile::read(&sample.path).unwrap().unwrap().page(0, 1 << 20).unwrap().events, events(0..3));
}

#[test]
fn a_mangled_log_either_goes_on_or_is_refused_untouched() {
    let sample = sample();
    let mut refused = 0;
    for seed in 0..2000 {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sample.bytes.clone());
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..bytes.len());
            let range = start..bytes.len().min(start + random.usize(1..120));
            match random.u8(..5) {
                0 => bytes[start] = random.u8(..),
                1 => bytes[range].fill(0),
                2 => drop(bytes.drain(range)),
                3 => bytes.extend_from_within(range),
                _ => bytes.insert(start, random.choice(*b"\n\r\"{}\\9").unwrap()),
            }
        }
        match carry_on(&sample, &bytes) {
            Ok(read) => assert!(read.iter().map(|event| event.seq).eq(0..read.len() as u64), "seed {seed}"),
            Err(error) => {
                refused += 1;
                assert_eq!(error.code, DAMAGED, "seed {seed}: {error}");
                assert_eq!(fs::read(&sample.path).unwrap(), bytes, "seed {seed}");
            }
        }
    }
    assert!((1..2000).contains(&refused));
}
