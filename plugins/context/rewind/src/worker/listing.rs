//! The files that a turn or a session changed, with no text, and their content in the snapshots.

use std::{collections::BTreeSet, path::Path, time::Instant};

use dshd_sdk::{
    Result,
    api::{
        changes::{ReviewFile, ReviewList, ReviewSide, SideContent, SidePlace},
        rewind::{DiffPart, WantedSide, Withheld},
    },
};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{
    Worker,
    diff::{COMPARED_LIMITS, DIFF_TIMEOUT, Found, Side, find, is_binary, is_hidden, pairs, part_of},
    folder::Folder,
    scan::Scanner,
    store::Store,
    tree::{Hash, Kind, hash},
};
use crate::{diffs::listing::BATCH_BYTES, job::DiffRequest, workspace::short_hash};

const NAMED_UNSAVED: usize = 20;

pub fn list(worker: &Worker, request: &DiffRequest) -> Result<ReviewList> {
    let store = worker.store()?;
    let mut scanner = Scanner::new(worker, &store)?;
    let Found { changes, unsaved, end, now } = find(worker, &store, &mut scanner, request)?;

    // Two snapshots do not differ in an ignored file that both have. Only its time tells of a change.
    let now = if now.is_empty() { scanner.scan().unwrap_or_default() } else { now };
    let ended = store.time_ms(end)? - worker.skew_ms;
    let is_agents = |time: i64| time <= ended && request.calls.made(time, false);
    let touched = now.iter().filter(|(path, node)| {
        node.entry.kind == Kind::LeftOut
            && node.changed_ms.is_some_and(is_agents)
            && !is_hidden(&scanner, path)
    });
    let unsaved = unsaved.into_iter().chain(touched.map(|(path, _)| scanner.folder.shown(path)));
    let unsaved = BTreeSet::from_iter(unsaved.filter(|path| !path.ends_with(".git")));

    let (limit, mut compared, mut files) = (worker.job.config.max_diff_bytes, 0, Vec::new());
    for (old, new) in pairs(&changes, false) {
        worker.check_time()?;
        let Some(DiffPart { path, old_path, change, .. }) = part_of(old, new) else { continue };
        let is_secret = old.into_iter().chain(new).any(|(path, _)| scanner.secret_names.covers(path));
        let stamp = short_hash(&format!("{old:?} {new:?}"));
        let [old_side, new_side] = [old, new].map(|side| side_of(side, is_secret));
        let mut file = ReviewFile {
            path,
            old_path,
            change,
            old: old_side,
            new: new_side,
            stamp,
            ..ReviewFile::default()
        };
        if is_secret {
            file.withheld = Some(Withheld::Secret);
        } else if compared <= limit * COMPARED_LIMITS {
            let content = |side: Side| side.map_or(Ok(Vec::new()), |(_, entry)| store.get(entry.content));
            let (before, after) = (content(old)?, content(new)?);
            compared += before.len() + after.len();
            count(&mut file, &before, &after, limit);
        }
        files.push(file);
    }
    let named = unsaved.iter().take(NAMED_UNSAVED).map(|path| path.to_string_lossy().into_owned());
    Ok(ReviewList { files, unsaved: named.collect(), unsaved_count: unsaved.len(), ..ReviewList::default() })
}

fn side_of(side: Side, is_secret: bool) -> Option<ReviewSide> {
    let (_, entry) = side?;
    let id = if is_secret { String::new() } else { blake3::Hash::from(entry.content).to_string() };
    let mode = if entry.kind == Kind::Link { ReviewSide::LINK } else { ReviewSide::FILE | entry.mode };
    Some(ReviewSide { place: SidePlace::Snapshot, id, mode })
}

fn count(file: &mut ReviewFile, before: &[u8], after: &[u8], limit: usize) {
    if before.len().max(after.len()) > limit {
        file.withheld = Some(Withheld::TooLarge);
    } else if is_binary(before) || is_binary(after) {
        file.withheld = Some(Withheld::Binary);
    } else {
        let [before, after] =
            [before, after].map(|bytes| Vec::from_iter(bytes.split_inclusive(|byte| *byte == b'\n')));
        let deadline = Some(Instant::now() + DIFF_TIMEOUT);
        let ops = capture_diff_slices_deadline(Algorithm::Myers, &before, &after, deadline);
        let same: usize =
            ops.iter().filter(|op| op.tag() == DiffTag::Equal).map(|op| op.old_range().len()).sum();
        (file.added, file.removed) = (Some(after.len() - same), Some(before.len() - same));
    }
}

pub fn read(worker: &Worker, sides: &[WantedSide], max_bytes: usize) -> Result<Vec<SideContent>> {
    let (store, mut contents, mut bytes) = (worker.store()?, Vec::new(), 0);
    for WantedSide { path, side } in sides {
        worker.check_time()?;
        let wanted = blake3::Hash::from_hex(&side.id).ok().map(Hash::from);
        contents.push(match wanted.and_then(|wanted| content(worker, &store, path, wanted)) {
            None => SideContent::Gone,
            Some(data) if data.len() > max_bytes => SideContent::TooLarge,
            Some(data) => {
                bytes += data.len();
                SideContent::Data(data.into())
            }
        });
        if bytes > BATCH_BYTES {
            break;
        }
    }
    Ok(contents)
}

/// What a running turn has written is in no snapshot yet, so it is read from its file. Only a caller that knows
/// the hash of a content gets it.
fn content(worker: &Worker, store: &Store, path: &str, wanted: Hash) -> Option<Vec<u8>> {
    store.get(wanted).ok().or_else(|| {
        let (dir, name) = path.rsplit_once('/').unwrap_or((".", path));
        let folder = Folder::open(Path::new(dir), &worker.job.workspace).ok()?;
        let found = folder.path.join(name).symlink_metadata().ok()?;
        let fits = found.len() <= worker.job.config.max_file_bytes;
        fits.then(|| folder.read(Path::new(name), &found).ok())?.filter(|bytes| hash(bytes) == wanted)
    })
}
