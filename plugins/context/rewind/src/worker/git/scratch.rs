//! A git directory of our own, which sees both the kept objects and those of a repository. Git reads no config
//! of that repository here, and works even if it is gone.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::PathBuf,
    process::Command,
};

use dshd_sdk::Result;

use super::{INDEX, Repository, disk::Disk, lines, objects::folder_of, output};
use crate::worker::{Worker, ignore::Git, store::Store};

pub struct Scratch<'a> {
    git: Git<'a>,
    store: &'a Store,
    dir: PathBuf,
    /// As it is to be.
    repository: &'a Repository,
}

impl<'a> Scratch<'a> {
    pub fn new(worker: &'a Worker, store: &'a Store, repository: &'a Repository) -> Result<Self> {
        let (dir, common) = (store.scratch_dir(), &repository.common_dir);
        _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(dir.join("refs"))?;
        fs::create_dir_all(dir.join("objects/info"))?;
        fs::write(dir.join("HEAD"), "ref: refs/heads/none\n")?;
        let is_sha256 =
            repository.items.keys().any(|key| repository.object(key).is_some_and(|id| id.len() == 64));
        let format =
            if is_sha256 { "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n" } else { "" };
        fs::write(
            dir.join("config"),
            format!("[core]\ncommitGraph = false\nmultiPackIndex = false\n{format}"),
        )?;
        let kept = store.objects_dir().join(folder_of(common));
        fs::write(dir.join("objects/info/alternates"), format!("{common}/objects\n{}\n", kept.display()))?;
        if let Some((_, shallow)) = repository.frame.get(&format!("{common}/shallow")) {
            fs::write(dir.join("shallow"), store.get(*shallow)?)?;
        }
        Ok(Self { git: Git(&worker.job.config.path), store, dir, repository })
    }

    /// A file with these lines, as a command's input.
    pub fn input(&self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<File> {
        let path = self.dir.join("input");
        fs::write(&path, lines.into_iter().fold(String::new(), |text, line| text + line.as_ref() + "\n"))?;
        File::open(path)
    }

    /// Those that are neither kept nor in the repository.
    pub fn lost(&self, ids: &[&str]) -> Result<HashSet<String>> {
        Ok(self.missing(self.git(), ids)?.into_iter().collect())
    }

    /// Gives the repository what it lacks of all that `wanted` and the index lead to, as one pack. It is
    /// known to have what `present` leads to.
    pub fn bring_back(&self, disk: &Disk, wanted: &[&str], present: &[&str], with_index: bool) -> Result<()> {
        let (mut list, objects) = (self.git(), format!("{}/objects", self.repository.common_dir));
        list.args(["rev-list", "--objects", "--no-object-names", "--stdin"]);
        list.args(self.repository.is_partial.then_some("--missing=allow-any"));
        if let Some(index) = self.repository.items.get(INDEX).and_then(|it| it.content).filter(|_| with_index)
        {
            fs::write(self.dir.join("index"), self.store.get(index)?)?;
            list.arg("--indexed-objects");
        }
        let tips = wanted.iter().map(ToString::to_string).chain(present.iter().map(|id| format!("^{id}")));
        let needed = lines(list.stdin(self.input(tips)?))?;
        let mut in_repository = self.git();
        in_repository.env("GIT_OBJECT_DIRECTORY", &objects);
        let missing = self.missing(in_repository, &needed)?;
        if missing.is_empty() {
            return Ok(());
        }
        let (pack, mut packer) = (self.dir.join("new.pack"), self.git());
        packer.args(["pack-objects", "-q", "--stdout", "--delta-base-offset"]);
        output(packer.stdin(self.input(missing)?).stdout(File::create(&pack)?))?;
        // This reads each object, so nothing that is damaged gets into the repository.
        let id = lines(self.git().arg("index-pack").arg(&pack))?.concat();
        let name = format!("{objects}/pack/pack-{id}");
        if self.repository.is_partial {
            disk.write(&format!("{name}.promisor"), 0o644, io::empty())?;
        }
        for extension in ["pack", "idx"] {
            disk.write(&format!("{name}.{extension}"), 0o444, File::open(pack.with_extension(extension))?)?;
        }
        Ok(())
    }

    fn missing(&self, mut git: Command, ids: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let found =
            lines(git.args(["cat-file", "--buffer", "--batch-check=%(objectname)"]).stdin(self.input(ids)?))?;
        Ok(found.iter().filter_map(|line| line.strip_suffix(" missing")).map(str::to_owned).collect())
    }

    fn git(&self) -> Command {
        let mut command = self.git.command(&self.dir);
        command.current_dir(&self.dir);
        command
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.dir);
    }
}
