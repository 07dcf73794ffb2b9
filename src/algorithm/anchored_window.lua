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
  count = count + cost
  redis.call('HSET', key, 'ends_at', digits(ends_at), 'count', digits(count))
  return 0
end

---@param _ number
---@return number
local function ready_at(_)
  return ends_at
end
