//! Laying variables and flags over the file, with errors that name where a mistake came from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use toml::{Table, Value};

use crate::{Config, Endpoint, Kafka, Mode};

/// One setting from outside the file.
#[derive(Clone)]
pub struct Override {
    /// The variable or flag, as the user wrote it.
    origin: String,
    /// Such as `lag_objective`, `nats_token` or `flink`.
    key: String,
    value: String,
}

impl Override {
    pub fn flag(name: &str, value: &str) -> Self {
        Self { origin: format!("--{name}"), key: name.replace('-', "_"), value: value.into() }
    }

    /// Those of the environment's variables that are settings, and are not empty.
    pub fn variables(all: &[(String, String)]) -> Vec<Self> {
        let setting = |(name, value): &(String, String)| {
            let key = name.strip_prefix("TIDEGATE_")?.to_lowercase();
            let is_other =
                key == "config" || key.starts_with("test_") || is_service_link(name, all);
            let (origin, value) = (name.clone(), value.clone());
            (!is_other && !value.is_empty()).then_some(Self { origin, key, value })
        };
        all.iter().filter_map(setting).collect()
    }
}

/// Whether Kubernetes has set the variable, as it does for every service whose name begins with
/// "tidegate". `others` has all the variables, since such a service always has a `_SERVICE_HOST`.
fn is_service_link(name: &str, others: &[(String, String)]) -> bool {
    let services = others.iter().filter_map(|(other, _)| other.strip_suffix("_SERVICE_HOST"));
    services
        .filter_map(|service| name.strip_prefix(service))
        .any(|rest| rest == "_PORT" || rest.starts_with("_PORT_") || rest.starts_with("_SERVICE_"))
}

/// All that the settings are loaded from, so that they can be loaded again.
#[derive(Clone)]
pub struct Sources {
    pub file: Option<PathBuf>,
    pub overrides: Vec<Override>,
}

impl Sources {
    pub fn load(&self) -> Result<Config> {
        load(self.file.as_deref(), &self.overrides)
    }
}

/// The clusters that are named outside the file.
#[derive(Default)]
struct Named {
    flink: Vec<String>,
    kafka: Option<String>,
    storm: Option<String>,
}

/// Later overrides win.
pub fn load(file: Option<&Path>, overrides: &[Override]) -> Result<Config> {
    let mut settings = file.map(read).transpose()?.unwrap_or_default();
    let mut named = Named::default();
    if let Some(urls) = overrides.iter().rfind(|it| it.key == "flink") {
        named.flink = add_clusters(&mut settings, &urls.value).context(urls.origin.clone())?;
    }
    if let Some(brokers) = overrides.iter().rfind(|it| it.key == "kafka") {
        named.kafka =
            Some(add_kafka(&mut settings, &brokers.value).context(brokers.origin.clone())?);
    }
    if let Some(name) = overrides.iter().rfind(|it| it.key == "storm") {
        section(&mut settings, &["storm", &name.value]);
        resolve(settings.clone()).context(name.origin.clone())?;
        named.storm = Some(name.value.clone());
    }
    for setting in overrides.iter().filter(|it| !["flink", "kafka", "storm"].contains(&&*it.key)) {
        apply(&mut settings, setting, &named).context(setting.origin.clone())?;
    }
    let mut file = resolve(settings)?;
    if overrides.iter().any(|it| it.key == "mode") {
        let ceiling: Mode = file.defaults.mode;
        file.jobs.values_mut().for_each(|job| job.mode = job.mode.min(ceiling));
        file.kafka.values_mut().for_each(|it| it.mode = it.mode.map(|mode| mode.min(ceiling)));
        file.pools.values_mut().for_each(|it| it.mode = it.mode.map(|mode| mode.min(ceiling)));
    }
    if file.data_dir.as_os_str().is_empty() {
        file.data_dir = default_data_dir().context("HOME is not set; use --data-dir")?;
    }
    Ok(file)
}

fn read(path: &Path) -> Result<Table> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    // The parser's own report would print the line, which may hold a secret.
    let locate = |error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        anyhow!("{}, line {line}: {}", path.display(), error.message())
    };
    toml::from_str::<Config>(&text).map_err(locate)?;
    let settings: Table = toml::from_str(&text).map_err(locate)?;
    resolve(settings.clone()).with_context(|| path.display().to_string())?;
    Ok(settings)
}

/// Returns the clusters' names. A URL that the file already has keeps its name and settings.
fn add_clusters(settings: &mut Table, urls: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for url in urls.split(',') {
        let endpoint = Endpoint::try_from(url.to_owned()).map_err(|error| anyhow!(error))?;
        let known = resolve(settings.clone())?.clusters;
        let known = known.into_iter().find(|(_, cluster)| cluster.flink.url == endpoint.url);
        let name = known.map_or_else(|| endpoint.name(), |(name, _)| name);
        section(settings, &["clusters", &name]).insert("flink".into(), url.into());
        names.push(name);
    }
    Ok(names)
}

