local accepted, delay = 1, 0
---@type number|false
local retry_after = 0
local left = remaining()
local charged = cost > 0 and cost <= left
if charged then
  delay, left = charge(), left - cost
elseif cost > 0 then
  -- A refusal writes nothing.
  accepted, retry_after = 0, cost <= capacity and ready_at(cost) - now
end

local reset = left < capacity and ready_at(capacity) - now or 0
if charged then expire(key, reset, ttl) end
return { accepted, delay, left, retry_after, reset }
