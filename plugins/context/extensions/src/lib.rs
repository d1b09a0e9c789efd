//! The `extensions` service. The user's presets and skills are files in the home, which `fs` keeps out of reach.

mod files;
mod presets;
mod removal;
mod text;

use std::path::PathBuf;

use dshd_preview::{Preview, default_of, for_user};
use dshd_sdk::{
    Cx, Declare, NoConfig, Plugin, Result,
    api::{
        extensions::{DescribeSkills, DescribedSkills},
        prompt::Section,
        skills::ListSkills,
    },
    kernel::Initialize,
};
use tokio::sync::Mutex;

pub struct Extensions {
    home: PathBuf,
    data_dir: PathBuf,
    /// Held from the look at a file until it is changed.
    changing: Mutex<()>,
}

impl Plugin for Extensions {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().optional(&["sessions", "skills"]);
        declare.serve(Self::presets).serve(Self::preset_tools).serve(Self::lost_preset);
        declare.serve(Self::restore_preset).serve(Self::skills);
        declare.serve(Self::read).serve(Self::create).serve(Self::write).serve(Self::remove);
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        Ok(Self { home: init.home, data_dir: init.data_dir, changing: Mutex::default() })
    }
}

impl Extensions {
    async fn skills(&self, cx: Cx, DescribeSkills { cwd, env }: DescribeSkills) -> Result<DescribedSkills> {
        let daemon = for_user(&cx).await?;
        let preview = Preview { cwd, env, preset: None, starts_servers: false };
        let listed = preview.run(&daemon, &self.home, async |cx, _| {
            let list = cx.call(ListSkills { session: cx.scope().to_owned(), in_detail: true }).await?;
            Ok((list, cx.contribution::<Section>("skills").await?.is_none()))
        });
        let (list, is_hidden) = listed.await?;
        let files = list.skills.iter().filter_map(|skill| skill.file.as_ref());
        let files = files.chain(list.problems.iter().map(|problem| &problem.file));
        let editable = files.filter(|file| self.kind_of(file).is_ok() && file.is_file()).cloned().collect();
        let hidden_by = if is_hidden { default_of(&daemon, "preset").await } else { None };
        Ok(DescribedSkills { list, editable, hidden_by })
    }
}
