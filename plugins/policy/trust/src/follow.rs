//! Follows the translators' files while a session is open, so that an edit needs no reload.

use dshd_sdk::{
    Code, Cx, Fold, Handlers, Next, Result,
    api::{
        agents::{SessionData, TurnStarting},
        approval::{Ask, Choice, Exhibit, ExhibitFormat, IsAttended, Question, UNATTENDED},
        commands::{CommandLine, CommandOutcome, ListedCommand, Listing},
        log::Notice,
        setup::{Part, PartStatus, SetupOffer},
    },
    kernel::{ConfigSet, ScopeSettle},
};

use crate::{Trust, left_out::add_notices, list_some};

const YES: &str = "yes";
const NO: &str = "no";

impl Trust {
    pub(crate) async fn turn_starting(&self, cx: Cx, _: TurnStarting) -> Result<()> {
        let data: SessionData = cx.scope_data().await?;
        let Some(offer) = self.follow(&cx, &data).await? else { return Ok(()) };
        // A session asks once, also if the user dismisses the question.
        if cx.fold::<Notices>(&data.session).await?.0.contains(&remedy(&offer)) {
            return Ok(());
        }
        let Some(agrees) = ask(&cx, &data, &offer).await? else {
            return add_notices(&cx, &data, vec![remedy(&offer)]).await;
        };
        cx.call(ConfigSet { key: offer.key, value: agrees.into() }).await?;
        cx.call(ScopeSettle::default()).await?;
        self.follow(&cx, &data).await.map(drop)
    }

    pub(crate) async fn before_listing(
        &self,
        cx: Cx,
        listing: Listing,
        next: Next<Listing>,
    ) -> Result<Vec<ListedCommand>> {
        self.load(&cx, &cx.scope_data().await?).await?;
        next.run(listing).await
    }

    pub(crate) async fn before_command(
        &self,
        cx: Cx,
        line: CommandLine,
        next: Next<CommandLine>,
    ) -> Result<CommandOutcome> {
        let (data, name): (SessionData, _) = (cx.scope_data().await?, line.name.clone());
        let offer = self.load(&cx, &data).await?.offer;
        let outcome = next.run(line).await;
        // No question, since a frontend may show none while it waits for a command.
        if let Some(offer) =
            offer.filter(|_| outcome.as_ref().is_err_and(|error| error.code == Code::NOT_FOUND))
        {
            add_notices(
                &cx,
                &data,
                vec![format!("`/{name}` may be among your own commands. {}", remedy(&offer))],
            )
            .await?;
        }
        outcome
    }

    /// Loads what has changed, and tells the user of what is not loaded. Gives what they have not answered yet.
    pub(crate) async fn follow(&self, cx: &Cx, data: &SessionData) -> Result<Option<SetupOffer>> {
        let translation = self.load(cx, data).await?;
        if !data.ancestors.is_empty() {
            return Ok(None);
        }
        let with_status =
            |status| translation.parts.iter().filter(move |part| part.status == status).map(describe);
        let mut notices: Vec<String> = with_status(PartStatus::Broken).collect();
        // These need no fix, so the user hears of each once, and not in every session.
        let mut left_out: Vec<String> = with_status(PartStatus::LeftOut).collect();
        // The offer speaks for itself.
        left_out.retain(|text| translation.offer.as_ref().is_none_or(|offer| !text.contains(&offer.key)));
        if !left_out.is_empty() {
            cx.warn_on_error(
                "cannot record what the user was told",
                self.workspaces.store.keep_untold(&mut left_out),
            );
        }
        if !left_out.is_empty() {
            notices
                .push(format!("Left out (`dshd doctor` lists every part):\n{}", list_some(left_out, "\n")));
        }
        add_notices(cx, data, notices).await?;
        Ok(translation.offer)
    }
}

/// `None` if nobody answered.
async fn ask(
    cx: &Cx,
    data: &SessionData,
    SetupOffer { what, key, summary }: &SetupOffer,
) -> Result<Option<bool>> {
    match cx.call(IsAttended { session: data.session.clone() }).await {
        Ok(true) => {}
        Err(error) if error.code != Code::UNKNOWN_METHOD => return Err(error),
        _ => return Ok(None),
    }
    let later = format!("You are asked once. `dshd config set {key} true` or `false` changes the answer.");
    let question = Question {
        title: format!("Use {what}?"),
        exhibits: [summary.clone(), later].map(|text| Exhibit::new(ExhibitFormat::Text, text)).into(),
        choices: vec![Choice::new(YES, "Yes, and follow my edits to it"), Choice::new(NO, "No")],
        ..Question::default()
    };
    match cx.call(Ask { question }).await {
        Err(error) if error.code == UNATTENDED => Ok(None),
        answer => answer.map(|answer| (answer.is(YES) || answer.is(NO)).then(|| answer.is(YES))),
    }
}

fn remedy(SetupOffer { what, key, .. }: &SetupOffer) -> String {
    format!(
        "dshd does not follow {what} yet. To decide, run `dshd config set {key} true`, or the same with `false`."
    )
}

fn describe(Part { file, what, reason, .. }: &Part) -> String {
    format!("{}: {what}: {}", file.display(), reason.as_deref().unwrap_or_default())
}

#[derive(Clone, Default)]
struct Notices(Vec<String>);

impl Fold for Notices {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(texts), notice: Notice, _| texts.push(notice.text));
    }
}
