//! The far side: this machine's files and processes, on standard input and output.

use std::{cell::RefCell, collections::HashMap, process::ExitCode, rc::Rc, time::Duration};

use dshd_protocol::RELEASE;
use dshd_sdk::{
    Cx, Declare, Definition, Error, Plugin, Result,
    api::{agents::Work, sandbox::Policy},
    contracts,
    home::expand_tilde,
    kernel::Initialize,
    open_files, wire,
};
use dshd_world::{Files, FilesConfig, Policies, Processes, ProcessesConfig};
use tokio::time::sleep;

/// The argument that makes the executable the far side.
pub const ROLE: &str = "world";

/// Serves until the link ends, and then kills every command, since nobody could stop one later.
pub fn serve_far_side() -> ExitCode {
    // If this fails, it can only run fewer commands at once.
    _ = open_files::raise();
    let code = Definition::of::<FarSide>().serve();
    dshd_world::end_all();
    code
}

// Both ends are of one release, so these are no part of the public wire.
contracts! {
    method "world.policy": SetPolicy => ();
    method "world.clear": Clear => ();
    method "world.leftRunning": LeftRunning => Vec<Work>;
    method "world.watch": Watch => (), streams ();
}

/// How many heartbeats each side sends in one `timeout_ms`.
pub const HEARTBEATS: u32 = 4;

/// Streams heartbeats, and ends the far side once the link has gone silent.
#[wire]
pub struct Watch {
    pub timeout_ms: u64,
}

#[wire]
pub struct SetPolicy {
    pub policy: Policy,
}

/// What the commands of the call's scope have left running.
#[wire]
pub struct LeftRunning {
    pub session: String,
}

/// The scope has closed.
#[wire]
pub struct Clear {
    pub scope: String,
}

#[wire]
#[derive(Default)]
#[serde(default)]
pub struct FarConfig {
    pub fs: FilesConfig,
    pub subprocess: ProcessesConfig,
}

struct FarSide {
    files: Files,
    processes: Processes,
    policies: Rc<RefCell<HashMap<String, Policy>>>,
}

impl Plugin for FarSide {
    type Config = FarConfig;

    fn declare(declare: &mut Declare<Self>) {
        Files::declare(declare, |far| &far.files);
        Processes::declare(declare, |far| &far.processes);
        declare.serve(async |far, _, SetPolicy { policy }| {
            far.policies.borrow_mut().insert(policy.scope.clone(), policy);
            Ok(())
        });
        declare.serve(async |_, cx, call| watch(cx, call).await);
        declare.serve(async |far, cx, LeftRunning { session }| {
            Ok(far.processes.left_running(cx.scope(), &session))
        });
        declare.serve(async |far, _, Clear { scope }| {
            far.policies.borrow_mut().remove(&scope);
            far.processes.clear(&scope).await;
            Ok(())
        });
    }

    async fn initialize(config: FarConfig, init: Initialize) -> Result<Self> {
        // Another release might pass over a rule of the policy that it does not know.
        if init.release != RELEASE {
            return Err(Error::failed(format!("the dshd there is release {RELEASE}")));
        }
        let policies = Rc::default();
        let sent = Policies::Sent(Rc::clone(&policies));
        let data_dir = expand_tilde("~/.dshd/data/subprocess".as_ref());
        let files = Files::new(config.fs, sent.clone());
        Ok(Self { files, processes: Processes::new(config.subprocess, sent, data_dir)?, policies })
    }
}

/// The near side gives the link up after two time-outs, and then runs its next commands over a new
/// one. So the old ones are ended before that.
async fn watch(cx: Cx, Watch { timeout_ms }: Watch) -> Result<()> {
    let timeout = Duration::from_millis(timeout_ms);
    let heartbeats = async {
        while cx.progress(&()).await.is_ok() {
            sleep(timeout / HEARTBEATS).await;
        }
    };
    tokio::select! {
        () = heartbeats => Ok(()),
        () = cx.silence(timeout * 3 / 2) => {
            dshd_world::end_all();
            std::process::exit(1)
        }
    }
}