/// Returns the cluster's name. One that shares a broker with the file's keeps its name and settings.
fn add_kafka(settings: &mut Table, brokers: &str) -> Result<String> {
    let given: Vec<_> = brokers.split(',').map(str::trim).collect();
    let shares = |it: &Kafka| it.brokers.split(',').any(|broker| given.contains(&broker.trim()));
    let known = resolve(settings.clone())?.kafka.into_iter().find(|(_, cluster)| shares(cluster));
    // Checked first, because an error about a section would quote a password in its name.
    Kafka { brokers: brokers.into(), ..Kafka::default() }.check().map_err(|rule| anyhow!(rule))?;
    let name = known.map_or_else(|| given[0].to_owned(), |(name, _)| name);
    section(settings, &["kafka", &name]).insert("brokers".into(), brokers.into());
    Ok(name)
}

fn apply(settings: &mut Table, setting: &Override, named: &Named) -> Result<()> {
    let (sections, key): (Vec<Vec<&str>>, &str) =
        match (setting.key.as_str(), setting.key.split_once('_')) {
            (
                key @ ("data_dir" | "listen" | "spark" | "retention" | "max_changes_in_flight"),
                _,
            ) => (vec![vec![]], key),
            ("nats", _) => (vec![vec!["nats"]], "url"),
            (_, Some(("flink", key))) => {
                ensure!(
                    !named.flink.is_empty(),
                    "it applies to the clusters in --flink or TIDEGATE_FLINK, and neither is set"
                );
                (named.flink.iter().map(|name| vec!["clusters", name]).collect(), key)
            }
            (_, Some((engine @ ("kafka" | "storm"), key))) => {
                let name = if engine == "kafka" { &named.kafka } else { &named.storm };
                let name = name.as_deref().with_context(|| {
                    format!("it applies to --{engine} or its variable, and neither is set")
                })?;
                (vec![vec![engine, name]], key)
            }
            (_, Some((name @ ("nats" | "energy" | "console" | "webhook"), key))) => {
                (vec![vec![name]], key)
            }
            (key, _) => (vec![vec!["defaults"]], key),
        };
    let mut attempt = |value: Value| {
        for path in &sections {
            section(settings, path).insert(key.into(), value.clone());
        }
        resolve(settings.clone()).map(drop)
    };
    // Text first, so that a password of digits stays text.
    match (attempt(setting.value.as_str().into()), setting.value.parse::<Value>()) {
        (Err(_), Ok(typed)) => attempt(typed),
        (result, _) => result,
    }
}

fn section<'a>(table: &'a mut Table, path: &[&str]) -> &'a mut Table {
    path.iter().fold(table, |table, name| {
        let inner = table.entry(*name).or_insert_with(|| Table::new().into());
        inner.as_table_mut().expect("sections were checked to be tables")
    })
}

/// Fills in each job from the defaults, and checks the result.
fn resolve(mut settings: Table) -> Result<Config> {
    let defaults = section(&mut settings, &["defaults"]).clone();
    for (_, job) in section(&mut settings, &["jobs"]).iter_mut() {
        let mut merged = defaults.clone();
        merged.extend(job.as_table().cloned().unwrap_or_default());
        *job = merged.into();
    }
    let file: Config =
        settings.try_into().map_err(|error: toml::de::Error| anyhow!("{}", error.message()))?;
    file.check()?;
    Ok(file)
}

