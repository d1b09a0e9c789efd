//! A request as the log has it, and the edits of its images.

use dshd_sdk::{
    Cx, Result,
    api::{
        content::{Block, Image, Message},
        llm::Header,
        log::{Edit, Places},
        sessions::{GetHistory, Size},
    },
};

use crate::ladder::{Facts, Picture};

/// What the model gets in an image's place.
pub const OLD_IMAGE: &str =
    "[An older image is left out here: the model's server takes only so much at once.]";
pub const BAD_IMAGE: &str = "[An image is left out here: the model's server refused it.]";

#[derive(Clone, Default)]
pub struct Request {
    pub header: Header,
    /// Each with its place.
    messages: Vec<(u64, Message)>,
}

impl Request {
    pub async fn read(cx: &Cx, session: &str, position: u64) -> Result<Self> {
        let (mut request, mut since) = (Self::default(), None);
        loop {
            let page = cx.call(GetHistory { session: session.to_owned(), position, since }).await?;
            if let Some(header) = page.header {
                request = Self { header, messages: Vec::new() };
            }
            request.messages.extend(page.places.into_iter().zip(page.messages));
            if !page.more {
                return Ok(request);
            }
            since = Some(page.cursor);
        }
    }

    /// Oldest first.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.messages.iter().flat_map(|(_, message)| images_of(message))
    }

    pub fn facts(&self, size: Size) -> Facts {
        let is_own = |message: &Message| matches!(message, Message::Assistant { model, .. } if *model == self.header.model);
        let unseen =
            self.messages.iter().rposition(|(_, message)| is_own(message)).map_or(0, |last| last + 1);
        let images = self.messages.iter().enumerate().flat_map(|(index, (_, message))| {
            images_of(message).map(move |_| Picture { bytes: 0, is_new: index >= unseen })
        });
        let has_reasoning = |message: &Message| match message {
            Message::Assistant { content, .. } if is_own(message) => {
                content.iter().any(|block| match block {
                    Block::Text { replay, .. } => replay.is_some(),
                    Block::ToolCall(call) => call.replay.is_some(),
                    Block::Reasoning { .. } => true,
                    Block::Image(_) => false,
                })
            }
            _ => false,
        };
        let has_odd_roles = self.messages[unseen..].windows(2).any(|pair| {
            matches!(
                (&pair[0].1, &pair[1].1),
                (Message::User { .. } | Message::Tool { .. }, Message::User { .. })
            )
        });
        Facts {
            header: self.header.clone(),
            size,
            images: images.collect(),
            has_reasoning: self.messages.iter().any(|(_, message)| has_reasoning(message)),
            has_odd_roles,
            ..Facts::default()
        }
    }

    /// Puts a note in the place of each image whose index is chosen.
    pub fn leave_out_images(&mut self, note: &str, is_chosen: impl Fn(usize) -> bool) {
        let blocks = self.messages.iter_mut().flat_map(|(_, message)| input_mut(message));
        for (index, block) in blocks.filter(|block| matches!(block, Block::Image(_))).enumerate() {
            if is_chosen(index) {
                *block = Block::text(note);
            }
        }
    }

    /// With the header and the images that it had earlier. What others have changed since then stays.
    pub fn undone(&self, earlier: Self) -> Self {
        let (mut messages, notes) = (self.messages.clone(), [OLD_IMAGE, BAD_IMAGE].map(Block::text));
        for group in messages.chunk_by_mut(|a, b| a.0 == b.0) {
            let place = group[0].0;
            let from = earlier.messages.partition_point(|(old, _)| *old < place);
            let old_group = earlier.messages[from..].iter().take_while(|(old, _)| *old == place);
            for ((_, message), (_, old)) in group.iter_mut().zip(old_group) {
                for (block, old) in input_mut(message).iter_mut().zip(input(old)) {
                    if matches!(old, Block::Image(_)) && notes.contains(block) {
                        block.clone_from(old);
                    }
                }
            }
        }
        Self { header: earlier.header, messages }
    }

    /// `target` has the same places. An edit replaces all the messages of its place.
    pub fn edits_to(&self, target: &Self) -> Vec<Edit> {
        let [old, new] = [self, target].map(|request| request.messages.chunk_by(|a, b| a.0 == b.0));
        let edit = |(_, new): (_, &[(u64, Message)])| Edit {
            range: Places { from: new[0].0, to: new[0].0 },
            messages: new.iter().map(|(_, message)| message.clone()).collect(),
        };
        old.zip(new).filter(|(old, new)| old != new).map(edit).collect()
    }
}

fn images_of(message: &Message) -> impl Iterator<Item = &Image> {
    input(message).iter().filter_map(|block| match block {
        Block::Image(image) => Some(image),
        _ => None,
    })
}

/// Adapters send no images of the model's own messages.
fn input(message: &Message) -> &[Block] {
    match message {
        Message::User { content } | Message::Tool { content, .. } => content,
        Message::Assistant { .. } => &[],
    }
}

fn input_mut(message: &mut Message) -> &mut [Block] {
    match message {
        Message::User { content } | Message::Tool { content, .. } => content,
        Message::Assistant { .. } => &mut [],
    }
}
