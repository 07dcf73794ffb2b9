-- Anchored window: count in a window that opens at the first accepted request.
local capacity = limit
local stored = redis.call('HMGET', key, 'ends_at', 'count')
local ends_at, count = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0
if now >= ends_at then ends_at, count = now + window, 0 end

---@return number
local function remaining()
  return math.max(0, limit - count)
end

---@return number delay
local function charge()
  count = math.min(count + cost, 2 ^ 53 - 1)
  redis.call('HSET', key, 'ends_at', digits(ends_at), 'count', digits(count))
  return 0
end

---@param _ number
---@return number
local function ready_at(_)
  return ends_at
end

-- A refund goes to the window that counted the reservation, which stays open.
---@param amount number
---@param reserved_at number
local function give_back(amount, reserved_at)
  if count > 0 and reserved_at + window >= ends_at then
    redis.call('HSET', key, 'count', digits(math.max(0, count - amount)))
  end
end
