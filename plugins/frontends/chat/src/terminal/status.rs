//! The status line. In a narrow window its parts shrink and go, the least needed first.

use std::{collections::BTreeMap, env, path::Path};

use dshd_frontend::{
    terminal::one_line,
    view::{
        context_in_use, count, plural,
        text::{ACCENT, DIM, Line, NOTICE},
    },
};
use dshd_sdk::api::{
    log::Permission,
    tasks::{GoalStatus, is_planning},
};

use crate::Chat;

/// The steps by which the line is made to fit, in order. The permission and plan mode always stay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    ShortenDirectory,
    DropProvider,
    DropPreset,
    DropDirectory,
    ShortenContext,
    DropEffort,
    DropCost,
    DropGoal,
    DropContext,
    DropModel,
    DropJobs,
    DropSubagents,
    DropOthers,
    Never,
}

struct Part {
    text: Line,
    short: Option<(Step, Line)>,
    dropped: Step,
}

impl Part {
    fn new(text: impl AsRef<str>, dropped: Step) -> Self {
        Self { text: Line::new(text, DIM), short: None, dropped }
    }

    fn lasting(text: Line) -> Self {
        Self { text, short: None, dropped: Step::Never }
    }

    fn or_short(self, step: Step, text: impl AsRef<str>) -> Self {
        Self { short: Some((step, Line::new(text, DIM))), ..self }
    }

    /// As it is once this step and those before it are taken.
    fn after(&self, taken: Option<Step>) -> Option<&Line> {
        match &self.short {
            _ if taken >= Some(self.dropped) => None,
            Some((step, short)) if taken >= Some(*step) => Some(short),
            _ => Some(&self.text),
        }
    }
}

impl Chat {
    /// A hint takes the place of the parts that can go, or else a row of its own.
    pub(crate) fn status(&self, width: usize) -> Vec<Line> {
        let parts = self.status_parts();
        let Some(hint) = self.status_hint() else { return vec![fitted(&parts, width)] };
        let hint = Line::new(hint, DIM);
        let beside =
            joined(parts.iter().filter_map(|part| part.after(Some(Step::DropOthers))).chain([&hint]));
        if beside.width() <= width {
            return vec![beside];
        }
        let mut rows = vec![fitted(&parts, width)];
        rows.extend(Line::new("  ", DIM).hanging().join(&hint).rows(width));
        rows
    }

    fn status_hint(&self) -> Option<&'static str> {
        match (self.on.transcript.running, self.composer.text()) {
            _ if self.about_to_leave => Some("press ctrl-c again to leave"),
            (Some(_), typed) if !typed.is_empty() => Some("enter steers this turn · tab queues the next"),
            _ => None,
        }
    }

    fn status_parts(&self) -> Vec<Part> {
        let (transcript, settings) = (&self.on.transcript, &self.on.transcript.settings);
        let model = self.model.as_ref().map(|model| &model.name).or(transcript.model.as_ref());
        let window = self.model.as_ref().and_then(|model| model.context_window);
        let context = match transcript.context {
            0 => Part::new("/help", Step::DropContext),
            tokens => {
                let share = window.and_then(|window| tokens.saturating_mul(100).checked_div(window));
                let short = share.map_or_else(|| count(tokens), |share| format!("{share}%"));
                Part::new(context_in_use(tokens, window), Step::DropContext)
                    .or_short(Step::ShortenContext, format!("ctx {short}"))
            }
        };
        let permission =
            |it: Permission| Line::new(it.name(), if it == Permission::Full { NOTICE } else { DIM });
        let goal = transcript.goal.as_ref().filter(|goal| goal.status == GoalStatus::Active);
        let subagents = transcript.subagents.running();
        let directory = Path::new(&self.on.cwd);
        let parts = [
            Some(Part::new(from_home(directory), Step::DropDirectory).or_short(
                Step::ShortenDirectory,
                one_line(&directory.file_name().unwrap_or(directory.as_os_str()).to_string_lossy()),
            )),
            model.map(|name| {
                Part::new(name, Step::DropModel)
                    .or_short(Step::DropProvider, name.rsplit('/').next().unwrap_or(name))
            }),
            settings
                .effort
                .as_ref()
                .filter(|level| !level.is_empty())
                .map(|it| Part::new(it, Step::DropEffort)),
            settings.preset.as_ref().map(|preset| Part::new(preset, Step::DropPreset)),
            settings.permission.map(permission).map(Part::lasting),
            is_planning(settings).then(|| Part::lasting(Line::new("plan mode", ACCENT))),
            goal.map(|goal| Part::new(format!("goal {}/{}", goal.rounds, goal.max_rounds), Step::DropGoal)),
            (subagents > 0).then(|| Part::new(plural(subagents, "subagent"), Step::DropSubagents)),
            self.jobs_in_brief().map(|jobs| Part::new(jobs, Step::DropJobs)),
            self.others_status().map(|others| Part::new(others, Step::DropOthers)),
            Some(context),
            transcript.tally.session_cost.map(|cost| Part::new(format!("cost {cost:.4}"), Step::DropCost)),
        ];
        parts.into_iter().flatten().collect()
    }

    /// Such as `2 jobs, 1 terminal`.
    fn jobs_in_brief(&self) -> Option<String> {
        let mut kinds = BTreeMap::<&str, usize>::new();
        self.on.polls.work.iter().for_each(|work| *kinds.entry(&work.kind).or_default() += 1);
        let counted = |(kind, number): (&str, usize)| match number {
            2.. if kind.ends_with('s') => format!("{number} {kind}es"),
            _ => plural(number, kind),
        };
        (!kinds.is_empty()).then(|| kinds.into_iter().map(counted).collect::<Vec<_>>().join(", "))
    }
}

/// With `~` for the user's home.
fn from_home(directory: &Path) -> String {
    let inside = env::home_dir().and_then(|home| directory.strip_prefix(home).ok());
    let path = inside.map_or(directory.to_owned(), |rest| Path::new("~").join(rest).components().collect());
    one_line(&path.to_string_lossy())
}

fn fitted(parts: &[Part], width: usize) -> Line {
    let shortenings = parts.iter().filter_map(|part| Some(part.short.as_ref()?.0));
    let mut steps: Vec<_> = parts.iter().map(|part| part.dropped).chain(shortenings).collect();
    steps.sort_unstable();
    let after = |taken| joined(parts.iter().filter_map(|part| part.after(taken)));
    let steps = steps.into_iter().filter(|step| *step != Step::Never);
    steps.fold(after(None), |line, step| if line.width() <= width { line } else { after(Some(step)) })
}

fn joined<'a>(parts: impl Iterator<Item = &'a Line>) -> Line {
    let line = Line::new("  ", DIM);
    parts
        .enumerate()
        .fold(line, |line, (at, part)| line.with(if at == 0 { "" } else { " · " }, DIM).join(part))
}
