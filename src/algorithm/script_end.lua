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
if charged then
  -- No decision rests on the TTL. The extra second covers clocks that differ a little.
  redis.call('PEXPIRE', key, digits(ttl > 0 and ttl or mul_div_up(reset, 1, 1000) + 1000))
end
return { accepted, delay, left, retry_after, reset }
