//! Follows the translators' files while a session is open, so that an edit needs no reload.

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Next, Result,
    api::{
        agents::{SessionData, TurnStarting},
        approval::{Ask, Choice, Exhibit, ExhibitFormat, IsAttended, Question, UNATTENDED},
        commands::{Command, CommandLine, CommandOutcome, ListedCommand, Listing},
        log::Notice,
        setup::{Part, PartStatus, SetupOffer},
    },
    kernel::{ConfigSet, ScopeSettle},
};

use crate::{Trust, left_out::add_notices, list_some, notices::lines, waiting::Depth};

/// How many notices of mistakes a session gets at once.
const MAX_BROKEN: usize = 8;

const YES: &str = "yes";
const NO: &str = "no";

impl Trust {
    pub(crate) async fn turn_starting(&self, cx: Cx, _: TurnStarting) -> Result<()> {
        let data: SessionData = cx.scope_data().await?;
        let Some(offer) = self.follow(&cx, &data).await? else { return Ok(()) };
        self.offer(&cx, &data, &offer).await.map(drop)
    }

    /// Gives whether the user has answered.
    async fn offer(&self, cx: &Cx, data: &SessionData, offer: &SetupOffer) -> Result<bool> {
        // A session asks once, also if the user dismisses the question.
        if cx.fold::<Notices>(&data.session).await?.0.contains(&remedy(offer)) {
            return Ok(false);
        }
        let Some(agrees) = ask(cx, data, offer).await? else {
            return add_notices(cx, data, vec![remedy(offer)]).await.map(|()| false);
        };
        cx.call(ConfigSet { key: offer.key.clone(), value: agrees.into() }).await?;
        cx.call(ScopeSettle::default()).await?;
        self.follow(cx, data).await.map(|_| true)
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
        let Some(offer) = self.load(&cx, &data).await?.offer else { return next.run(line).await };
        // Any but a plugin's command may be among the files on offer.
        if cx.contribution::<Command>(&name).await?.is_some_and(|command| !command.data.is_replaceable)
            || cx.without_deadline(self.offer(&cx, &data, &offer)).await?
        {
            return next.run(line).await;
        }
        match next.run(line).await {
            Err(error) if error.code == Code::NOT_FOUND => {
                let hint = format!("`/{name}` may be among your own commands. {}", remedy(&offer));
                let error = Some(Error::new(Code::NOT_FOUND, format!("{}\n{hint}", error.message)));
                Ok(CommandOutcome { error, ..CommandOutcome::default() })
            }
            outcome => outcome,
        }
    }

    /// Loads what has changed, and tells the user of what is not loaded. Gives what they have not answered yet.
    pub(crate) async fn follow(&self, cx: &Cx, data: &SessionData) -> Result<Option<SetupOffer>> {
        let translation = self.load(cx, data).await?;
        if !data.ancestors.is_empty() {
            return Ok(None);
        }
        let waiting = self.tell_waiting(cx, data, &translation, Depth::NoFolders).await?;
        let with_status = |status| translation.parts.iter().filter(move |part| part.status == status);
        let mut notices = lines(with_status(PartStatus::Broken), data);
        if let Some(more) = notices.len().checked_sub(MAX_BROKEN).filter(|more| *more > 1) {
            notices
                .splice(MAX_BROKEN.., [format!("`dshd doctor` names {more} more mistakes in your files.")]);
        }
        // The offer and the notice on trust speak for themselves.
        let is_offered = |part: &Part| {
            translation
                .offer
                .as_ref()
                .zip(part.reason.as_ref())
                .is_some_and(|(offer, why)| why.contains(&offer.key))
        };
        let is_explained = |part: &Part| waiting.as_ref().is_some_and(|waiting| waiting.explains(part));
        let mut left_out: Vec<&Part> = with_status(PartStatus::LeftOut)
            .filter(|part| !is_offered(part) && !is_explained(part))
            .collect();
        // These need no fix, so the user hears of each once, and not in every session.
        if !left_out.is_empty() {
            cx.warn_on_error(
                "cannot record what the user was told",
                self.workspaces.store.keep_untold(&mut left_out),
            );
        }
        if !left_out.is_empty() {
            let list = list_some(lines(left_out, data), "\n  ");
            notices.push(format!("Left out (`dshd doctor` lists every part):\n  {list}"));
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
    match cx.call(IsAttended::new(&data.session)).await {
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

#[derive(Clone, Default)]
struct Notices(Vec<String>);

impl Fold for Notices {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(texts), notice: Notice, _| texts.push(notice.text));
    }
}
