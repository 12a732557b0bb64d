//! What Storm shows of its configuration.

use std::path::Path;

use anyhow::Result;

use super::{JAVA, Storm};
use crate::docker::run;

impl Storm {
    /// Nimbus's configuration and each topology's, as any client gets them.
    pub fn shown_configuration(&self) -> Result<String> {
        let classpath = format!("{}:/workload.jar", JAVA[5]);
        let program = [&classpath, "dev.tidegate.topologies.ShownConfiguration"];
        run(&[&["docker", "exec", &self.nimbus][..], &JAVA[..5], &program].concat())
    }

    /// It has `conf/storm.yaml`, the bus's token in `bus-token`, and in `info/` the logs at Storm's
    /// usual level.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn restart_nimbus(&self) -> Result<()> {
        run(&["docker", "restart", "-t", "0", &self.nimbus]).map(drop)
    }
}
