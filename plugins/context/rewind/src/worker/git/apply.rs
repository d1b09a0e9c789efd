//! Changes the repositories as a plan says. What has changed again since the plan was made stays.

use std::{collections::BTreeSet, fs, process::Command};

use dshd_sdk::{Context, Error, Result, api::rewind::KeptReason};

use super::{
    CONFIG, HEAD, INDEX, OPERATION, REPOSITORY, Record, Repository, STASH, SYMBOLIC, Stash,
    disk::{Disk, parent},
    is_ref, line_id, lines, output,
    read::{REFTABLE_HEAD, Reader},
    scratch::Scratch,
};
use crate::{
    job::Applied,
    worker::{Worker, folder::mode_of, store::Store},
};

const REFLOG_MESSAGE: &str = "dshd: rewind";
const STASH_REF: &str = "refs/stash";

/// A repository that fails does not stop the others.
pub fn apply(worker: &Worker, store: &Store, from: i64, to: i64) -> Result<Applied> {
    let load = |snapshot| {
        store.record(snapshot)?.map_or_else(|| Ok(Record::default()), |it| Record::load(store, it))
    };
    let (from, to, disk, gone) = (load(from)?, load(to)?, Disk::new()?, Repository::default());
    let mut applied = Applied::default();
    for (git_dir, to) in &to.repositories {
        let from = from.repositories.get(git_dir).unwrap_or(&gone);
        let mut left = from.changes(to);
        if left.is_empty() {
            continue;
        }
        let reader = Reader { worker, store, disk: &disk, git_dir, last: None };
        let applier = Applier { scratch: Scratch::new(worker, store, to)?, reader, from, to };
        let (reason, outcome) = match applier.bring_back(&left) {
            Ok(()) => (KeptReason::Busy, applier.change(&mut left)),
            failed => (KeptReason::NotSaved, failed),
        };
        applied
            .notices
            .extend(outcome.err().map(|error| format!("Not all of {git_dir:?} was put back: {error}.")));
        applied.refs.extend(left.iter().map(|key| (line_id(git_dir, key), reason)));
    }
    Ok(applied)
}

struct Applier<'a> {
    reader: Reader<'a>,
    scratch: Scratch<'a>,
    from: &'a Repository,
    to: &'a Repository,
}

