//! The `web` service, and the points by which a plugin adds to the web page.

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;
use serde_json::Value;

use crate::tools::ToolResult;

contracts! {
    method(idempotent) "web.serve": ServePage => PageAddress;

    point(PanelRequest) "panels": Panel => View, streams View;
    point(CardRequest) "cards": Card => View;
}

/// Serves the page on 127.0.0.1, from now on and whenever the background service starts.
#[wire(public)]
#[derive(Default)]
pub struct ServePage {
    /// 0 takes a free one. Left out, the one that it had last, or 3080.
    pub port: Option<u16>,
    /// The directory that the page offers for a new session.
    pub cwd: String,
    /// The environment of the sessions that the page opens. It is held in memory only.
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct PageAddress {
    pub port: u16,
    /// It carries the token.
    pub url: String,
    /// Leads to `url`, once. For a command line, which other programs can read.
    pub one_time_url: String,
}

/// A panel beside the chat. Its handler is called in the session's scope: when the panel is opened,
/// when a button is pressed, and after each turn. To keep the panel live, it streams views.
#[wire(public)]
#[derive(Default)]
pub struct Panel {
    pub title: String,
}

#[wire(public)]
pub struct PanelRequest {
    pub session: String,
    /// The button that was pressed.
    pub button: Option<String>,
}

/// Draws the results of the tool whose name it has.
#[wire(public)]
#[derive(Default)]
pub struct Card {}

#[wire(public)]
pub struct CardRequest {
    pub arguments: Value,
    pub result: ToolResult,
}

/// What a panel or a card shows. It is data, so a plugin runs no code in the page.
#[wire(public)]
#[derive(Default)]
pub struct View {
    pub markdown: String,
    /// The labels of a panel's buttons.
    #[serde(default)]
    pub buttons: Vec<String>,
}
