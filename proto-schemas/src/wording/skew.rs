use std::fmt::{Display, Formatter, Result};

use crate::{HotKey, KeyMethod, KeyRouting, Purpose, Reroute, Response, Skew, SkewAdvice};

impl KeyMethod {
    /// As in the configuration.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hash => "hash",
            Self::Default => "default",
            Self::Pkg => "pkg",
            Self::Shuffle => "shuffle",
            Self::TwoChoiceHot => "two-choice-hot",
        }
    }
}

impl Display for KeyRouting {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match (self.method, &self.hot[..]) {
            (KeyMethod::Hash, _) => write!(f, "hashing"),
            (KeyMethod::Default, []) => write!(f, "overflow from full subtasks"),
            (KeyMethod::Default, [hot]) => write!(f, "1 hot key on {} subtasks", hot.instances),
            (KeyMethod::Default, all) => write!(f, "{} hot keys spread", all.len()),
            (baseline, _) => f.write_str(baseline.name()),
        }
    }
}

impl Display for Reroute {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Self { operator, from, to, .. } = self;
        write!(f, "keys of \"{operator}\": {from} → {to} (routing {})", to.version)
    }
}

impl Display for Purpose {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Spread => "to even out its load",
            Self::Narrow => "because keys have cooled",
            Self::SkewEnded => "because the skew has ended",
            Self::Configured => "as `partitioner` is configured",
            Self::Align => "because some routers missed the last routing",
        })
    }
}

impl Display for HotKey {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match &self.name {
            Some(name) => write!(f, "{name:?}"),
            None => write!(f, "#{}", self.id),
        }
    }
}

impl Display for Skew {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(
            f,
            "Hashing gives subtask {} of \"{}\" {:.1} times the mean load.",
            self.instance, self.operator, self.imbalance.0
        )?;
        let hottest = self.keys.first();
        hottest.map_or(Ok(()), |key| write!(f, " Key {key} has {} of the records.", key.share))
    }
}

impl Skew {
    /// What spreading should achieve.
    pub fn gain(&self) -> String {
        let instances = format!("its {} subtasks", self.parallelism);
        match self.hashed_capacity().zip(self.even_capacity) {
            Some((hashed, even)) => format!(
                "Evenly loaded, {instances} can do {even} instead of {hashed}: {:.1} times as much.",
                self.imbalance.0
            ),
            None => {
                format!("Evenly loaded, {instances} can do {:.1} times as much.", self.imbalance.0)
            }
        }
    }
}

impl Display for SkewAdvice {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let skew = &self.skew;
        match &self.response {
            Response::RoutersSilent => write!(
                f,
                "\"{}\" uses DKG, but not all of its routers answer on the bus, so they keep their \
                 last routing. Check `tidegate.nats.url` in Flink's configuration, and the \
                 TaskManagers' logs.",
                skew.operator
            ),
            Response::CannotSplit => write!(
                f,
                "{skew} {} If it is an aggregate that can merge, replace its `keyBy` with \
                 `Dkg.keyBy`, and Tidegate can spread its keys.",
                skew.gain()
            ),
            Response::KeepHashing => write!(f, "{skew} Its keys stay hashed."),
            Response::SpreadingOff => {
                write!(f, "{skew} Its keys stay hashed, because `partitioner` is \"hash\".")
            }
            Response::KeepRouting => write!(f, "{skew} Its keys are spread to make up for that."),
            Response::Propose { purpose: Purpose::Spread, .. } => {
                write!(f, "{skew} {}", skew.gain())
            }
            Response::Propose { .. } => skew.fmt(f),
        }
    }
}
