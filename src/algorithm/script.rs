//! Joins an algorithm's Lua twin to the parts that all the scripts share.

use super::Algorithm;

impl Algorithm {
    /// The one text that replays run and that `ratesim script` prints.
    pub(crate) fn script(self) -> String {
        let info = self.info();
        let (name, layout) = (info.name, info.redis_layout);
        let (before, after) = (include_str!("script_start.lua"), include_str!("script_end.lua"));
        format!("-- ratesim: {name}\n-- Stores {layout}.\n--\n{before}\n{}\n{after}", info.lua)
    }
}
