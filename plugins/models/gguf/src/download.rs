//! Brings one file onto the disk. It gets its name only once it is whole and verified.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::Path,
    time::{Duration, Instant},
};

use dshd_sdk::{Code, Context, Cx, Error, Result, api::local::Downloaded};
use nix::sys::statvfs::statvfs;
use reqwest::StatusCode;
use ring::digest;

use crate::{
    folder::Folder,
    gigabytes, hex,
    hub::{Described, Hub, Remote, cause},
};

/// The disk is never filled further than this, since sessions are saved on it too.
const SPARE_BYTES: u64 = 200_000_000;

/// It gives up after so many tries in a row that brought nothing new.
const FRUITLESS_TRIES: u32 = 3;
const RETRY_WAIT: Duration = Duration::from_millis(300);

const PROGRESS_GAP: Duration = Duration::from_millis(200);

pub struct Download<'a> {
    pub cx: &'a Cx,
    pub hub: &'a Hub<'a>,
    pub remote: &'a Remote,
    pub described: Described,
}

impl Download<'_> {
    pub async fn to(&self, folder: &Folder, name: &str) -> Result<()> {
        let (path, part) = (folder.model(name)?, folder.part(name, &self.described.digest));
        // They are of versions that the hub no longer has.
        folder.parts(name).iter().filter(|old| **old != part).try_for_each(fs::remove_file)?;
        self.check_space(&folder.0, fs::metadata(&part).map_or(0, |part| part.len()))?;

        let file = File::options().create(true).append(true).open(&part).context(part.display())?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::new(Code::CONFLICT, format!("{name} is being downloaded already")));
            }
            locked => locked?,
        }
        self.fill(&file).await.map_err(|error| Error {
            message: format!("the download stopped: {error}. The same command goes on from there"),
            ..error
        })?;

        let whole = part.clone();
        let digest = tokio::task::spawn_blocking(move || sync_and_digest(&whole)).await?;
        if digest.context(part.display())? != self.described.digest {
            fs::remove_file(&part)?;
            return Err(Error::failed(
                "the download does not have the SHA-256 that the hub gave, and was deleted",
            ));
        }
        fs::write(folder.source(name), self.remote.to_string())?;
        fs::rename(&part, &path).context(path.display())
    }

    fn check_space(&self, folder: &Path, held: u64) -> Result<()> {
        let disk = statvfs(folder).context(folder.display())?;
        let free = disk.blocks_available().saturating_mul(disk.fragment_size());
        let needed = self.described.bytes.saturating_sub(held).saturating_add(SPARE_BYTES);
        if needed > free {
            let (needed, free, folder) = (gigabytes(needed), gigabytes(free), folder.display());
            return Err(Error::failed(format!(
                "the download needs {needed} in {folder}, and {free} are free"
            )));
        }
        Ok(())
    }

    async fn fill(&self, file: &File) -> Result<()> {
        let total = self.described.bytes;
        let (mut most, mut fruitless) = (file.metadata()?.len(), 0);
        while most < total {
            let outcome = self.append(file).await;
            let held = file.metadata()?.len();
            (most, fruitless) = if held > most { (held, 0) } else { (most, fruitless + 1) };
            if fruitless == FRUITLESS_TRIES {
                return Err(outcome.err().unwrap_or_else(|| Error::failed("the server sent too little")));
            }
            tokio::time::sleep(RETRY_WAIT * fruitless).await;
        }
        self.cx.progress(&Downloaded { bytes: total, total }).await
    }

    async fn append(&self, mut file: &File) -> Result<()> {
        let (mut bytes, total) = (file.metadata()?.len(), self.described.bytes);
        let mut response = self.hub.read(self.remote, bytes).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0)?;
            bytes = 0;
        }
        let mut shown: Option<Instant> = None;
        // What a server sends past the size that it gave is not read.
        while bytes < total
            && let Some(chunk) = response.chunk().await.map_err(cause)?
        {
            if shown.is_none_or(|shown| shown.elapsed() >= PROGRESS_GAP) {
                self.cx.progress(&Downloaded { bytes, total }).await?;
                shown = Some(Instant::now());
            }
            file.write_all(&chunk)?;
            bytes += chunk.len() as u64;
        }
        Ok(())
    }
}

fn sync_and_digest(path: &Path) -> io::Result<String> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 1 << 20]);
    file.sync_all()?;
    let mut context = digest::Context::new(&digest::SHA256);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(context.finish().as_ref())),
            read => context.update(&buffer[..read]),
        }
    }
}
