//! Local processes.

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{
        agents::{ListWork, WorkSource},
        prompt::Section,
    },
    kernel::{Initialize, Reason, ScopeClosed},
};
use dshd_world::{Policies, Processes, ProcessesConfig};

pub struct Subprocess(Processes);

impl Plugin for Subprocess {
    type Config = ProcessesConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe(env!("CARGO_PKG_DESCRIPTION"))
            .seamless()
            .optional(&["sandbox", "sessions", "approval"]);
        Processes::declare(declare, |subprocess| &subprocess.0);
        declare.contribute("processes", WorkSource {}, async |subprocess, cx, ListWork { session }| {
            Ok(subprocess.0.left_running(cx.scope(), &session.unwrap_or_default()))
        });
        declare.listen("clear", async |subprocess, _, closed: ScopeClosed| {
            subprocess.0.clear(&closed.scope).await;
            Ok(())
        });
    }

    async fn initialize(config: ProcessesConfig, init: Initialize) -> Result<Self> {
        Processes::new(config, Policies::Asked, init.data_dir).map(Self)
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        if !self.0.has_own_tmp() {
            let text = "The sandbox on this machine has no /tmp of its own. Put scratch files in $TMPDIR.";
            let section = Section { text: Some(text.into()), order: 50, ..Section::default() };
            cx.add(self, |declare| _ = declare.offer("scratch files", section)).await?;
        }
        Ok(())
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        self.0.close();
        Ok(())
    }
}
