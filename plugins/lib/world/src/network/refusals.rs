//! What a command was refused, and what the model is told of it.

use std::{cell::RefCell, fmt, net::SocketAddr, path::PathBuf};

/// A command that tries every address must not fill the model's context.
const KEPT: usize = 10;

#[derive(Clone, PartialEq)]
pub enum Refused {
    /// The user could not be asked, or has not answered.
    Host(String),
    /// By the user, perhaps with a note.
    DeniedHost(String, Option<String>),
    Socket(PathBuf),
    AbstractSocket(String),
    /// A query to a name server.
    Lookup,
    /// The user's own proxy.
    Relay(SocketAddr),
    /// There is a list of hosts, and no broker.
    Network,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host(host) => write!(
                f,
                "The sandbox refused the host {host}, which is not in `allowed_hosts`. To ask for it, use \
                 sandbox_allow: [\"host:{host}\"]"
            ),
            Self::DeniedHost(host, None) => write!(f, "The user denied the host {host}"),
            Self::DeniedHost(host, Some(note)) => write!(f, "The user denied the host {host}: {note}"),
            Self::Socket(path) => write!(
                f,
                "The sandbox refused the socket {path:?}, which is outside the writable paths. To ask for it, \
                 use sandbox_allow: [{path:?}]"
            ),
            Self::AbstractSocket(name) => {
                write!(f, "The sandbox refused the abstract socket {name:?}, which is not this session's")
            }
            Self::Lookup => f.write_str(
                "The sandbox refused a DNS query. With `allowed_hosts`, a program reaches a host by name only \
                 through the proxy in $HTTPS_PROXY",
            ),
            Self::Relay(address) => {
                write!(f, "The sandbox refused {address}, the user's own proxy. Use the one in $HTTPS_PROXY")
            }
            Self::Network => f.write_str(
                "The command had no network: `allowed_hosts` cannot be enforced on this machine, which does not \
                 let dshd supervise connections",
            ),
        }
    }
}

#[derive(Default)]
pub struct Refusals(RefCell<Vec<Refused>>);

impl Refusals {
    pub fn add(&self, refused: Refused) {
        let mut all = self.0.borrow_mut();
        if all.len() < KEPT && !all.contains(&refused) {
            all.push(refused);
        }
    }

    pub fn remove(&self, refused: &Refused) {
        self.0.borrow_mut().retain(|known| known != refused);
    }

    pub fn all(&self) -> Vec<Refused> {
        self.0.borrow().clone()
    }
}
