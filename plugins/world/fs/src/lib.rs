//! The local file system.

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{agents::scope_of, sessions::Deleted},
    kernel::Initialize,
};
use dshd_world::{Files, FilesConfig, Policies, remove_temp};

pub struct Fs(Files);

impl Plugin for Fs {
    type Config = FilesConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sandbox"]);
        Files::declare(declare, |fs| &fs.0);
        declare.listen("forget", Self::forget).guard();
    }

    async fn initialize(config: FilesConfig, _: Initialize) -> Result<Self> {
        Ok(Self(Files::new(config, Policies::Asked)))
    }
}

impl Fs {
    async fn forget(&self, _: Cx, Deleted { session, .. }: Deleted) -> Result<()> {
        tokio::task::spawn_blocking(move || remove_temp(&scope_of(&session))).await?
    }
}
