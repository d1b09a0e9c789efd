//! How much of the catalogue holds for a model at a given server.

use url::Url;

use crate::{
    catalogue::{self, Facts},
    config::Config,
    vendor::{CHAT, Vendor},
};

/// The endings of names that only a private network has.
const PRIVATE: [&str; 7] = [".localhost", ".local", ".lan", ".internal", ".home", ".home.arpa", ".ts.net"];

/// At a vendor's host, all that its part of the catalogue says. So too for one of a vendor's own models behind its
/// provider's base URL. Any other server has prices and limits of output of its own, and on a local one a model may have
/// any name and any window.
pub fn facts(config: &Config, row: Option<&Vendor>, url: Option<&str>, adapter: &str, model: &str) -> Facts {
    let Some(url) = url else { return Facts::default() };
    let host = config.vendor_at(url);
    if let Some(vendor) = host.or(row.filter(|row| catalogue::find(&row.name, model).is_some())) {
        let unlisted = || Facts { context_window: vendor.context_window, ..Facts::default() };
        let mut facts = catalogue::find(&vendor.name, model).unwrap_or_else(unlisted);
        // An adapter that knows the limit sends one, and only the row's adapter knows what the vendor calls it.
        if vendor.adapter() != adapter {
            facts.output_limit = None;
            facts.reasoning.take_if(|_| host.is_none());
        }
        return facts;
    }
    // A gateway puts words of its own before the maker's name of a model.
    let bare = model.rsplit('/').next().unwrap_or(model);
    let mut makers = config.vendors.values().filter(|vendor| vendor.is_maker);
    let found = makers.find_map(|vendor| Some((vendor, catalogue::find(&vendor.name, bare)?)));
    let Some((vendor, facts)) = found else { return Facts::default() };
    // Each chat-completions server has its own fields for reasoning. The other formats have one way.
    let speaks_alike =
        vendor.adapter() == adapter && (adapter != CHAT || row.is_some_and(|row| row.name == vendor.name));
    Facts {
        context_window: facts.context_window.filter(|_| is_public(url)),
        reasoning: facts.reasoning.filter(|_| speaks_alike),
        ..Facts::default()
    }
}

fn is_public(url: &str) -> bool {
    let is_public = |name: &str| name.contains('.') && !PRIVATE.iter().any(|ending| name.ends_with(ending));
    Url::parse(url).is_ok_and(|url| url.scheme() == "https" && url.domain().is_some_and(is_public))
}
