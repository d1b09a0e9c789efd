//! Claude Code's events, and which of them happen here.

macro_rules! events {
    ($($event:ident),*) => {
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub enum Event {
            $($event,)*
        }

        const EVENTS: &[(&str, Event)] = &[$((stringify!($event), Event::$event)),*];
    };
}

events!(
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    UserPromptExpansion,
    PreToolUse,
    PreSkillShellCommand,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Notification,
    SubagentStart,
    SubagentStop,
    Stop,
    StopFailure,
    Interrupt,
    PreCompact,
    PostCompact,
    Elicitation,
    ElicitationResult
);

/// Each with the reason why its hooks never run.
const ABSENT: &[(&str, &str)] = &[
    ("Setup", "dshd has no `--init` or `--maintenance`"),
    ("PermissionDenied", "it belongs to the auto mode, which dshd does not have"),
    ("TeammateIdle", "dshd has no agent teams"),
    ("TaskCreated", "dshd has no `TaskCreate`; match `TodoWrite` in `PreToolUse`"),
    ("TaskCompleted", "dshd has no `TaskUpdate`; match `TodoWrite` in `PreToolUse`"),
    ("WorktreeCreate", "dshd makes no worktree through a hook"),
    ("WorktreeRemove", "dshd removes no worktree through a hook"),
    ("MessageDisplay", "frontends show the model's text as it is"),
    ("PreModelSwitch", "dshd has no event for a change of model"),
    ("PostModelSwitch", "dshd has no event for a change of model"),
    ("ConfigChange", "dshd has no such event; a project's changed hooks wait for `dshd trust`"),
    ("InstructionsLoaded", "dshd has no event for the reading of instructions"),
    ("CwdChanged", "dshd has no event for a change of directory"),
    ("DirectoryAdded", "dshd has no event for a further directory"),
    ("FileChanged", "dshd watches no files for hooks"),
];

/// In Claude Code, hooks of these can refuse something.
const ABSENT_GUARDS: [&str; 5] =
    ["ConfigChange", "PreModelSwitch", "TaskCompleted", "TaskCreated", "TeammateIdle"];

pub enum Named {
    Event(Event),
    Absent(String),
    /// It is near this event's name.
    Typo(Event),
    Unknown,
}

impl Event {
    /// Letter case, `_` and `-` make no difference.
    pub fn named(written: &str) -> Named {
        let plain = written.replace(['_', '-', ' '], "");
        if let Some((_, event)) = EVENTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&plain)) {
            return Named::Event(*event);
        }
        if let Some((name, why)) = ABSENT.iter().find(|(name, _)| name.eq_ignore_ascii_case(&plain)) {
            let effect =
                if ABSENT_GUARDS.contains(name) { "they never run, so they guard nothing: " } else { "" };
            return Named::Absent(format!("{effect}{why}"));
        }
        let hint = dshd_sdk::did_you_mean(&plain, EVENTS.iter().map(|(name, _)| name));
        let near = EVENTS.iter().find(|(name, _)| hint.contains(&format!("`{name}`")));
        near.map_or(Named::Unknown, |(_, event)| Named::Typo(*event))
    }

    /// Its hooks decide whether a prompt or a call goes ahead.
    pub fn is_guard(self) -> bool {
        self.is_of_prompt()
            || matches!(self, Self::PreToolUse | Self::PreSkillShellCommand | Self::PermissionRequest)
    }

    pub fn is_of_prompt(self) -> bool {
        matches!(self, Self::UserPromptSubmit | Self::UserPromptExpansion)
    }

    pub fn is_of_tool(self) -> bool {
        matches!(
            self,
            Self::PreToolUse | Self::PermissionRequest | Self::PostToolUse | Self::PostToolUseFailure
        )
    }

    pub fn is_of_elicitation(self) -> bool {
        matches!(self, Self::Elicitation | Self::ElicitationResult)
    }

    pub fn is_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    /// Whether exit code 2 is an answer, and not a failure.
    pub fn can_block(self) -> bool {
        self.takes_model() || self.is_of_elicitation() || self == Self::PreCompact
    }

    /// Whether a hook of the type `prompt` or `agent` can answer it.
    pub fn takes_model(self) -> bool {
        self.is_guard() || self.is_of_tool() || self.is_stop() || self == Self::PostToolBatch
    }

    pub fn has_matcher(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::PostToolBatch | Self::Stop | Self::Interrupt)
    }

    /// All that a matcher is tried on, where that is known. Otherwise it is empty.
    pub fn subjects(self) -> &'static [&'static str] {
        match self {
            Self::SessionStart => &["startup", "resume", "fork", "compact"],
            Self::SessionEnd => &["other"],
            Self::Notification => &["permission_prompt", "idle_prompt", "elicitation_dialog"],
            Self::PreCompact | Self::PostCompact => &["manual", "auto"],
            _ => &[],
        }
    }
}
