-- Requests in flight: a member for each, scored by the time at which it ends.
local capacity = burst
local after_now = '(' .. digits(now)
local in_flight = redis.call('ZCOUNT', key, after_now, '+inf')

---@return number
local function remaining()
  return math.max(0, burst - in_flight)
end

-- Takes a place until "ends".
---@param ends number
local function charge(ends)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', digits(now))
  if ends <= now then return end
  -- Requests that end together leave together, so their count keeps them apart.
  local score = digits(ends)
  redis.call('ZADD', key, score, score .. ':' .. digits(redis.call('ZCOUNT', key, score, score)))
  in_flight = in_flight + 1
end

-- When only the last "burst - amount" requests are still in flight.
---@param amount number
---@return number
local function ready_at(amount)
  local rank = digits(amount - burst - 1)
  return tonumber(redis.call('ZRANGE', key, rank, rank, 'WITHSCORES')[2]) or now
end
