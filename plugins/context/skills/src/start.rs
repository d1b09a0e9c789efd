//! Starting a skill: its instructions with all filled in, and what other plugins make of its keys.

use std::path::Path;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::SessionData,
        log::{Kept, Notice},
        sessions::{Append, GetState},
        setup::PartStatus,
        skills::{KeysUse, SkillKeys, SkillStart},
    },
};
use indexmap::IndexMap;

use crate::{
    catalog::{Catalog, Skill, sentence},
    disk::text,
    inserts::Inserts,
    review::{Commands, Review},
    shell,
    template::{Segment, Values, segments},
};

/// How many skills one line may start, as in `/a /b ARGUMENTS`.
const MAX_STACKED: usize = 6;

pub struct Starting<'a> {
    pub cx: &'a Cx,
    pub data: &'a SessionData,
    pub catalog: &'a Catalog,
    /// The call of the tool `skill`. Absent if the user starts it.
    pub call_id: Option<&'a str>,
}

impl Starting<'_> {
    /// Gives the text for the model.
    pub async fn start(&self, first: &Skill, mut arguments: &str) -> Result<String> {
        let mut stack = vec![(first, self.admit(first).await?)];
        while self.call_id.is_none() && stack.len() < MAX_STACKED && !stack[0].1.runs_apart {
            let (word, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
            let next = word.strip_prefix('/').and_then(|name| self.catalog.skills.get(name));
            let Some(next) = next.filter(|skill| skill.is_for_user()) else { break };
            let review = self.admit(next).await?;
            if review.runs_apart {
                break;
            }
            stack.push((next, review));
            arguments = rest.trim_start();
        }

        let (mut texts, mut kept) = (Vec::new(), Vec::new());
        let mut inserts = Inserts::new(self.cx, &self.data.session, self.call_id);
        for (skill, review) in &stack {
            let rendered = self.render(skill, review, arguments, &mut inserts).await;
            let (instructions, files) = rendered.map_err(|error| not_started(skill, error))?;
            texts.push(format!("{instructions}{files}"));
            kept.extend((!review.runs_apart).then(|| keep(skill, instructions)));
        }
        let mut text = texts.join("\n\n");
        for (skill, Review { handlers, usage, .. }) in stack {
            for handler in handlers {
                let (arguments, call_id) = (arguments.to_owned(), self.call_id.map(Into::into));
                let start = Some(SkillStart { text: text.clone(), arguments, call_id });
                let answer = self.cx.invoke::<SkillKeys>(&handler, &KeysUse { start, ..usage.clone() }).await;
                text = answer.map_err(|error| not_started(skill, error))?.text.unwrap_or(text);
            }
        }
        if !kept.is_empty() {
            self.cx.call(Append::new(&self.data.session, kept)).await?;
        }
        Ok(text)
    }

    /// Tells the user what is left out, and fails if the skill must not start without it.
    async fn admit(&self, skill: &Skill) -> Result<Review> {
        let review = Review::of(self.cx, self.data, skill, self.catalog, false).await?;
        if let Some(why) = &review.refusal {
            return Err(not_started(skill, Error::new(Code::FORBIDDEN, why)));
        }
        let told = review.parts.iter().filter(|part| part.status >= PartStatus::LeftOut);
        let notices: Vec<_> = told.map(|part| Notice::once(sentence(part))).collect();
        if !notices.is_empty() {
            self.cx.call(Append::new(&self.data.session, notices)).await?;
        }
        Ok(review)
    }

    /// Gives the instructions, and then the files that they name.
    async fn render(
        &self,
        skill: &Skill,
        review: &Review,
        arguments: &str,
        inserts: &mut Inserts<'_>,
    ) -> Result<(String, String)> {
        let (body, mut variables) = (skill.parsed.body.trim(), review.usage.variables.clone());
        if body.contains("${CLAUDE_EFFORT}") {
            let set = self.cx.call(GetState { session: self.data.session.clone() }).await?.settings.effort;
            let effort = set.filter(|level| !level.is_empty()).unwrap_or_else(|| "default".into());
            variables.insert("CLAUDE_EFFORT".into(), effort);
        }
        let values = Values::new(arguments, skill.parsed.arguments.clone(), variables);
        let segments = segments(body);
        // No command runs unless all of them can.
        let fill = |segment: &Segment| match segment {
            Segment::Command(command) if review.commands == Commands::Run => shell::fill(command, &values),
            Segment::Command(text) | Segment::Text(text) => Ok(values.fill(text)),
        };
        let filled = segments.iter().map(fill).collect::<Result<Vec<_>>>()?;

        let folder = skill.path().parent().filter(|_| !skill.is_command());
        let place =
            folder.map(|folder| format!(" Its files are in {}.", folder.display())).unwrap_or_default();
        let (mut instructions, mut written) = (format!("Follow {}.{place}\n\n", skill.what()), String::new());
        for (segment, text) in segments.iter().zip(filled) {
            instructions += &match (segment, review.commands) {
                (Segment::Text(_), _) => {
                    written += &format!("{text}\n");
                    text
                }
                (_, Commands::Run) => inserts.output(&skill.name, &text).await?,
                (_, Commands::Untrusted) => format!("[`{text}` was not run, since its file is not trusted]"),
                (_, Commands::Off) => {
                    "[a command was not run, since the user's settings turn them off]".into()
                }
            };
        }
        if !values.are_all_in(body) {
            instructions += &format!("\n\nARGUMENTS: {arguments}");
            written += arguments;
        }
        Ok((instructions, inserts.files(&written, folder).await?))
    }
}

/// What `${NAME}` stands for in a skill's file.
pub fn variables(file: &Path, project: &Path, session: &str) -> IndexMap<String, String> {
    let values = [
        ("CLAUDE_SKILL_DIR", file.parent().map(text).unwrap_or_default()),
        ("CLAUDE_PROJECT_DIR", text(project)),
        ("CLAUDE_SESSION_ID", session.to_owned()),
    ];
    values.map(|(name, value)| (name.to_owned(), value)).into()
}

/// Making room keeps a skill's instructions.
fn keep(skill: &Skill, text: String) -> Kept {
    let remedy = match skill.is_for_model() {
        true => "Load the skill again if you still need it.",
        false => "Ask the user to start the skill again if you still need it.",
    };
    Kept { name: skill.what(), text, remedy: Some(remedy.to_owned()) }
}

fn not_started(skill: &Skill, error: Error) -> Error {
    // To a frontend, `NOT_FOUND` means that there is no such command.
    let code = if error.code == Code::NOT_FOUND { Code::FAILED } else { error.code };
    Error::new(code, format!("{} failed: {error}", skill.what()))
}
