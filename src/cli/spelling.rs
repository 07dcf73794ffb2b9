//! How an option that a message mentions is written, so that the user can type it where it belongs.

use crate::logs::with_reading_options;
use crate::model::Mention;
use crate::option_name::OptionName;

macro_rules! declare_file_keys {
    ($(
        $(#[$help:meta])+
        $field:ident $(as $name:literal)?: $kind:ident $(<$value:ty>)? $(= $value_name:literal)?,
    )+) => {
        /// Each key of a scenario's file source, with the name of its type.
        const FILE_KEYS: &[(&str, &str)] = &[$(([$($name,)? stringify!($field)][0], stringify!($kind))),+];
    };
}

with_reading_options!(declare_file_keys);

/// Writes an option for reading files as a key of a scenario. Other options have only flags.
pub fn as_scenario_key(mention: &Mention) -> Option<String> {
    let wanted = mention.option.replace('-', "_");
    let &(key, kind) = FILE_KEYS.iter().find(|(key, _)| *key == wanted)?;
    Some(match &mention.value {
        Some(value) if value.starts_with(['"', '\'']) => format!("`{key} = {value}`"),
        Some(value) => format!("`{key} = \"{value}\"`"),
        None if kind == "bool" => format!("`{key} = true`"),
        None => format!("`{key}`"),
    })
}

/// `explain` has another use for `--key`, so it names the key's field with `--key-field`.
pub fn under_explain(mention: &Mention) -> Option<String> {
    mention
        .is_of(OptionName::Key)
        .then(|| mention.as_flag("key-field"))
}
