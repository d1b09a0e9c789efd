//! `/commit`. It commits only on the answer to a question, which no plugin and no script can give.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        approval::{Ask, Choice, Exhibit, ExhibitFormat, Question, UNATTENDED},
        commands::{CommandLine, CommandOutcome, CommandProgress},
        commit::{CommitChoice, CommitFile, CommitStatus, MakeCommit},
        rewind::FileChange,
    },
};

use crate::{draft::draft, make::Commits, status};

/// How many of the files that stay out are named.
const NAMED: usize = 10;

pub async fn run(cx: &Cx, commits: &Commits, line: CommandLine) -> Result<CommandOutcome> {
    let mut message = line.arguments;
    let text = match commit(cx, commits, line.session, &mut message).await {
        Ok(Some(text)) => return Ok(CommandOutcome::text(text)),
        Ok(None) => "No commit was made.".to_owned(),
        Err(error) if error.code == UNATTENDED => {
            return Err(Error::new(
                error.code,
                "/commit asks before it commits, and nobody is there to answer",
            ));
        }
        Err(error) if message.is_empty() || error.code == Code::CANCELLED => return Err(error),
        Err(error) => error.message,
    };
    // The message goes back to the composer, to be edited or tried again.
    Ok(CommandOutcome { draft: Some(format!("/commit {message}")), ..CommandOutcome::text(text) })
}

/// `None` if the user says no.
async fn commit(cx: &Cx, commits: &Commits, session: String, message: &mut String) -> Result<Option<String>> {
    let status = status::read(cx).await?;
    let shown = &status.shown;
    if let Some(obstacle) = shown.obstacle {
        return Err(Error::failed(status::explain(obstacle)));
    }
    let choice = |it: &CommitFile| CommitChoice {
        path: it.path.clone(),
        version: it.version.clone(),
        is_whole: false,
    };
    let files = Vec::from_iter(shown.files.iter().filter(|file| file.is_suggested).map(choice));
    if files.is_empty() {
        return Err(Error::failed(match shown.files.first() {
            None => "there is nothing to commit".to_owned(),
            Some(file) => {
                format!("{} looks secret; if it is not, commit it with `!git commit`", name(&file.path))
            }
        }));
    }
    if message.is_empty() {
        cx.progress(&CommandProgress::Status("Drafting the message".into())).await?;
        let drafted = draft(cx, session.clone(), &status, &files, CommandProgress::Output).await;
        *message = drafted.map_err(|error| {
            Error::new(error.code, format!("no message was drafted ({error}); type one: `/commit MESSAGE`"))
        })?;
        cx.progress(&CommandProgress::Status(String::new())).await?;
    }
    let answer =
        cx.without_deadline(async { cx.call(Ask { question: question(shown, message) }).await }).await?;
    if !answer.is("commit") {
        return Ok(None);
    }
    let request = MakeCommit { session, state: shown.state.clone(), files, message: message.clone() };
    let made = commits.make(cx, &request, CommandProgress::Output).await?;
    let warning = made.warning.map(|warning| format!("\n{warning}")).unwrap_or_default();
    Ok(Some(format!("Committed {}: {}{warning}", made.id, made.subject)))
}

fn question(status: &CommitStatus, message: &str) -> Question {
    let (taken, left): (Vec<_>, Vec<_>) = status.files.iter().partition(|file| file.is_suggested);
    let mut texts = vec![message.to_owned(), lines("Goes in:", taken.iter().map(|file| row(file)))];
    let more = left.len().saturating_sub(NAMED) + status.left_out;
    if !left.is_empty() || more > 0 {
        let named = left.iter().take(NAMED).map(|file| row(file));
        texts.push(lines("Stays out:", named.chain((more > 0).then(|| format!("and {more} more")))));
    }
    if !status.programs.is_empty() {
        let note = |is_in_work_tree| if is_in_work_tree { " (the agent can change this file)" } else { "" };
        let programs = status.programs.iter().map(|it| name(&it.name) + note(it.is_in_work_tree));
        texts.push(lines("Runs outside the sandbox, and may run files that the agent wrote:", programs));
    }
    let title = match (&status.branch, &status.head) {
        (Some(branch), Some(_)) => format!("Commit to `{branch}`?"),
        (Some(branch), None) => format!("Make the first commit of `{branch}`?"),
        (None, _) => "Commit on a detached HEAD, which is on no branch?".to_owned(),
    };
    Question {
        title,
        exhibits: texts.into_iter().map(|text| Exhibit { format: ExhibitFormat::Text, text }).collect(),
        choices: vec![Choice::new("commit", "Commit"), Choice::new("edit", "No, or edit the message")],
        ..Question::default()
    }
}

fn lines(heading: &str, rows: impl Iterator<Item = String>) -> String {
    rows.fold(heading.to_owned(), |text, row| text + "\n  " + &row)
}

fn row(file: &CommitFile) -> String {
    let mark = match file.change {
        FileChange::Added => 'A',
        FileChange::Deleted => 'D',
        FileChange::Modified | FileChange::Renamed => 'M',
    };
    let note = match file {
        CommitFile { is_suggested: false, looks_secret: true, .. } => " (looks secret)",
        CommitFile { is_staged: true, is_unstaged: true, .. } => " (only its staged part)",
        _ => "",
    };
    format!("{mark} {}{note}", name(&file.path))
}

/// A line break in a name must not pass for a line of the list.
fn name(text: &str) -> String {
    if text.contains(char::is_control) { format!("{text:?}") } else { text.to_owned() }
}
