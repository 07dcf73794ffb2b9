-- Fixed window: count in windows that start at multiples of the window's length.
local capacity = limit
local stored = redis.call('HMGET', key, 'start', 'count')
local start, count = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0
if now >= start + window then start, count = now - fmod(now, window), 0 end

---@return number
local function remaining()
  return math.max(0, limit - count)
end

---@return number delay
local function charge()
  count = math.min(count + cost, 2 ^ 53 - 1)
  redis.call('HSET', key, 'start', digits(start), 'count', digits(count))
  return 0
end

---@param _ number
---@return number
local function ready_at(_)
  return start + window
end

-- A refund goes to the window that counted the reservation, and never enlarges a later one.
---@param amount number
---@param reserved_at number
local function give_back(amount, reserved_at)
  if reserved_at >= start then redis.call('HSET', key, 'count', digits(math.max(0, count - amount))) end
end
