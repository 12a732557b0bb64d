use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    pub subject: String,
    pub level: Level,
    pub message: String,
    /// The line of Flink configuration that mends it.
    pub setting: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    Problem,
}
