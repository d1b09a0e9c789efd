//! A rewind or an undo: plans it, logs what it leaves, changes the files, and says what it did.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Context, Cx, Error, Json, Result,
    api::{
        agents::Send,
        content::Block,
        log::{Delivery, HistoryRewound, NewEvent},
        rewind::{KeptFile, KeptReason, RewindTo, Rewound, RewoundRef, UndoRewind},
        sessions::{Append, GetState},
    },
};

use crate::{
    Locked, Rewind,
    calls::{Calls, check_no_writer},
    in_session,
    job::{Applied, Plan, PlanRequest, Snapshot, Task},
    past::{Left, Past, Target},
};

/// How many of the restored files the model is told by name.
const NAMED_FILES: usize = 20;

#[derive(Clone, Copy)]
struct Options {
    all: bool,
    preview: bool,
}

impl Rewind {
    pub(crate) async fn to(&self, cx: Cx, call: RewindTo) -> Result<Rewound> {
        let RewindTo { session, turn, only, all, preview, expect } = call;
        self.go(cx, &session, Options { all, preview }, expect, |past| past.before_turn(turn, only)).await
    }

    pub(crate) async fn undo(&self, cx: Cx, call: UndoRewind) -> Result<Rewound> {
        let UndoRewind { session, rewind, all, preview, expect } = call;
        self.go(cx, &session, Options { all, preview }, expect, |past| past.before_rewind(rewind)).await
    }

    /// The current state is logged first, so that even a rewind which a crash cut short can be undone.
    async fn go(
        &self,
        cx: Cx,
        session: &str,
        options: Options,
        expect: Option<String>,
        find: impl FnOnce(&Past) -> Result<Target>,
    ) -> Result<Rewound> {
        cx.handle_cancel();
        let cx = in_session(&cx, session).detached();
        let locked = self.enter(&cx).await?;
        let idle = async || match cx.call(GetState { session: session.to_owned() }).await? {
            state if state.turn.is_none() => Ok(state),
            _ => Err(Error::new(Code::CONFLICT, "a turn is running; cancel it or wait, then rewind")),
        };
        self.finish(&locked, session, idle().await?.turns).await?;
        let past = cx.fold::<Past>(session).await?;
        let target = find(&past)?;
        let has_files = !target.marks.is_empty();
        let plan = if has_files { plan(&locked, &target, options).await } else { Ok(Plan::default()) };
        let mut plan = plan.context("the files cannot be rewound, so nothing was changed")?;
        let digest = digest(&past, &target, &plan);
        if expect.is_some_and(|expected| expected != digest) {
            let message =
                "the session or its files have changed since the preview, so nothing was done; look again";
            return Err(Error::new(Code::CONFLICT, message));
        }
        if options.preview || (target.position.is_none() && !has_files) {
            return Ok(Rewound {
                digest: options.preview.then_some(digest),
                ..report(&target, plan, options)
            });
        }

        let (seq, workspace) = (idle().await?.seq, &locked.workspace);
        let top = target.marks.iter().find_map(|mark| mark.snapshot.top.clone());
        let snapshot = |id: &String| Snapshot { top: top.clone(), ..workspace.snapshot(id.clone()) };
        let left = Left {
            position: target.position.map(|_| seq),
            files: has_files.then(|| snapshot(&plan.from)),
            made: has_files.then(|| snapshot(&plan.to)),
            to: Some(target.name.clone()),
            changes_files: Some(!plan.files.is_empty() || plan.refs.iter().any(|it| it.shown.kept.is_none())),
        };
        let rewound = target.position.map(|position| HistoryRewound { position }.into());
        cx.call(Append::new(session, [NewEvent::from(left)].into_iter().chain(rewound)).synced()).await?;
        if has_files {
            let applied = workspace.run(Task::Apply { from: plan.from.clone(), to: plan.to.clone() }).await;
            let Applied { files: busy, refs, notices } =
                applied.context("the files may be half restored; undo the rewind")?;
            plan.files.retain(|file| !busy.contains(file));
            plan.removed.retain(|file| !busy.contains(file));
            plan.kept.extend(busy.into_iter().map(|path| KeptFile { path, reason: KeptReason::Busy }));
            let refs: HashMap<_, _> = refs.into_iter().collect();
            for planned in &mut plan.refs {
                planned.shown.kept = planned.shown.kept.or(refs.get(&planned.id).copied());
            }
            plan.notices.extend(notices);
        }
        let rewound = report(&target, plan, options);
        if target.position.is_none() && rewound.changes_anything() {
            self.tell_model(&cx, session, &target, &rewound).await?;
        }
        Ok(rewound)
    }

