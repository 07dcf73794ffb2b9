-- nginx's limit_req: "level" thousandths of a request were in the bucket at the millisecond "last".
local capacity = burst
local rate = math.max(1, (mul_div(limit * 1000, 1e6, window)))
local stored = redis.call('HMGET', key, 'level', 'last')
local stored_level, last = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0
local millisecond = math.max(last, (mul_div(now, 1, 1000)))
-- No more time counts than empties the bucket, or what has drained could pass 2^53.
local elapsed = math.min(millisecond - last, mul_div_up(stored_level, 1000, rate))
local level = math.max(0, stored_level - mul_div(elapsed, rate, 1000))

---@return number
local function remaining()
  return math.max(0, burst - mul_div_up(level, 1, 1000))
end

---@return number delay
local function charge()
  local wait = mul_div(math.max(0, level - (at_once - 1) * 1000), 1000, rate)
  level = level + cost * 1000
  stored_level, last = level, millisecond
  redis.call('HSET', key, 'level', digits(level), 'last', digits(last))
  return wait * 1000
end

---@param amount number
---@return number
local function ready_at(amount)
  return (last + mul_div_up(stored_level - (burst - amount) * 1000, 1000, rate)) * 1000
end
