//! The cgroup below which `SlotQuota` in `jvm/real-jobs` makes one for each slot.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const CPU_CONTROLLER: &str = "/sys/fs/cgroup/cpu";
/// Against the default of 1,024, so that other processes take little from a slot within its quota.
const WEIGHT: &str = "16384";

pub struct Cgroup {
    folder: PathBuf,
    cores_per_slot: f64,
}

impl Cgroup {
    pub fn create(cores_per_slot: f64) -> Result<Self> {
        let own = own_cgroup().with_context(|| {
            format!(
                "a CPU quota for each slot needs the cpu controller of cgroup v1 at {CPU_CONTROLLER}. \
                 Boot with `systemd.unified_cgroup_hierarchy=0`"
            )
        })?;
        let folder = own.join(format!("tidegate-{:08x}", rand::random::<u32>()));
        fs::create_dir(&folder).with_context(|| {
            format!("a CPU quota for each slot needs root: cannot create {}", folder.display())
        })?;
        let cgroup = Self { folder, cores_per_slot };
        fs::write(cgroup.folder.join("cpu.shares"), WEIGHT)?;
        Ok(cgroup)
    }

    pub fn slots(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.map(|it| it.path()).filter(|it| it.is_dir())
    }

    pub fn flink_settings(&self) -> String {
        format!(
            "metrics.reporter.quota.factory.class: dev.tidegate.workloads.SlotQuota\n\
             metrics.reporter.quota.folder: {}\nmetrics.reporter.quota.cores: {}\n",
            self.folder.display(),
            self.cores_per_slot
        )
    }
}

fn own_cgroup() -> Option<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let path = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        controllers.split(',').any(|it| it == "cpu").then_some(path)
    })?;
    Some(Path::new(CPU_CONTROLLER).join(path)).filter(|it| it.join("cpu.cfs_quota_us").exists())
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let outside = self.folder.with_file_name("tasks");
        for slot in self.slots() {
            // Only an empty cgroup can be removed, and the TaskManager may still be ending.
            for thread in fs::read_to_string(slot.join("tasks")).unwrap_or_default().lines() {
                let _ = fs::write(&outside, thread);
            }
            let _ = fs::remove_dir(slot);
        }
        if let Err(error) = fs::remove_dir(&self.folder) {
            eprintln!("The cgroup {} is left behind: {error}", self.folder.display());
        }
    }
}
