---@meta
-- What Redis gives a script, for the type checker.

---@type string[]
KEYS = {}
---@type string[]
ARGV = {}
redis = {}

---@param command string
---@param ... string
---@return any
function redis.call(command, ...) end
