//! The steps of setting a model up, and their keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dshd_frontend::view::text::{ACCENT, BAD, BOLD, DIM, Line, NOTICE, PLAIN};
use dshd_sdk::api::{
    local::LocalPlan,
    login::{Credentials, KnownProvider},
};

use super::{State, calls::Waiting};
use crate::{
    Chat,
    panels::{
        Flow, Frame, Panel,
        menu::{Item, Menu},
    },
    typing::{composer::Composer, keys::Key},
};

const MENU_ROWS: usize = 11;

/// A paste of one longer word into a list's filter may be a key, which must not be shown.
const FILTER_CHARS: usize = 20;

/// The values of two rows that are no provider. No provider has a slash in its name.
const ANY_SERVER: &str = "/server";
const DOWNLOAD: &str = "/download";

#[derive(Default)]
pub struct Login {
    step: Step,
    /// What has gone wrong, or why a key press did nothing. It stays until the next step.
    pub(super) problem: Option<String>,
    pub(super) waiting: Option<Waiting>,
    pub(super) providers: Vec<KnownProvider>,
    /// Absent for a server that is given by its address alone.
    pub(super) provider: Option<KnownProvider>,
    pub(super) credentials: Credentials,
    /// A filter or an address.
    input: Composer,
    /// It is never drawn, and is kept apart from all that could draw or save it.
    key: String,
}

#[derive(Default)]
pub enum Step {
    #[default]
    Opening,
    Provider(Menu),
    Address,
    Key,
    Model(Menu),
    Download(LocalPlan),
}

impl Login {
    pub(super) fn go(&mut self, step: Step, problem: Option<String>) {
        let typed = match (&self.step, &step) {
            (Step::Opening, Step::Provider(_)) => self.input.take(),
            (_, Step::Address) => self.credentials.base_url.clone().unwrap_or_default(),
            _ => String::new(),
        };
        (self.step, self.problem, self.input, self.key) = (step, problem, Composer::default(), String::new());
        self.input.insert(&typed);
        self.filter();
    }

    pub(super) fn show_providers(&mut self, problem: Option<String>) {
        let row =
            |value: &str, label: &str, note: &str| Item { label: label.to_owned(), ..Item::new(value, note) };
        let item = |provider: &KnownProvider| {
            let note = match provider {
                KnownProvider { has_key: true, .. } => "has a key",
                KnownProvider { is_local: true, .. } => "local server",
                _ => "",
            };
            row(&provider.name, &provider.title, note)
        };
        let (common, rest): (Vec<_>, Vec<_>) = self.providers.iter().partition(|provider| provider.is_common);
        let own = [row(ANY_SERVER, "Any server, by URL", ""), row(DOWNLOAD, "Download a local model", "")];
        let items = common.into_iter().map(item).chain(own).chain(rest.into_iter().map(item)).collect();
        self.go(Step::Provider(Menu::new(items)), problem);
    }

    pub(super) fn choose_provider(&mut self, chat: &Chat, name: &str) {
        self.provider = self.providers.iter().find(|provider| provider.name == name).cloned();
        let provider = self.provider.as_ref().map(|provider| provider.name.clone());
        (self.credentials.provider, self.credentials.base_url, self.credentials.key) = (provider, None, None);
        match &self.provider {
            None if name == DOWNLOAD => self.plan_download(chat),
            Some(KnownProvider { is_local: false, origin: Some(_), .. }) => self.go(Step::Key, None),
            _ => self.go(Step::Address, None),
        }
    }

