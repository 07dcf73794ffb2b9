//! Joins an algorithm's Lua twin to the parts that all the scripts share.

use super::Algorithm;

impl Algorithm {
    /// The whole Lua script. Replays on Redis run the same text that `ratesim script` prints.
    pub(crate) fn script(self) -> String {
        let info = self.info();
        let heading = format!(
            "-- ratesim: {}\n-- Stores {}.\n--",
            info.name, info.redis_layout
        );
        let shared_start = include_str!("script_start.lua");
        let shared_end = include_str!("script_end.lua");
        [&heading, shared_start, info.lua, shared_end].join("\n")
    }
}
