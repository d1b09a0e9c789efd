//! Esc Esc: going back to an earlier message, to edit it.

use dshd_frontend::terminal::one_line;
use dshd_sdk::{
    Result,
    api::{
        log::Delivery,
        rewind::{ListTurns, PastTurn},
    },
    client::Session,
};

use crate::{Chat, panels::menu::Item};

/// More of a message would not be shown in a menu.
const LABEL_BYTES: usize = 400;

impl Chat {
    pub(crate) fn pick_earlier_message(&mut self) {
        self.choose("Edit an earlier message", String::new(), messages(self.session()), Self::go_back);
    }

    /// Asks about the files only if the agent has done something to them since.
    fn go_back(&mut self, value: String) {
        let Some(turn) = value.strip_suffix(" acted") else {
            return self.rewind(format!("{value} conversation"));
        };
        let item = |part: &str, label: &str| Item {
            label: label.to_owned(),
            ..Item::new(format!("{turn} {part}"), "")
        };
        let items = vec![
            item("both", "The conversation and the files"),
            item("conversation", "Only the conversation"),
        ];
        self.choose("Take back", String::new(), async { Ok(items) }, Self::rewind);
    }

    /// `/rewind` gives the message back as the draft.
    fn rewind(&mut self, arguments: String) {
        self.forward(format!("/rewind {arguments}"), Delivery::Queue);
    }
}

/// The user's messages that the conversation still has, the latest first.
async fn messages(session: Session) -> Result<Vec<Item>> {
    let (mut items, mut has_acted) = (Vec::new(), false);
    for past in session.call(ListTurns { session: session.id().to_owned() }).await?.into_iter().rev() {
        let PastTurn { turn, input, acted, source, is_rewound } = past;
        has_acted |= acted;
        if source.is_none() && !is_rewound {
            let value = if has_acted { format!("{turn} acted") } else { turn.to_string() };
            let label = one_line(&input[..input.floor_char_boundary(LABEL_BYTES)]);
            items.push(Item { label, ..Item::new(value, "") });
        }
    }
    Ok(items)
}