    fn enter(&mut self, chat: &Chat) {
        let typed = self.input.text().trim().to_owned();
        match &self.step {
            Step::Opening => {}
            Step::Provider(menu) => match menu.selected().map(|item| item.value.clone()) {
                Some(name) => self.choose_provider(chat, &name),
                None => self.refuse("No provider matches. For another one, choose \"Any server, by URL\""),
            },
            Step::Address => {
                let has_default = self.provider.as_ref().is_some_and(|provider| provider.origin.is_some());
                if typed.is_empty() && !has_default {
                    return self.refuse("Type the address first");
                }
                (self.credentials.base_url, self.credentials.key) =
                    (Some(typed).filter(|it| !it.is_empty()), None);
                match &self.provider {
                    Some(provider) if provider.needs_key => self.go(Step::Key, None),
                    _ => self.list_models(chat),
                }
            }
            Step::Key if self.key.trim().is_empty() => {
                if !self.may_skip_key() {
                    return self.refuse("Paste the key first");
                }
                self.credentials.key = None;
                self.list_models(chat);
            }
            Step::Key => {
                self.credentials.key = Some(std::mem::take(&mut self.key));
                self.list_models(chat);
            }
            // A server need not list all the models that it has.
            Step::Model(menu) => match menu.selected().map_or(typed, |item| item.value.clone()) {
                model if model.is_empty() => self.refuse("Type the model's name first"),
                model => self.connect(chat, model),
            },
            Step::Download(plan) => self.download(chat, plan.clone()),
        }
    }

    fn may_skip_key(&self) -> bool {
        let is_at_own_address = self.credentials.base_url.is_none();
        self.provider.as_ref().is_some_and(|it| is_at_own_address && (it.has_key || !it.needs_key))
    }

    fn refuse(&mut self, why: &str) {
        self.problem = Some(why.to_owned());
    }

    fn filter(&mut self) {
        if let Step::Provider(menu) | Step::Model(menu) = &mut self.step {
            menu.filter(self.input.text());
        }
    }

    fn edit_key(&mut self, key: Key, KeyEvent { code, modifiers, .. }: KeyEvent) {
        match (key, code) {
            (Key::Control('u' | 'w'), _) => self.key.clear(),
            (Key::Control('h'), _) | (_, KeyCode::Backspace) => _ = self.key.pop(),
            (Key::Other, KeyCode::Char(c)) if !modifiers.contains(KeyModifiers::ALT) => self.key.push(c),
            _ => self.refuse("Paste or type the key. Backspace and ctrl-u delete"),
        }
    }

    /// The title, the text beneath it, and the keys.
    fn wording(&self, chat: &Chat) -> (String, String, &'static str) {
        let title = self.provider.as_ref().map_or("the server", |provider| &provider.title);
        let origin = self.provider.as_ref().and_then(|provider| provider.origin.as_deref());
        match &self.step {
            Step::Opening | Step::Provider(_) => {
                let text = match (&chat.first_run.state, chat.first_run.held.is_empty()) {
                    (State::NotSetUp, false) => "Your message is sent once a model is set up.",
                    (State::NotSetUp, true) => "dshd needs a model to work with.",
                    _ => "",
                };
                ("Choose a provider".into(), text.into(), "type to filter · enter chooses · esc closes")
            }
            Step::Address => {
                let text = match (origin, &self.provider) {
                    (Some(origin), _) => format!("Enter alone takes {origin}"),
                    (None, Some(_)) => "Your endpoint, or the name of the resource".into(),
                    (None, None) => "A chat-completions server, such as http://localhost:8080/v1".into(),
                };
                (format!("Address of {title}"), text, "enter connects · esc goes back")
            }
            Step::Key => {
                let place = self.credentials.base_url.as_deref().or(origin).unwrap_or_default();
                let skip = match &self.provider {
                    Some(provider) if self.may_skip_key() && provider.has_key => {
                        " Enter alone keeps the key that it has."
                    }
                    _ if self.may_skip_key() => " Enter alone uses none.",
                    _ => "",
                };
                let text = format!("It is not shown, and goes only to {place}.{skip}");
                (format!("Key for {title}"), text, "enter checks it · esc goes back")
            }
            Step::Model(_) => {
                let keys = "type to filter, or any name · enter chooses · esc goes back";
                (format!("Choose a model of {title}"), String::new(), keys)
            }
            Step::Download(plan) => {
                let keys = if plan.url.is_some() {
                    "enter downloads it · esc goes back"
                } else {
                    "enter uses it · esc goes back"
                };
                ("A model on this machine".into(), dshd_frontend::local::describe(plan), keys)
            }
        }
    }
}

