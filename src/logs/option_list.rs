//! The one list of what the user can say about a file.

/// Hands the list to the macro `$declare`. The reader makes its options from the list, and the
/// command line makes its flags.
///
/// An entry is the help text, the name, the type and what help calls the value. `as` gives the name
/// that users write, where Rust does not allow it for a field.
macro_rules! with_reading_options {
    ($declare:ident) => {
        $declare! {
            /// The field that tells clients apart. Repeat it for a compound key [default: by its
            /// name; a log's ip]
            key: Vec<String> = "FIELD",
            /// Count all requests as one client's
            no_key: bool,
            /// Take this address of the forwarded-for list as the key
            forwarded: Option<Hop>,
            /// The proxies in front, such as 10.0.0.0/8,192.0.2.7, or none. A client's address is
            /// the nearest other one in the forwarded-for list
            trusted_proxies: Option<TrustedProxies> = "RANGES",
            /// Group addresses by prefix: 24 for IPv4, 64 for IPv6, or 24,64
            prefix: Option<Prefix> = "BITS",
            /// The field that holds a request's cost, or a sum such as 'input + 5*output - cached'
            /// [default: a column named cost]
            cost: Vec<String> = "FIELD",
            /// The field that says how long a request took, or an estimate such as '0.4 +
            /// 0.025*output' [default: by its name]
            duration: Option<String> = "FIELD",
            /// The unit of a duration [default: by the log's format or the field's name, else s]
            duration_unit: Option<TimeUnit> = "UNIT",
            /// The time is when a request ended, so take its duration off [default: for logs that
            /// are known to give the end, such as nginx's]
            time_is_end: bool,
            /// The time is when a request arrived, whatever the log's format
            time_is_start: bool,
            /// Keep only the rows where FIELD=VALUE, FIELD~REGEX or 'FIELD in A,B', whose items may
            /// be CIDR ranges. !=, !~ and !in are their opposites. Repeat it for more
            filters as "where": Vec<Filter> = "FILTER",
            /// A CSV table of more fields, such as ip,plan. Its first column names a field of the
            /// trace
            lookup: Vec<LookupFile> = "FILE",
            /// Keep only requests from this time on, such as 2026-03-04T14:00
            from: Option<Moment> = "TIME",
            /// Keep only requests before this time
            until: Option<Moment> = "TIME",
            /// The field that holds the time. Give it twice for a date and a time [default: by its
            /// name]
            time: Vec<String> = "FIELD",
            /// The unit of a numeric time [default: by the field's name, then by the numbers' size]
            time_unit: Option<TimeUnit> = "UNIT",
            /// The layout of a date, as for strftime: '%d/%m/%Y %H:%M:%S'
            time_format: Option<String> = "FORMAT",
            /// The zone of times that have none, such as Europe/Berlin or +02:00 [default: UTC]
            timezone: Option<Zone> = "ZONE",
            /// Scatter the requests of each tick of a coarse clock over that tick
            spread: bool,
            /// The files' format [default: by their content]
            format: Option<Format>,
            /// The log_format of nginx or the LogFormat of Apache that wrote the files. Its
            /// variables become fields
            log_format: Option<PastedFormat> = "STRING",
            /// A regular expression whose named groups are a line's fields: '(?<time>\S+)
            /// (?<key>\S+)'
            pattern: Option<Pattern> = "REGEX",
            /// What separates cells [default: a comma, tab, semicolon or bar]
            delimiter: Option<char> = "CHAR",
            /// The first row is data. Name columns by number: --time 1 --key 2
            no_header: bool,
            /// Count and skip rows that cannot be read, instead of stopping
            skip_bad_rows: bool,
        }
    };
}

pub(crate) use with_reading_options;