    async fn tell_model(&self, cx: &Cx, session: &str, target: &Target, rewound: &Rewound) -> Result<()> {
        let refs = rewound.refs.iter().filter(|it| it.kept.is_none()).map(RewoundRef::to_string);
        let files: Vec<_> = refs.chain(rewound.files.iter().cloned()).collect();
        let more = if files.len() > NAMED_FILES { " and more" } else { "" };
        let named = &files[..files.len().min(NAMED_FILES)];
        let done = match target.is_undo {
            true => "undone a rewind, so these files are as they were before it",
            false => "put files back to an earlier state",
        };
        let text = format!("The user has {done}: {named:?}{more}.");
        let (session, content, source) = (session.to_owned(), vec![Block::text(text)], Some(self.id.clone()));
        cx.call(Send { session, content, key: None, delivery: Delivery::Inject, source }).await
    }
}

async fn plan(
    Locked { data, workspace, .. }: &Locked<'_>,
    target: &Target,
    options: Options,
) -> Result<Plan> {
    check_no_writer(workspace.cx, data, &target.marks).await?;
    let calls = Calls::read(workspace.cx, data, &target.marks, target.time).await?;
    let Options { all, preview } = options;
    workspace.run(Task::Plan(PlanRequest { marks: target.marks.clone(), calls, all, preview })).await
}

/// It leaves out whether the conversation goes back, so a preview of both parts also serves for the files alone.
fn digest(past: &Past, target: &Target, plan: &Plan) -> String {
    let refs: Vec<_> = plan.refs.iter().map(|it| it.shown.clone()).filter(|it| it.kept.is_none()).collect();
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{} {} {}", target.name, past.turns.len(), past.rewinds.len()).as_bytes());
    for list in [Json::of(&plan.files), Json::of(&plan.removed), Json::of(&refs)] {
        hasher.update(list.text().as_bytes());
    }
    hasher.finalize().to_string()
}

fn report(
    target: &Target,
    Plan { files, removed, kept, refs, notices, .. }: Plan,
    Options { preview, .. }: Options,
) -> Rewound {
    let count = |count: usize| match count {
        0 => format!("No file {}", if preview { "would be" } else { "was" }),
        1 => format!("1 file {}", if preview { "would be" } else { "was" }),
        _ => format!("{count} files {}", if preview { "would be" } else { "were" }),
    };
    let verb = if preview { "would go" } else { "is" };
    let conversation =
        target.position.map(|_| format!("The conversation {verb} back to before {}.", target.name));
    let restored = Some(format!("{} restored.", count(files.len())));
    let unsaved = kept.iter().filter(|file| file.reason == KeptReason::NotSaved).count();
    let spared = (kept.len() > unsaved).then(|| format!("{} kept.", count(kept.len() - unsaved)));
    let skipped = (unsaved > 0).then(|| format!("{} skipped.", count(unsaved)));
    let refs: Vec<_> = refs.into_iter().map(|planned| planned.shown).collect();
    let undone = refs.iter().filter(|it| it.kept.is_none()).count();
    let in_git = (!refs.is_empty()).then(|| {
        let (noun, verb) = if refs.len() == 1 { ("change", "was") } else { ("changes", "were") };
        let verb = if preview { "would be" } else { verb };
        format!("In git, {undone} of {} {noun} {verb} taken back.", refs.len())
    });
    let sentences = [conversation, restored, spared, skipped, in_git].into_iter().flatten().chain(notices);
    Rewound { summary: sentences.collect::<Vec<_>>().join(" "), files, removed, kept, refs, digest: None }
}
