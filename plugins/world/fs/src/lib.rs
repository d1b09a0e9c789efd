//! The local file system.

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{agents::scope_of, sessions::Deleted},
    kernel::Initialize,
};
use dshd_world::{Files, FilesConfig, Policies, TempBases};

pub struct Fs {
    files: Files,
    temp_bases: TempBases,
}

impl Plugin for Fs {
    type Config = FilesConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sandbox"]);
        Files::declare(declare, |fs| &fs.files);
        declare.listen("forget", Self::forget).guard();
    }

    async fn initialize(config: FilesConfig, init: Initialize) -> Result<Self> {
        let temp_bases = TempBases::open(init.data_dir.join("temp"));
        Ok(Self { files: Files::new(config, Policies::Asked), temp_bases })
    }
}

impl Fs {
    async fn forget(&self, _: Cx, Deleted { session, .. }: Deleted) -> Result<()> {
        let temp_bases = self.temp_bases.clone();
        tokio::task::spawn_blocking(move || temp_bases.remove(&scope_of(&session))).await?
    }
}
