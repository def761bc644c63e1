//! Enums whose variants users name in scripts and on the command line.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Defines an enum whose variants users name with fixed words.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant),+ }

        impl $crate::plan::Named for $name {
            const ALL: &'static [(&'static str, Self)] = &[$(($word, Self::$variant)),+];
        }
    };
}
pub(crate) use named_enum;

pub trait Named: Copy + PartialEq + 'static {
    const ALL: &'static [(&'static str, Self)];

    fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }

    fn parse(word: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
        let names = Self::ALL.iter().map(|(name, _)| name);
        found.ok_or_else(|| format!("`{word}` is not a choice here; {}", crate::diagnostic::choices(word, names)))
    }
}

/// Parses a flag as one of the words of `T`, and lists them in the help.
pub fn word_parser<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::ALL.iter().map(|(word, _)| word)).try_map(|word| T::parse(&word))
}
