-- Sliding log: a member is "total_before:cost", scored by its time. The running total keeps
-- simultaneous requests apart and in order, and makes the cost since any member one subtraction.
-- It wraps at WRAP, which is more than a window can hold, to stay exact in a double.
local WRAP = 2e15
local capacity = limit

---@param member string
---@return number total_before, number total_after
local function totals(member)
  local before, own_cost = string.match(member, '(%d+):(%d+)')
  return tonumber(before) or 0, before + own_cost
end

local total, newest_time = 0, -1
local newest = redis.call('ZRANGE', key, '-1', '-1', 'WITHSCORES')
if newest[1] then total, newest_time = select(2, totals(newest[1])), tonumber(newest[2]) or 0 end
local time = math.max(now, newest_time)

---@param member string
---@return number
local function cost_since(member)
  return fmod(total - totals(member) + 2 * WRAP, WRAP)
end

local used, oldest = 0, {}
if newest[1] and newest_time + window > time then
  oldest = redis.call('ZRANGEBYSCORE', key, digits(time - window + 1), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
  used = cost_since(oldest[1])
end

---@return number
local function remaining()
  return math.max(0, limit - used)
end

---@param at number
---@param amount number
---@return string member
local function append(at, amount)
  -- Members of one instant sort as text, so the total wraps only when time has moved on.
  if at > newest_time then total = fmod(total, WRAP) end
  local member = string.format('%016.0f:%.0f', total, amount)
  redis.call('ZADD', key, digits(at), member)
  newest_time, total = at, total + amount
  return member
end

---@return number delay
local function charge()
  if newest[1] then redis.call('ZREMRANGEBYSCORE', key, '-inf', digits(time - window)) end
  local member = append(time, cost)
  used = used + cost
  if not oldest[1] then oldest = { member, time } end
  return 0
end

-- When enough of the oldest members will have left.
---@param amount number
---@return number
local function ready_at(amount)
  local room = limit - amount
  if room == 0 then return newest_time + window end
  local before, after = totals(oldest[1])
  if used - (after - before) <= room then return oldest[2] + window end
  local low, high = redis.call('ZRANK', key, oldest[1]), redis.call('ZCARD', key) - 1
  while low < high do
    local middle = math.ceil((low + high) / 2)
    local member = redis.call('ZRANGE', key, digits(middle), digits(middle))[1]
    if cost_since(member) > room then low = middle else high = middle - 1 end
  end
  return redis.call('ZRANGE', key, digits(low), digits(low), 'WITHSCORES')[2] + window
end

-- A refund shrinks the reservation's own member, so the log is written again from there on.
---@param amount number
---@param reserved_at number
local function give_back(amount, reserved_at)
  if reserved_at + window <= now then return end
  local members = redis.call('ZRANGEBYSCORE', key, digits(reserved_at), '+inf', 'WITHSCORES')
  if not members[1] then return end
  redis.call('ZREMRANGEBYSCORE', key, digits(reserved_at), '+inf')
  total, newest_time = totals(members[1]), -1
  for index = 1, #members, 2 do
    local before, after = totals(members[index])
    local refund = members[index + 1] == members[2] and math.min(amount, after - before) or 0
    amount = amount - refund
    if after - before > refund then append(tonumber(members[index + 1]) or 0, after - before - refund) end
  end
end
