use std::fmt::{self, Formatter};

/// Something that can be put to a person: as a sentence, or as a phrase for one.
pub trait Wording {
    fn write(&self, f: &mut Formatter) -> fmt::Result;

    fn text(&self) -> String {
        fmt::from_fn(|f| self.write(f)).to_string()
    }
}
