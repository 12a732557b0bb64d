//! Things that are set up by a command and must be taken down by another, such as containers.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The stand-in image that has Java and a shell.
pub const JAVA_IMAGE: &str = "tidegate-stand-in-flink";

/// What a command prints.
pub fn run(words: &[&str]) -> Result<String> {
    let output =
        Command::new(words[0]).args(&words[1..]).output().with_context(|| words[0].to_owned())?;
    ensure!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Commands that run, last first, when this is dropped.
#[derive(Default)]
pub struct Undo(Vec<Vec<String>>);

impl Undo {
    pub fn by(&mut self, words: &[&str]) {
        self.0.push(words.iter().map(ToString::to_string).collect());
    }

    /// Creates a container that is removed again. `arguments` end with the image and its command.
    /// It runs as root, because the folders that a test mounts are closed to the image's own user.
    pub fn container(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let id = run(&[&["docker", "create", "--user=root", "--name", name], arguments].concat())?;
        self.by(&["docker", "rm", "--force", "--volumes", &id]);
        Ok(())
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        for words in self.0.iter().rev() {
            if let Err(error) = run(&Vec::from_iter(words.iter().map(String::as_str))) {
                eprintln!("{error:#}");
            }
        }
    }
}

pub fn is_running(container: &str) -> Result<bool> {
    Ok(run(&["docker", "inspect", "--format", "{{.State.Running}}", container])? == "true")
}
