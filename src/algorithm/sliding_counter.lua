-- Sliding counter: the current window's count, plus the previous one's weighted by its overlap.
local capacity = limit
local stored = redis.call('HMGET', key, 'start', 'previous', 'current')
local start, previous, current = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
if now >= start + 2 * window then
  start, previous, current = now - fmod(now, window), 0, 0
elseif now >= start + window then
  start, previous, current = start + window, current, 0
end

---@return number
local function remaining()
  local still_to_come = start + window - math.max(now, start)
  local estimate = mul_div(previous, still_to_come, window) + current
  return math.max(0, limit - estimate)
end

---@return number delay
local function charge()
  current = math.min(current + cost, 2 ^ 53 - 1)
  redis.call('HSET', key, 'start', digits(start), 'previous', digits(previous), 'current', digits(current))
  return 0
end

-- When the fading count has faded enough: in this window, or else in the next.
---@param amount number
---@return number
local function ready_at(amount)
  local fading, room, ends_at = previous, limit - amount - current, start + window
  if room < 0 then fading, room, ends_at = current, limit - amount, start + 2 * window end
  return ends_at + 1 - mul_div_up(room + 1, window, fading)
end

-- A refund follows its reservation, which moves from "current" to "previous" and then leaves.
---@param amount number
---@param reserved_at number
local function give_back(amount, reserved_at)
  if reserved_at >= start then
    current = math.max(0, current - amount)
  elseif reserved_at + window >= start then
    previous = math.max(0, previous - amount)
  end
  redis.call('HSET', key, 'start', digits(start), 'previous', digits(previous), 'current', digits(current))
end
