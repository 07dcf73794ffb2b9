local is_settlement = ARGV[1] == 'settle'
local now = time_argument(is_settlement and 2 or 1)
local ttl = argument(is_settlement and 3 or 2, 0, 1e12, 0)

-- An opener reads one key's state. It returns the capacity, and the functions on that state.
---@alias Opener fun(key: string, cost: number, limit: number, window: number, burst: number,
---  sub_windows: number, at_once: number): number, function, function, function, function?

---@class Rule
---@field place? integer
---@field zone? string for a line of nginx's configuration, the zone that it uses
---@field dry_run? boolean
---@field open Opener
---@field limit number
---@field window number
---@field burst number
---@field sub_windows number
---@field at_once number
---@field ban number
---@field count_refused boolean
---@field concurrent? boolean whether it limits the requests in flight
---@field settles? boolean whether it corrects its charge when a request ends
---@field queues? boolean whether a request that reserves nothing still waits its turn
---@field charged_first? boolean whether it charges a request that only a concurrent rule refuses, as nginx does
