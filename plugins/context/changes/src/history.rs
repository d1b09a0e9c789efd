//! A session's reverts, with the content that their undo needs. It is kept out of the log, which is exported.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Result,
    api::changes::{PastRevert, ReviewSide, SidePlace},
    wire,
};

use crate::{disk::Entry, hash};

const KEPT_REVERTS: usize = 100;
const INDEX: &str = "reverts.json";

#[wire]
pub struct Record {
    pub shown: PastRevert,
    /// How many turns the session had then.
    pub turns: u32,
    /// In the order in which they are made.
    pub steps: Vec<Step>,
    /// Some steps may not have been made.
    pub is_unfinished: bool,
}

/// What a revert did at one path.
#[wire]
pub struct Step {
    pub path: String,
    pub from: Option<ReviewSide>,
    pub to: Option<ReviewSide>,
}

/// A folder with the index, and each content under its hash.
pub struct History(PathBuf);

impl History {
    pub fn of(root: &Path, session: &str) -> Self {
        Self(root.join(&hash(session.as_bytes())[..24]))
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        match fs::read(self.0.join(INDEX)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => Ok(serde_json::from_slice(&read?)?),
        }
    }

    /// It drops the oldest records, and the content that no record names.
    pub fn save(&self, records: &[Record]) -> Result<()> {
        let records = &records[records.len().saturating_sub(KEPT_REVERTS)..];
        self.write(INDEX, &serde_json::to_vec(records)?)?;
        let sides = records.iter().flat_map(|record| &record.steps).flat_map(|step| [&step.from, &step.to]);
        let named: HashSet<_> = sides.flatten().map(|side| side.id.as_str()).chain([INDEX]).collect();
        for file in fs::read_dir(&self.0)? {
            let file = file?;
            if !named.contains(&*file.file_name().to_string_lossy()) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }

    pub fn keep(&self, entry: &Entry) -> Result<ReviewSide> {
        let id = hash(&entry.data);
        self.write(&id, &entry.data)?;
        Ok(ReviewSide { place: SidePlace::Revert, id, mode: entry.mode })
    }

    pub fn entry(&self, side: &ReviewSide) -> Result<Entry> {
        let name = blake3::Hash::from_hex(&side.id)?.to_string();
        Ok(Entry { data: fs::read(self.0.join(name))?, mode: side.mode })
    }

    pub fn remove(&self) -> Result<()> {
        match fs::remove_dir_all(&self.0) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// It is on the disk before the user's file is changed, since it may then be the only copy.
    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let draft = self.0.join("draft");
        fs::write(&draft, bytes)?;
        fs::File::open(&draft)?.sync_data()?;
        fs::rename(draft, self.0.join(name))
    }
}
