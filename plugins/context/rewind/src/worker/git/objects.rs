//! Keeps the files that hold a repository's objects. Git never changes one, so each is kept once.
//!
//! A hard link costs nothing, and survives all that git and `rm` do. But it shares the fate of a file that is
//! overwritten in place. So the newest files, which have the work that nobody else has, are copied.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::Path,
    time::Duration,
};

use dshd_sdk::Result;

use super::{Record, disk::Disk};
use crate::{
    worker::{
        Worker,
        store::{RESERVE_BYTES, Store},
    },
    workspace::short_hash,
};

/// Copying a smaller file takes about as long as copying one of this size.
const LEAST_COST: u64 = 16 << 10;

/// The folder in the store that has a repository's objects, laid out as git does.
pub fn folder_of(common_dir: &str) -> String {
    short_hash(common_dir)
}

/// Says which repositories' objects could not all be kept. The next snapshot goes on with those.
pub fn keep_objects(worker: &Worker, store: &Store, record: &Record, snapshot: i64) -> Result<Vec<String>> {
    let (disk, config, root) = (Disk::new()?, &worker.job.config, store.objects_dir());
    let (mut unseen, mut new) = (store.open_objects()?.into_iter().collect::<HashMap<_, _>>(), Vec::new());
    let (mut notices, mut held) = (Vec::new(), 0);
    let notice = |dir: &str, why: &str| format!("A rewind may not bring back the commits of {dir:?}: {why}.");
    for repository in record.repositories.values() {
        let (dir, folder) = (&repository.common_dir, folder_of(&repository.common_dir));
        if ["objects", "objects/pack"].iter().any(|name| disk.is_linked(&format!("{dir}/{name}"))) {
            notices.push(notice(dir, "its objects are behind a symlink"));
        }
        for name in object_files(&disk, dir) {
            let (source, path) = (format!("{dir}/objects/{name}"), format!("{folder}/{name}"));
            match unseen.remove(&path) {
                Some(size) => held += size,
                None => {
                    new.extend(disk.file(&source).map(|file| (file.mtime(), file.len(), dir, source, path)))
                }
            }
        }
    }
    unseen.keys().try_for_each(|path| store.close_object(path, snapshot))?;

    new.sort_by_key(|(modified, ..)| Reverse(*modified));
    let (mut budget, mut room) = (config.copy_object_bytes, store.spare_bytes(RESERVE_BYTES)? / 2);
    let has_time = || worker.began.elapsed() < Duration::from_millis(config.timeout_ms / 2);
    for (_, size, dir, source, path) in new {
        let (target, cost) = (root.join(&path), size.max(LEAST_COST));
        let mut keep = || -> io::Result<()> {
            if target.symlink_metadata().is_ok_and(|kept| kept.is_file() && kept.len() == size) {
                return Ok(());
            }
            if !has_time() {
                return Err(io::Error::other(
                    "there are too many to keep in time; see `timeout_ms` of `rewind`",
                ));
            }
            fs::create_dir_all(target.parent().unwrap_or(&root))?;
            _ = fs::remove_file(&target);
            if cost <= budget.min(room) {
                budget -= cost;
            } else if fs::hard_link(&disk.place(&source)?.path, &target).is_ok() {
                return Ok(());
            } else if size > config.max_bytes || held + size > config.max_store_bytes || cost > room {
                let why = "no hard link reaches them from dshd's home, and they are too large to copy; see \
                           `max_bytes` and `max_store_bytes` of `rewind`";
                return Err(io::Error::other(why));
            }
            room -= cost;
            copy(disk.open(&source)?.take(size), &target)
        };
        match keep() {
            Ok(()) => {
                held += size;
                store.open_object(&path, size, snapshot)?;
            }
            // Git has packed it meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => notices.push(notice(dir, &error.to_string())),
        }
    }
    notices.sort();
    notices.dedup();
    Ok(notices)
}

/// The packs and the loose objects, from the folder `objects`.
fn object_files(disk: &Disk, common_dir: &str) -> Vec<String> {
    let is_hex = |name: &str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_pack = |name: &str| !name.starts_with('.') && (name.ends_with(".pack") || name.ends_with(".idx"));
    let mut files = Vec::new();
    for dir in disk.names(&format!("{common_dir}/objects")).iter().filter(|dir| *dir == "pack" || is_hex(dir))
    {
        let names = disk.names(&format!("{common_dir}/objects/{dir}")).into_iter();
        files.extend(names.filter(|name| is_hex(name) || is_pack(name)).map(|name| format!("{dir}/{name}")));
    }
    files
}

/// Where the file system can, the two files share their blocks.
fn copy(mut source: impl Read, target: &Path) -> io::Result<()> {
    let temp = target.with_file_name("partial");
    let copied = io::copy(&mut source, &mut File::create(&temp)?).and_then(|_| fs::rename(&temp, target));
    copied.inspect_err(|_| _ = fs::remove_file(&temp))
}