impl Applier<'_> {
    /// Brings back the objects, and then the repository around them if it is gone.
    fn bring_back(&self, keys: &BTreeSet<&str>) -> Result<()> {
        let (Reader { disk, store, git_dir, .. }, common) = (&self.reader, &self.to.common_dir);
        let wanted: Vec<_> = keys.iter().filter_map(|key| self.to.object(key)).collect();
        let refs = self.from.items.keys().filter(|key| *key != HEAD);
        let present: Vec<_> = refs.filter_map(|key| self.from.object(key)).collect();
        disk.make_dirs(&format!("{common}/objects/pack"))?;
        let restore = |path: &String, (mode, content): &(u32, _)| -> Result<()> {
            if disk.file(path).is_none() {
                disk.write(path, *mode, &store.get(*content)?[..]).context(path)?;
            }
            Ok(())
        };
        let frame = self.to.frame.iter().filter(|_| keys.contains(REPOSITORY));
        let (alternates, frame): (Vec<_>, Vec<_>) =
            frame.partition(|(path, _)| path.ends_with("/alternates"));
        alternates.into_iter().try_for_each(|(path, file)| restore(path, file))?;
        // An index that stays may have lost its objects too, but it must not hold up the refs.
        match self.scratch.bring_back(disk, &wanted, &present, true) {
            Err(_) if !keys.contains(INDEX) => self.scratch.bring_back(disk, &wanted, &present, false),
            done => done,
        }?;
        frame.into_iter().try_for_each(|(path, file)| restore(path, file))?;
        if keys.contains(REPOSITORY) {
            let is_reftable = disk.line(&format!("{git_dir}/HEAD")).as_deref() == Some(REFTABLE_HEAD);
            for dir in [common.as_str(), git_dir] {
                disk.make_dirs(&format!("{dir}/{}", if is_reftable { "reftable" } else { "refs" }))?;
            }
        }
        Ok(())
    }

    /// Takes each key that is dealt with out of `left`.
    fn change(&self, left: &mut BTreeSet<&str>) -> Result<()> {
        let now = self.reader.read(self.to.clone())?;
        left.retain(|key| now.value(key) != self.to.value(key));
        // The frame may have brought back a later HEAD or config than is wanted.
        let is_unchanged = |key: &&str| {
            now.value(key) == self.from.value(key)
                || (self.from.items.is_empty() && [HEAD, CONFIG].contains(key))
        };
        let keys: Vec<_> = left.iter().copied().filter(is_unchanged).collect();
        let git = self.writer(&keys)?;
        // The lock of the index says that git is at work, and HEAD must not move without the index.
        for key in keys.iter().filter(|key| [INDEX, CONFIG].contains(key) || key.starts_with(OPERATION)) {
            self.put_file(key).context(key)?;
            left.remove(key);
        }

        let (refs, mut failure) = (keys.iter().copied().filter(|key| is_ref(key)), None);
        // A branch `a` has to go before `a/b` can come.
        let (removed, rest): (Vec<_>, Vec<_>) = refs.partition(|key| self.to.value(key).is_none());
        let (direct, symbolic): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|key| self.to.object(key).is_some());
        let (head, direct): (Vec<_>, Vec<_>) = direct.into_iter().partition(|key| *key == HEAD);
        let mut batches: Vec<&[&str]> = symbolic.chunks(1).chain([&head[..], &direct, &removed]).collect();
        while let Some(batch) = batches.pop() {
            match self.put_refs(git(), &now, batch) {
                Ok(()) => batch.iter().for_each(|key| _ = left.remove(key)),
                // A batch is all or nothing, and one ref must not hold up the others.
                Err(_) if batch.len() > 1 => batches.extend(batch.chunks(batch.len().div_ceil(2))),
                Err(error) => failure = Some(error),
            }
        }

        let stashes: Vec<_> = keys.iter().copied().filter(|key| key.starts_with(STASH)).collect();
        if !stashes.is_empty() {
            self.put_stashes(&git, &now, &stashes)?;
            stashes.iter().for_each(|key| _ = left.remove(key));
        }
        failure.map_or(Ok(()), Err)
    }

    /// Git, for changing these refs. It runs outside the sandbox, so it must not follow a link that a command
    /// has made, nor run a hook that the config defines.
    fn writer(&self, keys: &[&str]) -> Result<impl Fn() -> Command> {
        let names = keys.iter().copied().filter(|key| is_ref(key));
        for name in names.chain([HEAD, STASH_REF, "packed-refs", "reftable/tables.list"]) {
            for dir in [self.reader.git_dir, &self.to.common_dir] {
                let paths = [format!("{dir}/{name}"), format!("{dir}/logs/{name}")];
                if let Some(path) = paths.iter().find(|path| self.reader.disk.is_linked(path)) {
                    return Err(Error::failed(format!("{path:?} is behind a symlink")));
                }
            }
        }
        let config = lines(self.reader.git().args(["config", "--list", "--name-only"]))?;
        let hooks: Vec<_> =
            config.into_iter().filter(|key| key.starts_with("hook.") && key.ends_with(".command")).collect();
        Ok(move || {
            let mut git = self.reader.git();
            git.env("GIT_COMMITTER_NAME", "dshd").env("GIT_COMMITTER_EMAIL", "dshd@localhost");
            git.env("GIT_CONFIG_COUNT", hooks.len().to_string());
            for (at, key) in hooks.iter().enumerate() {
                git.env(format!("GIT_CONFIG_KEY_{at}"), key).env(format!("GIT_CONFIG_VALUE_{at}"), "true");
            }
            git
        })
    }

    fn put_file(&self, key: &str) -> Result<()> {
        let Reader { disk, store, git_dir, .. } = self.reader;
        let name = key.strip_prefix(OPERATION).unwrap_or(key);
        let path = format!("{}/{name}", if key == CONFIG { &self.to.common_dir } else { git_dir });
        if let Some(content) = self.to.items.get(key).and_then(|item| item.content) {
            let mode = disk.file(&path).map_or(0o644, |file| mode_of(&file));
            return Ok(disk.write(&path, mode, &store.get(content)?[..])?);
        }
        fs::remove_file(&disk.place(&path)?.path)?;
        if name.contains('/') {
            // Even an empty folder tells git that a rebase is under way. This fails until it is empty.
            _ = fs::remove_dir(&disk.place(parent(&path))?.path);
        }
        Ok(())
    }

    /// A symbolic ref comes in a batch of its own.
    fn put_refs(&self, mut git: Command, now: &Repository, keys: &[&str]) -> Result<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        if let Some(target) = self.to.value(first).and_then(|value| value.strip_prefix(SYMBOLIC)) {
            return output(git.args(["symbolic-ref", "-m", REFLOG_MESSAGE, "--", first, target])).map(drop);
        }
        let order = |key: &&str| {
            let old = now.object(key).map(|id| format!(" {id}")).unwrap_or_default();
            match (self.to.object(key), now.value(key)) {
                (Some(new), None) => format!("create {key} {new}"),
                (Some(new), Some(_)) => format!("update {key} {new}{old}"),
                (None, _) => format!("delete {key}{old}"),
            }
        };
        git.args(["update-ref", "--no-deref", "-m", REFLOG_MESSAGE, "--stdin"]);
        output(git.stdin(self.scratch.input(keys.iter().map(order))?)).map(drop)
    }

    /// The list is a reflog, which can only grow. So it is made anew, unless it only gets longer.
    fn put_stashes(&self, git: impl Fn() -> Command, now: &Repository, keys: &[&str]) -> Result<()> {
        fn entry<'a>(repository: &'a Repository, key: &str) -> Option<(&'a str, &'a Stash)> {
            let item = repository.items.get(key)?;
            Some((&item.value, item.stash.as_ref()?))
        }
        let mut present: Vec<_> = now.items.keys().filter_map(|key| entry(now, key)).collect();
        present.sort_by_key(|(_, stash)| stash.place);
        let mut list = present.clone();
        list.retain(|(id, _)| !keys.contains(&format!("{STASH}{id}").as_str()));
        let mut coming: Vec<_> = keys.iter().filter_map(|key| entry(self.to, key)).collect();
        coming.sort_by_key(|(_, stash)| (stash.time, stash.place));
        for (id, stash) in coming {
            // Within one second, only the place that it had says where it belongs.
            let is_later =
                |(place, (_, other)): (usize, &(_, &Stash))| (other.time, place) >= (stash.time, stash.place);
            let at = list.iter().enumerate().position(is_later);
            list.insert(at.unwrap_or(list.len()), (id, stash));
        }
        let mut done = present.iter().zip(&list).take_while(|(old, new)| old.0 == new.0).count();
        if done < present.len() {
            output(git().args(["update-ref", "--no-deref", "-d", STASH_REF]))?;
            done = 0;
        }
        for (id, Stash { time, message, .. }) in &list[done..] {
            let (mut git, message) = (git(), if message.is_empty() { REFLOG_MESSAGE } else { message });
            git.env("GIT_COMMITTER_DATE", format!("@{time} +0000"));
            output(git.args(["update-ref", "--no-deref", "--create-reflog", "-m", message, STASH_REF, id]))?;
        }
        Ok(())
    }
}