impl Panel for Login {
    fn is_full_screen(&self) -> bool {
        false
    }

    fn frame(&mut self, chat: &Chat, width: usize, height: usize) -> Frame {
        let wrapped = |text: &str, style| -> Vec<Line> {
            Line::marked(Line::default(), text, style).iter().flat_map(|line| line.rows(width)).collect()
        };
        let (title, text, keys) = self.wording(chat);
        let mut below = match (&self.waiting, &self.problem) {
            (Some(waiting), _) => wrapped(&format!("{} · esc stops", waiting.what), NOTICE),
            (None, problem) => {
                let mut rows = wrapped(problem.as_deref().unwrap_or_default(), BAD);
                rows.truncate(height / 2);
                [rows, wrapped(keys, DIM)].concat()
            }
        };
        let mut rows = [wrapped(&title, BOLD), wrapped(&text, PLAIN)].concat();
        // In a low window, the text gives way to the input and to what is wrong.
        rows.truncate(height.saturating_sub(below.len() + 2).max(1));
        let (typed, (row, column)) = match self.step {
            Step::Download(_) => (Vec::new(), (0, 0)),
            Step::Key => {
                let dots = "•".repeat(self.key.chars().count().min(width.saturating_sub(3)));
                let line = Line::new("› ", ACCENT).with(dots, PLAIN);
                let end = line.width();
                (vec![line], (0, end))
            }
            _ => self.input.rows(width, 2),
        };
        let cursor = (!typed.is_empty()).then_some((rows.len() + row, column));
        rows.extend(typed);
        if let Step::Provider(menu) | Step::Model(menu) = &self.step {
            rows.extend(
                menu.rows(width, height.saturating_sub(rows.len() + below.len()).clamp(1, MENU_ROWS)),
            );
            if menu.selected().is_none() && !self.input.text().is_empty() {
                let is_model = matches!(self.step, Step::Model(_));
                rows.push(Line::new(
                    if is_model { "  enter tries this name" } else { "  nothing matches" },
                    DIM,
                ));
            }
        }
        rows.append(&mut below);
        Frame { rows, cursor }
    }

    fn key(&mut self, chat: &mut Chat, key: Key, event: KeyEvent) -> Flow {
        let is_first = matches!(self.step, Step::Opening)
            || matches!(self.step, Step::Provider(_)) && self.waiting.is_none();
        match (key, &mut self.step) {
            (Key::Control('c' | 'd') | Key::Escape, _) if key != Key::Escape || is_first => {
                chat.login_closed();
                return Flow::Close;
            }
            (Key::Escape, _) if self.waiting.is_some() => self.waiting = None,
            (Key::Escape, _) => self.show_providers(None),
            (Key::Enter | Key::Tab, Step::Opening) => self.remind(),
            // Keys that are typed ahead go to the filter.
            (_, Step::Opening) => chat.hint = self.input.edit(event).err(),
            _ if self.waiting.is_some() => self.remind(),
            (Key::Enter, _) | (Key::Tab, Step::Provider(_) | Step::Model(_)) => self.enter(chat),
            (Key::Row(step), Step::Provider(menu) | Step::Model(menu)) => menu.step(step),
            (_, Step::Key) => self.edit_key(key, event),
            (_, Step::Download(_)) => self.refuse("Press enter to go on, or esc to go back"),
            (Key::Row(_) | Key::Tab | Key::NewLine, _) => self.refuse("That key does nothing here"),
            _ => {
                chat.hint = self.input.edit(event).err();
                self.filter();
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, _: &mut Chat, text: &str) {
        let text = text.trim();
        match self.step {
            Step::Opening | Step::Provider(_) if text.chars().count() > FILTER_CHARS => {
                self.refuse("Choose a provider first. The key comes next");
            }
            _ if self.waiting.is_some() => self.remind(),
            Step::Key => self.key.push_str(text),
            Step::Download(_) => self.refuse("Press enter to go on, or esc to go back"),
            _ if text.contains('\n') => self.refuse("Paste one line"),
            _ => {
                self.input.insert(text);
                self.filter();
            }
        }
    }
}
