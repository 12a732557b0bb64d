//! The token that every order needs, and how its owner learns it.

use std::io::{ErrorKind, IsTerminal, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use config::{Config, Secret};
use rand::distr::{Alphanumeric, SampleString};
use url::form_urlencoded::byte_serialize;

const SHORTEST: usize = 16;

#[derive(Debug, PartialEq)]
pub struct Token {
    pub secret: Secret,
    /// Where the console keeps a token of its own making. `None` if the settings give one.
    pub generated: Option<PathBuf>,
}

impl Token {
    pub fn load(config: &Config) -> Result<Self> {
        let token = match Secret::or_file(&config.console.token, &config.console.token_file)? {
            Some(secret) => Self { secret, generated: None },
            None => Self::generated(config.data_dir.join(fleet::CONSOLE).join("token"))?,
        };
        let text = token.secret.expose();
        ensure!(
            text.len() >= SHORTEST && text.bytes().all(|it| it.is_ascii_graphic()),
            "the console's token must be at least {SHORTEST} ASCII characters, with no space"
        );
        Ok(token)
    }

    fn generated(path: PathBuf) -> Result<Self> {
        if !path.exists() {
            create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        }
        // The group is left to the owner: Kubernetes opens a volume's files to the pod's group.
        ensure!(
            path.metadata()?.permissions().mode() & 0o007 == 0,
            "{} is open to every user of this machine. Delete it, and a new token is made",
            path.display()
        );
        let generated = Some(path);
        let secret = Secret::or_file(&None, &generated)?.expect("a file is named");
        Ok(Self { secret, generated })
    }

    /// Only a terminal is shown the token: a service manager or a container's runtime keeps any
    /// other output as a log.
    pub fn announce(&self, address: SocketAddr) {
        if let Some(path) = &self.generated {
            tracing::info!("the console's token is in {}", path.display());
        }
        let mut output = std::io::stdout();
        if output.is_terminal() {
            // A terminal that has gone away is no reason to stop.
            let _ = writeln!(output, "\nTo use the console, open\n  {}\n", self.link(address));
        }
    }

    /// The token is in the fragment, which a browser sends to no server and no proxy.
    fn link(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        let encoded = String::from_iter(byte_serialize(self.secret.expose().as_bytes()));
        format!("http://{address}/#token={encoded}")
    }
}

/// Only its owner can read it. Replicas that share a folder end up with the same one.
fn create(path: &Path) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", Alphanumeric.sample_string(&mut rand::rng(), 40))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
            Err(failure.error.into())
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{Permissions, set_permissions};

    use super::*;

    #[test]
    fn a_generated_token_lasts_while_it_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config { data_dir: folder.path().into(), ..Config::default() };
        assert_eq!(Token::load(&config).unwrap(), Token::load(&config).unwrap());
        let path = folder.path().join("console/token");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
        let refusal = Token::load(&config).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("{} is open to every user", path.display())));
    }

    #[test]
    fn a_short_token_is_refused() {
        let mut config = Config::default();
        config.console.token = Some(Secret::new("short"));
        assert!(Token::load(&config).unwrap_err().to_string().contains("at least 16"));
    }

    #[test]
    fn the_link_can_be_opened_whatever_the_address_and_the_token() {
        let token = Token { secret: Secret::new("a+b&c#d%"), generated: None };
        let links = ["0.0.0.0:1", "[::]:1"].map(|it| token.link(it.parse().unwrap()));
        let fragment = "#token=a%2Bb%26c%23d%25";
        assert_eq!(links, ["127.0.0.1", "[::1]"].map(|it| format!("http://{it}:1/{fragment}")));
    }
}
