//! Signals, and child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStderr, ChildStdin, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that Ctrl-C or SIGTERM cancels.
pub fn cancelled_by_signal() -> io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        cancel.cancel();
    });
    Ok(token)
}

/// A child that gets SIGTERM when this value is dropped or this process dies, even by SIGKILL.
pub struct Tethered {
    child: Child,
    tether: Option<ChildStdin>,
}

impl Tethered {
    /// A command for [`Tethered::spawn`]. The child has its own process group, so that Ctrl-C
    /// reaches only its parent, which then stops things in order.
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        // The shell becomes the program, and leaves behind a reader that waits for the pipe to close.
        const SCRIPT: &str =
            r#"exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;
        let mut command = Command::new("sh");
        command.args(["-c", SCRIPT, "tether"]).arg(program).stdin(Stdio::piped()).process_group(0);
        command
    }

    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut child = command.spawn()?;
        Ok(Self { tether: child.stdin.take(), child })
    }

    /// `None` once the child is known to have ended.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr.take()
    }

    pub async fn ended(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        // Let go at once, before the process id can pass to a stranger.
        self.tether = None;
        status
    }

    pub async fn stop(&mut self) -> io::Result<ExitStatus> {
        self.tether = None;
        self.child.wait().await
    }

    pub async fn kill(&mut self) -> io::Result<()> {
        self.child.kill().await
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[tokio::test]
    async fn a_child_is_terminated_when_its_tether_closes() {
        let mut child = Tethered::spawn(Tethered::command("sleep").arg("600")).unwrap();
        assert_eq!(child.stop().await.unwrap().signal(), Some(15));
    }
}
