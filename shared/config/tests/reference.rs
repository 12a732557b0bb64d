//! `docs/settings.md` is made from the types of the settings. `TIDEGATE_TEST_BLESS=1` rewrites it.

use std::fmt::Write;

use config::Config;
use serde_json::Value;

const PAGE: &str = "../../docs/settings.md";
const HEADING: &str = "\
<!-- Made from shared/config/src. Edit the comments there. -->
# Settings

Every key of the file. [Configuration](configuration.md) says how the file, variables and flags combine.
";

struct Reference<'a> {
    types: &'a Value,
    text: String,
}

impl<'a> Reference<'a> {
    /// The name and the schema of a key's type, looking through an option, a list or a map.
    fn type_of(&self, key: &'a Value) -> (&'a str, &'a Value) {
        let places = [key, &key["anyOf"][0], &key["items"], &key["additionalProperties"]];
        let link = places.iter().find_map(|place| place["$ref"].as_str()).unwrap_or_default();
        let name = link.trim_start_matches("#/$defs/");
        (name, &self.types[name])
    }

    fn section(&mut self, title: &str, path: &str, schema: &'a Value) {
        let about =
            schema["description"].as_str().map(|it| format!("{it}\n\n")).unwrap_or_default();
        write!(self.text, "\n## {title}\n\n{about}| Key | Default | Meaning |\n|---|---|---|\n")
            .unwrap();
        let keys = schema["properties"].as_object().unwrap();
        let (tables, plain): (Vec<_>, Vec<_>) =
            keys.iter().partition(|(_, key)| self.type_of(key).1["properties"].is_object());
        for (name, key) in plain {
            let required =
                schema["required"].as_array().is_some_and(|it| it.contains(&name.as_str().into()));
            let default = if required { "Required".into() } else { self.default(key) };
            let meaning =
                self.meaning(key).unwrap_or_else(|| panic!("{path}{name} has no comment"));
            writeln!(self.text, "| `{name}` | {default} | {meaning} |").unwrap();
        }
        for (name, key) in tables {
            let each = if key["additionalProperties"].is_object() { ".NAME" } else { "" };
            let path = format!("{path}{name}{each}");
            let title = match name.as_str() {
                "defaults" => continue,
                "jobs" => format!("`[defaults]` and `[{path}]`"),
                _ => format!("`[{path}]`"),
            };
            self.section(&title, &format!("{path}."), self.type_of(key).1);
        }
    }

    fn meaning(&self, key: &'a Value) -> Option<String> {
        let choices = self.type_of(key).1["enum"].as_array().filter(|_| key["type"] != "object");
        let choices = choices.map(|all| {
            let all: Vec<_> = all.iter().filter_map(Value::as_str).collect();
            format!(" Values: `{}`.", all.join("`, `"))
        });
        Some(key["description"].as_str()?.replace('\n', " ") + &choices.unwrap_or_default())
    }

    fn default(&self, key: &'a Value) -> String {
        let value = &key["default"];
        match (self.type_of(key).0, value.as_f64(), value.to_string().as_str()) {
            ("Seconds", Some(seconds), _) if seconds > 86_400.0 => {
                format!("`{}d`", seconds / 86_400.0)
            }
            ("Seconds", Some(seconds), _) if seconds > 60.0 => format!("`{}min`", seconds / 60.0),
            ("Seconds", Some(seconds), _) => format!("`{seconds}s`"),
            ("BytesPerSec", Some(rate), _) => format!("`{}MB/s`", rate / 1e6),
            (.., "null" | "\"\"" | "[]" | "{}") => "None".into(),
            (.., written) => format!("`{written}`"),
        }
    }
}

#[test]
fn the_reference_has_every_setting_with_its_default_and_its_meaning() {
    let schema = schemars::schema_for!(Config).to_value();
    let mut reference = Reference { types: &schema["$defs"], text: HEADING.into() };
    reference.section("The process", "", &schema);
    if std::env::var_os("TIDEGATE_TEST_BLESS").is_some() {
        std::fs::write(PAGE, &reference.text).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == reference.text, "{PAGE} is out of date");
}
