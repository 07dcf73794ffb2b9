//! Joins an algorithm's Lua twin to the parts that all the scripts share.

use super::Algorithm;

/// The functions that every script has.
pub const SCRIPT_TOOLS: &str = include_str!("script_tools.lua");

impl Algorithm {
    /// The whole Lua script.
    pub(crate) fn script(self) -> String {
        let info = self.info();
        let heading = format!(
            "-- ratesim: {}\n-- Stores {}.\n--",
            info.name, info.redis_layout
        );
        let usage = include_str!("script_heading.lua");
        let start = include_str!("script_start.lua");
        let end = include_str!("script_end.lua");
        [&heading, usage, SCRIPT_TOOLS, start, info.lua, end].join("\n")
    }
}
