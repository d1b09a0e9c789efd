//! `trust.preview`: what a session would get, for a command that has no session.

use dshd_sdk::{
    Cx, Result,
    api::{
        setup::{Survey, Translation},
        trust::{GetSnapshot, PreviewSession, SessionPreview},
    },
};

use crate::{Trust, require_user};

impl Trust {
    pub(crate) async fn preview(
        &self,
        cx: Cx,
        PreviewSession { cwd, env }: PreviewSession,
    ) -> Result<SessionPreview> {
        require_user(&cx)?;
        let trusted = self.snapshot(cx.clone(), GetSnapshot { cwd: Some(cwd.clone()) }).await?;
        let survey = Survey { cwd: Some(cwd), env, trusted: trusted.clone(), ..Survey::default() };
        let Translation { entries, additions, .. } = self.translate(&cx, &survey).await?;
        let (entries, _) = self.blocking(move |this| this.entries(trusted, entries)).await?;
        let entries = entries.into_iter().map(|(id, entry)| (id, entry.config)).collect();
        Ok(SessionPreview { entries, additions })
    }
}
