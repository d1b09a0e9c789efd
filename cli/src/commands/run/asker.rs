//! Puts a turn's questions to the person at the terminal.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    os::unix::fs::OpenOptionsExt,
};

use dshd_frontend::view::{
    Screen, question,
    text::{DIM, Line},
};
use dshd_sdk::{
    Result,
    api::approval::{Answer, OpenQuestion},
    client::Session,
};
use nix::fcntl::OFlag;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::unix::pipe::Receiver,
};

/// Whether a person can see a question and answer it. Standard input may be a pipe all the same.
pub fn is_attended() -> bool {
    io::stderr().is_terminal() && keyboard().is_ok()
}

/// Returns once the question is no longer open, whoever answered it.
pub async fn ask(session: &Session, open: &OpenQuestion, screen: &mut Screen) -> Result<()> {
    let keyboard = keyboard()?;
    // Lines that were typed before the question was shown are no answer to it.
    _ = (&keyboard).read_to_end(&mut Vec::new());
    let mut keyboard = BufReader::new(Receiver::from_file_unchecked(keyboard)?);
    screen.print(&question::statement(&open.question));
    screen.print(&question::choices(&open.question, ""));

    let mut questions = session.questions();
    let answering = async {
        let answer = loop {
            screen.print(&[Line::new(format!("  {}, then enter", question::hint(&open.question)), DIM)]);
            let mut line = Vec::new();
            if keyboard.read_until(b'\n', &mut line).await? == 0 {
                break Answer::default();
            }
            if let Some(answer) = question::answer(&open.question, &String::from_utf8_lossy(&line)) {
                break answer;
            }
        };
        session.answer(&open.id, answer).await?;
        std::future::pending().await
    };
    tokio::select! {
        _ = questions.wait_for(|all| !all.contains(open)) => Ok(()),
        failed = answering => failed,
    }
}

/// Puts the session's questions to the person while `work` runs.
pub async fn during<T>(session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
    let asking = async {
        let (mut questions, mut screen) = (session.questions(), Screen::stderr());
        while let Ok(Some(open)) =
            questions.wait_for(|all| !all.is_empty()).await.map(|all| all.first().cloned())
        {
            ask(session, &open, &mut screen).await?;
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        failed = asking => failed,
    }
}

fn keyboard() -> io::Result<File> {
    File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open("/dev/tty")
}