fn default_data_dir() -> Option<PathBuf> {
    let base = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    Some(base.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("tidegate"))
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Seconds, Target};

    use super::*;

    fn load_text(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut overrides = vec![Override::flag("data-dir", "data")];
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        overrides.extend(Override::variables(&Vec::from_iter(variables)));
        load(Some(file.path()), &overrides).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_job_overrides_variables_which_override_the_file() {
        let text = "[defaults]\nlag_objective = '2min'\n[jobs.orders]\nrestarts_per_hour = 2";
        let variables = [("TIDEGATE_LAG_OBJECTIVE", "5s"), ("TIDEGATE_RESTARTS_PER_HOUR", "7")];
        let config = load_text(text, &variables).unwrap();
        let orders = config.policy(&Target::new("prod", "orders"));
        assert_eq!((orders.lag_objective, orders.restarts_per_hour), (Seconds(5.0), 2));
        assert_eq!(config.policy(&Target::new("prod", "other")).restarts_per_hour, 7);
    }

    #[test]
    fn a_mode_from_outside_the_file_caps_every_job() {
        let config = load_text("[jobs.orders]\nmode = 'auto'", &[("TIDEGATE_MODE", "advise")]);
        assert_eq!(config.unwrap().jobs["orders"].mode, Mode::Advise);
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config = load_text("\u{feff}[defaults]\r\nmode = 'auto'\r\n", &[]).unwrap();
        assert_eq!(config.defaults.mode, Mode::Auto);
    }

    #[test]
    fn each_mistake_is_named_with_its_place() {
        let in_file = [
            ("[defaults]\n\nlag_objectve = '5s'", "line 3: unknown field `lag_objectve`"),
            ("[defaults]\nlag_objective = 60", "line 2: \"60\" is not a span of time"),
            ("[jobs.a.operators.b]\nexlude = true", "unknown field `exlude`"),
            ("[jobs.a]\nmin_parallelism = 9\nmax_parallelism = 2", "[jobs.\"a\"], min_parallelism"),
            ("[kafka.a]\nbrokers = 'a'", "[kafka.\"a\"], write the brokers as HOST:PORT"),
            ("[storm.'a b']", "the name may have only letters"),
            ("[pools.a]\nnodes = ['n']\nslots = 1\ndocker = true", "needs [clusters.\"a\"] or"),
            ("[pools.a]\nstart = 'ssh {node} up'", "line 2: invalid type: string"),
            ("[energy.hosts.'a*']\npowercap = '/x'", "`powercap` measures one host"),
            ("[console]\ntrace_url = 'javascript:{trace_id}'", "[console], `trace_url` must be"),
            ("[kafka.a]\nthrottle = 20", "line 2: \"20\" is not a size"),
            ("[kafka.a.dirs]\n'/a' = 'nvme'", "line 2: unknown variant `nvme`"),
            ("[kafka.a.pins]\n'a*b' = 'ssd'", "the pin \"a*b\" is not"),
            ("[clusters.a]\nflink = 'ftp://a'", "line 2: the scheme \"ftp\""),
        ];
        for (text, expected) in in_file {
            let error = load_text(text, &[]).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
        let in_variables = [
            ("TIDEGATE_MOED", "auto", "TIDEGATE_MOED: unknown field `moed`"),
            ("TIDEGATE_MODE", "automatic", "TIDEGATE_MODE: unknown variant `automatic`"),
            ("TIDEGATE_TARGET_UTILISATION", "85", "must be from 0.1 to 0.95"),
        ];
        for (name, value, expected) in in_variables {
            let error = load_text("", &[(name, value)]).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_variable_that_looks_like_a_port_is_refused_unless_kubernetes_has_set_it() {
        for name in ["TIDEGATE_PORT", "TIDEGATE_NATS_PORT", "TIDEGATE_SERVICE"] {
            assert!(load_text("", &[(name, "4222")]).unwrap_err().starts_with(name));
        }
        let links = [
            ("TIDEGATE_NATS_SERVICE_HOST", "10.0.0.7"),
            ("TIDEGATE_NATS_SERVICE_PORT_CLIENT", "4222"),
            ("TIDEGATE_NATS_PORT", "tcp://10.0.0.7:4222"),
            ("TIDEGATE_NATS_PORT_4222_TCP_ADDR", "10.0.0.7"),
            ("TIDEGATE_NATS_USERNAME", "ann"),
        ];
        assert_eq!(load_text("", &links).unwrap().nats.username.as_deref(), Some("ann"));
    }

    #[test]
    fn an_error_never_quotes_a_secret() {
        for text in ["[nats]\ntoken = hunter2", "[nats]\ntoken = 20202"] {
            let error = load_text(text, &[]).unwrap_err();
            assert!(
                error.contains("line 2") && !error.contains("hunter2") && !error.contains("20202")
            );
        }
    }

    #[test]
    fn kafka_variables_apply_to_the_cluster_that_shares_a_broker_and_cap_its_mode() {
        let variables = [
            ("TIDEGATE_KAFKA", "b:2"),
            ("TIDEGATE_KAFKA_DIRS", "{ '/a' = 'ssd' }"),
            ("TIDEGATE_MODE", "approve"),
        ];
        let config = load_text("[kafka.prod]\nbrokers = 'a:1, b:2'\nmode = 'auto'", &variables);
        let clusters = config.unwrap().kafka;
        assert_eq!(clusters.keys().collect::<Vec<_>>(), ["prod"]);
        assert_eq!((clusters["prod"].dirs.len(), clusters["prod"].mode), (1, Some(Mode::Approve)));
    }

    #[test]
    fn flink_variables_apply_to_the_clusters_named_outside_the_file() {
        let variables = [("TIDEGATE_FLINK", "a:1,b:2"), ("TIDEGATE_FLINK_TOKEN", "123")];
        let clusters =
            load_text("[clusters.prod]\nflink = 'http://a:1'", &variables).unwrap().clusters;
        assert_eq!(clusters.keys().collect::<Vec<_>>(), ["b:2", "prod"]);
        assert!(clusters.values().all(|cluster| cluster.token.as_ref().unwrap().expose() == "123"));
    }
}
