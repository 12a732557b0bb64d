use std::fmt::{Formatter, Result};

use crate::Wording;

use proto_schemas::{HotKey, KeyMethod, KeyRouting, Purpose, Reroute, Response, Skew, SkewAdvice};

impl Wording for KeyRouting {
    fn write(&self, f: &mut Formatter) -> Result {
        match (self.method, &self.hot[..]) {
            (KeyMethod::Hash, _) => write!(f, "hashing"),
            (KeyMethod::Default, []) => write!(f, "overflow from full subtasks"),
            (KeyMethod::Default, [hot]) => write!(f, "1 hot key on {} subtasks", hot.instances),
            (KeyMethod::Default, all) => write!(f, "{} hot keys spread", all.len()),
            (baseline, _) => f.write_str(method_name(baseline)),
        }
    }
}

impl Wording for Reroute {
    fn write(&self, f: &mut Formatter) -> Result {
        let Self { operator, from, to, .. } = self;
        write!(
            f,
            "keys of \"{operator}\": {} → {} (routing {})",
            from.text(),
            to.text(),
            to.version
        )
    }
}

impl Wording for Purpose {
    fn write(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Spread => "to even out its load",
            Self::Narrow => "because keys have cooled",
            Self::SkewEnded => "because the skew has ended",
            Self::Configured => "as `partitioner` is configured",
            Self::Align => "because some routers missed the last routing",
        })
    }
}

impl Wording for HotKey {
    fn write(&self, f: &mut Formatter) -> Result {
        match &self.name {
            Some(name) => write!(f, "{name:?}"),
            None => write!(f, "#{}", self.id),
        }
    }
}

impl Wording for Skew {
    fn write(&self, f: &mut Formatter) -> Result {
        write!(
            f,
            "Hashing gives subtask {} of \"{}\" {:.1} times the mean load.",
            self.instance, self.operator, self.imbalance.0
        )?;
        let hottest = self.keys.first();
        hottest.map_or(Ok(()), |key| {
            write!(f, " Key {} has {} of the records.", key.text(), key.share)
        })
    }
}

impl Wording for SkewAdvice {
    fn write(&self, f: &mut Formatter) -> Result {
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
                "{} {} If it is an aggregate that can merge, replace its `keyBy` with \
                 `Dkg.keyBy`, and Tidegate can spread its keys.",
                skew.text(),
                gain(skew)
            ),
            Response::KeepHashing => write!(f, "{} Its keys stay hashed.", skew.text()),
            Response::SpreadingOff => {
                write!(
                    f,
                    "{} Its keys stay hashed, because `partitioner` is \"hash\".",
                    skew.text()
                )
            }
            Response::KeepRouting => {
                write!(f, "{} Its keys are spread to make up for that.", skew.text())
            }
            Response::Propose { purpose: Purpose::Spread, .. } => {
                write!(f, "{} {}", skew.text(), gain(skew))
            }
            Response::Propose { .. } => skew.write(f),
        }
    }
}

/// As in the configuration.
pub fn method_name(method: KeyMethod) -> &'static str {
    match method {
        KeyMethod::Hash => "hash",
        KeyMethod::Default => "default",
        KeyMethod::Pkg => "pkg",
        KeyMethod::Shuffle => "shuffle",
        KeyMethod::TwoChoiceHot => "two-choice-hot",
    }
}

/// What spreading should achieve.
fn gain(skew: &Skew) -> String {
    let instances = format!("its {} subtasks", skew.parallelism);
    match skew.hashed_capacity().zip(skew.even_capacity) {
        Some((hashed, even)) => format!(
            "Evenly loaded, {instances} can do {even} instead of {hashed}: {:.1} times as much.",
            skew.imbalance.0
        ),
        None => {
            format!("Evenly loaded, {instances} can do {:.1} times as much.", skew.imbalance.0)
        }
    }
}
