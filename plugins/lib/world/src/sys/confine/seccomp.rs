//! Refusing the kinds of socket that Landlock cannot govern.

use std::{collections::BTreeMap, env::consts::ARCH, io};

use nix::libc;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, a call's number with this bit set is the same call in the x32 ABI.
const X32_BIT: i64 = 0x4000_0000;

/// `None` if there is nothing to refuse.
pub struct Filter(Option<BpfProgram>);

impl Filter {
    /// `socketpair` stays allowed, since runtimes use it in the place of pipes.
    pub fn new(network: bool, unix_sockets: bool) -> Result<Self, BackendError> {
        if network && unix_sockets {
            return Ok(Self(None));
        }
        let families = [
            (libc::AF_NETLINK, true),
            (libc::AF_UNIX, unix_sockets),
            (libc::AF_INET, network),
            (libc::AF_INET6, network),
        ];
        let is_not =
            |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
        let allowed = families.into_iter().filter_map(|(family, is_allowed)| is_allowed.then_some(family));
        let other_family = SeccompRule::new(allowed.map(is_not).collect::<Result<_, _>>()?)?;
        // A call with no rules is always refused. io_uring could open sockets past this filter.
        let refused = BTreeMap::from([
            (libc::SYS_socket, vec![other_family]),
            (libc::SYS_socket | X32_BIT, Vec::new()),
            (libc::SYS_io_uring_setup, Vec::new()),
            (libc::SYS_io_uring_setup | X32_BIT, Vec::new()),
        ]);
        let refusal = SeccompAction::Errno(libc::EACCES as u32);
        let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, ARCH.try_into()?)?;
        Ok(Self(Some(filter.try_into()?)))
    }

    /// It makes system calls only.
    pub fn enforce(&self) -> io::Result<()> {
        let applied = self.0.as_deref().map_or(Ok(()), seccompiler::apply_filter);
        applied.map_err(|_| io::Error::last_os_error())
    }
}
