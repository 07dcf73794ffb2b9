-- Token bucket: "spent" whole tokens and "part" / window of another are missing from a full bucket.
local capacity = burst
local stored = redis.call('HMGET', key, 'spent', 'part', 'time')
local spent, part, time = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
if now > time then
  -- No more time counts than fills the bucket, or the refill could pass 2^53.
  local elapsed = math.min(now - time, mul_div_up(spent + 1, window, limit))
  local refill, refill_part = mul_div(elapsed, limit, window)
  spent, part, time = spent - refill, part - refill_part, now
  if part < 0 then spent, part = spent - 1, part + window end
  if spent < 0 then spent, part = 0, 0 end
end

---@return number
local function remaining()
  return math.max(0, burst - spent - (part > 0 and 1 or 0))
end

---@return number delay
local function charge()
  spent = spent + cost
  if spent > burst then
    local debt, debt_part = mul_div(LONGEST_DEBT, limit, window)
    spent, part = smaller(spent, part, burst + debt, debt_part)
  end
  redis.call('HSET', key, 'spent', digits(spent), 'part', digits(part), 'time', digits(time))
  return 0
end

---@param amount number
---@return number
local function ready_at(amount)
  local wait, lacking = mul_div(spent + amount - burst, window, limit)
  return time + wait + mul_div_up(lacking + part, 1, limit)
end

-- A refund counts however late it comes, since a bucket does not remember who took its tokens.
---@param amount number
local function give_back(amount)
  spent = spent - amount
  if spent < 0 then spent, part = 0, 0 end
  redis.call('HSET', key, 'spent', digits(spent), 'part', digits(part), 'time', digits(time))
end
