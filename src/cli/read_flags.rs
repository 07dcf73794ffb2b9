//! The options for reading files, as flags.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::args::word;
use crate::logs::{
    Format, LookupFile, Moment, PastedFormat, Pattern, ReadOptions, TimeUnit, Zone,
    with_reading_options,
};
use crate::trace::field::{Filter, Hop, Prefix, TrustedProxies};

macro_rules! declare_flags {
    ($(
        $(#[$help:meta])+
        $field:ident $(as $name:literal)?: $kind:ident $(<$value:ty>)? $(= $value_name:literal)?,
    )+) => {
        #[derive(Args)]
        #[command(
            mut_arg("forwarded", |flag| flag.value_parser(word::<Hop>())),
            mut_arg("time_unit", |flag| flag.value_parser(word::<TimeUnit>())),
            mut_arg("duration_unit", |flag| flag.value_parser(word::<TimeUnit>())),
            mut_arg("format", |flag| flag.value_parser(format_names())),
            mut_arg("timezone", |flag| flag.allow_hyphen_values(true)),
            mut_arg("log_format", |flag| flag.allow_hyphen_values(true)),
        )]
        pub struct ReadFlags {
            $(
                $(#[$help])+
                #[arg(long $(= $name)? $(, value_name = $value_name)?)]
                $field: $kind $(<$value>)?,
            )+
        }

        impl ReadFlags {
            pub fn options(&self) -> ReadOptions {
                ReadOptions { $($field: self.$field.clone().into(),)+ }
            }
        }
    };
}

with_reading_options!(declare_flags);

fn format_names() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::names()).try_map(|name| name.parse::<Format>())
}
