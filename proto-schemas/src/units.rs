//! Quantities. None of them can be encoded or decoded as NaN or infinity.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, JsonSchema)]
        pub struct $name(pub f64);

        impl $name {
            pub const ZERO: Self = Self(0.0);

            pub fn min(self, other: Self) -> Self {
                Self(self.0.min(other.0))
            }

            pub fn max(self, other: Self) -> Self {
                Self(self.0.max(other.0))
            }

            /// `self / whole`, unless there is no whole to speak of.
            pub fn over(self, whole: Self) -> Option<f64> {
                (whole.0 > 1e-12).then(|| self.0 / whole.0)
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0 + other.0)
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                self.0 += other.0;
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0 - other.0)
            }
        }

        impl Mul<f64> for $name {
            type Output = Self;
            fn mul(self, factor: f64) -> Self {
                Self(self.0 * factor)
            }
        }

        impl Div<f64> for $name {
            type Output = Self;
            fn div(self, divisor: f64) -> Self {
                Self(self.0 / divisor)
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                parts.fold(Self::ZERO, Add::add)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_f64(finite(self.0).map_err(serde::ser::Error::custom)?)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                finite(f64::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
            }
        }
    };
}

fn finite(value: f64) -> Result<f64, String> {
    if value.is_finite() { Ok(value) } else { Err(format!("{value} is not a finite number")) }
}

quantity! {
    /// A span of time in seconds.
    Seconds
}
quantity! {
    /// Records per second.
    RecordsPerSec
}
quantity! {
    /// Bytes per second.
    BytesPerSec
}
quantity! {
    /// CPU, where 1 is one core kept busy.
    Cores
}
quantity! {
    /// Power.
    Watts
}
quantity! {
    /// Energy.
    Joules
}
quantity! {
    /// A pure number, where 1 is the whole.
    Ratio
}

impl Mul<Seconds> for RecordsPerSec {
    type Output = f64;
    fn mul(self, span: Seconds) -> f64 {
        self.0 * span.0
    }
}

impl RecordsPerSec {
    /// How long `records` take at this rate, unless the rate is nil.
    pub fn time_for(self, records: f64) -> Option<Seconds> {
        (self.0 > 1e-9).then(|| Seconds(records / self.0))
    }
}

impl Seconds {
    fn millis(self) -> i64 {
        (self.0 * 1000.0).round() as i64
    }

    /// Negative spans become zero.
    pub fn duration(self) -> Duration {
        Duration::try_from_secs_f64(self.0).unwrap_or_default()
    }
}

impl Joules {
    pub fn kwh(self) -> f64 {
        self.0 / 3.6e6
    }
}

/// A size.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Bytes(pub u64);

impl Bytes {
    /// Negative sizes become zero.
    pub fn of(bytes: f64) -> Self {
        Self(bytes.round() as u64)
    }

    pub fn float(self) -> f64 {
        self.0 as f64
    }
}

/// A moment, written as RFC 3339.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Time(#[schemars(with = "String")] pub jiff::Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::from_millis(jiff::Timestamp::now().as_millisecond())
    }

    /// Milliseconds since 1970, held within the years 1970 to 9000.
    pub fn from_millis(millis: i64) -> Self {
        const YEAR_9000: i64 = 221_845_392_000_000;
        Self(jiff::Timestamp::from_millisecond(millis.clamp(0, YEAR_9000)).unwrap_or_default())
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    pub fn system_time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + (self - Self::default()).duration()
    }
}

impl Add<Seconds> for Time {
    type Output = Self;
    fn add(self, span: Seconds) -> Self {
        Self::from_millis(self.millis().saturating_add(span.millis()))
    }
}

impl Sub<Seconds> for Time {
    type Output = Self;
    fn sub(self, span: Seconds) -> Self {
        self + span * -1.0
    }
}

impl Sub for Time {
    type Output = Seconds;
    fn sub(self, earlier: Self) -> Seconds {
        Seconds((self.millis() - earlier.millis()) as f64 / 1000.0)
    }
}
