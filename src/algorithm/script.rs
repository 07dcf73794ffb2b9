//! Joins an algorithm's Lua twin to the parts that all the scripts share.

use super::{Algorithm, Info};

/// The functions that these twins use.
pub fn script_tools<'a>(twins: impl IntoIterator<Item = &'a Info>) -> String {
    let mut tools = include_str!("script_tools.lua").to_owned();
    if twins
        .into_iter()
        .any(|info| info.lua.contains("LONGEST_DEBT"))
    {
        tools += concat!("\n", include_str!("script_debt.lua"));
    }
    tools
}

impl Info {
    /// The twin without its last function, which only a rule that settles has use for.
    pub fn lua_without_refunds(&self) -> &'static str {
        let parts = self.lua.split_once("\n-- A refund");
        parts.map_or(self.lua, |(before, _)| before)
    }
}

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
        [
            &heading,
            usage,
            &script_tools([info]),
            start,
            info.lua_without_refunds(),
            end,
        ]
        .join("\n")
    }
}
